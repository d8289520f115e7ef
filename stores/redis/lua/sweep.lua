-- Removes some expired entries.
--
-- KEYS: the two sets of spaces, and then three keys for each space to sweep.
-- Returns the number removed, and 1 if more may be left or else 0. If none are left but
--   it had to skip a space, it returns that space's error.

-- How much more this request may remove.
local max_removed = 2000
local entries_left = max_removed
local bytes_left = max_page_bytes

-- Removes a batch from the space whose keys begin at KEYS[space]. Reports whether it may
-- have more.
local function remove_some(space)
  local expired = call('ZRANGE', KEYS[space + 2], '-inf', now(), 'BYSCORE', 'LIMIT', 0, keys_per_call)
  if #expired == 0 then
    return false
  end
  ensure_writable({{'HDEL', space}, {'ZREM', space + 1}}, space, space + 2)
  local n = 0
  repeat
    n = n + 1
    bytes_left = bytes_left - #expired[n] - call('HSTRLEN', KEYS[space], expired[n])
  until n == #expired or bytes_left <= 0
  call('HDEL', KEYS[space], unpack(expired, 1, n))
  call('ZREM', KEYS[space + 1], unpack(expired, 1, n))
  call('ZREM', KEYS[space + 2], unpack(expired, 1, n))
  entries_left = entries_left - n
  return n == keys_per_call
end

local failure
for space = 3, #KEYS, 3 do
  repeat
    local ok, result = pcall(remove_some, space)
    if not ok then
      local cause = type(result) == 'table' and result.err or result
      failure = redis.error_reply('ERR sweep ' .. KEYS[space + 2] .. ': ' .. cause)
    end
    if entries_left <= 0 or bytes_left <= 0 then
      return {max_removed - entries_left, 1}
    end
  until not ok or not result
end
return failure or {max_removed - entries_left, 0}
