-- Counts the entries of a range that have not expired. It goes over the range or over
-- the space's expired keys, whichever is shorter.
--
-- ARGV: a range, as range_at reads it.
-- Returns {count}, or {count, last key counted} if the rest needs another request.

local max_keys = 100000
local range = range_at(1)
local total = call('ZLEXCOUNT', range.order, range.min, range.max)
local expired = call('ZCOUNT', range.expiry, '-inf', now())
if total == 0 or expired == 0 then
  return {total}
end

-- Counts the expired keys that lie in the range, by their rank in the space's order.
-- Returns nil if the expired keys are too long for one request.
local function count_expired()
  local first = call('ZLEXCOUNT', range.order, '-', '(' .. range.min:sub(2))
  local count = 0
  local bytes = 0
  for from = 0, expired - 1, keys_per_call do
    if bytes >= max_page_bytes then
      return nil
    end
    for _, key in ipairs(call('ZRANGE', range.expiry, from, math.min(from + keys_per_call, expired) - 1)) do
      local rank = call('ZRANK', range.order, key)
      if rank and rank >= first and rank < first + total then
        count = count + 1
      end
      bytes = bytes + #key
    end
  end
  return count
end

if expired < total and expired <= max_keys then
  local expired_in_range = count_expired()
  if expired_in_range then
    return {total - expired_in_range}
  end
end

local count = 0
local seen = 0
local bytes = 0
while true do
  local keys = take_keys(range, keys_per_call)
  for _, key in ipairs(keys) do
    local expires = call('ZSCORE', range.expiry, key)
    if not expires or tonumber(expires) > now() then
      count = count + 1
    end
    bytes = bytes + #key
  end
  seen = seen + #keys
  if #keys < keys_per_call then
    return {count}
  end
  if seen >= max_keys or bytes >= max_page_bytes then
    return {count, keys[#keys]}
  end
end
