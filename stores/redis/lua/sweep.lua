-- Removes some expired entries from the spaces in KEYS. Returns 1 if more may be
-- left. Otherwise it returns 0, or the error of a space that it passed over.

local entries, bytes = 2000, max_page_bytes

-- Reports whether the space may have more.
local function remove_some(space)
  local expired = call('ZRANGE', KEYS[space + 2], '-inf', now(), 'BYSCORE', 'LIMIT', 0, step)
  if #expired == 0 then
    return false
  end
  ensure_writable({{'HDEL', space}, {'ZREM', space + 1}}, space, space + 2)
  local n = 0
  repeat
    n = n + 1
    bytes = bytes - #expired[n] - call('HSTRLEN', KEYS[space], expired[n])
  until n == #expired or bytes <= 0
  call('HDEL', KEYS[space], unpack(expired, 1, n))
  call('ZREM', KEYS[space + 1], unpack(expired, 1, n))
  call('ZREM', KEYS[space + 2], unpack(expired, 1, n))
  entries = entries - n
  return n == step
end

local failure
for space = 3, #KEYS, 3 do
  repeat
    local ok, result = pcall(remove_some, space)
    if not ok then
      local cause = type(result) == 'table' and result.err or result
      failure = redis.error_reply('ERR sweep ' .. KEYS[space + 2] .. ': ' .. cause)
    end
    if entries <= 0 or bytes <= 0 then
      return 1
    end
  until not ok or not result
end
return failure or 0
