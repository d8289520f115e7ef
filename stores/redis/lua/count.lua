-- ARGV: a range. Counts its entries that have not expired, by going over the range
-- or over the space's expired keys, whichever is shorter. Returns the count, and
-- the last key counted if the rest of the range is left for another request.

local max_keys = 100000
local range = range_at(1)
local total = call('ZLEXCOUNT', range.order, range.min, range.max)
local expired = call('ZCOUNT', range.expiry, '-inf', now())
if total == 0 or expired == 0 then
  return {total}
end

-- Returns nil if the expired keys are too long for one request.
local function count_expired()
  local first = call('ZLEXCOUNT', range.order, '-', '(' .. range.min:sub(2))
  local count, bytes = 0, 0
  for from = 0, expired - 1, step do
    if bytes >= max_page_bytes then
      return nil
    end
    for _, key in ipairs(call('ZRANGE', range.expiry, from, math.min(from + step, expired) - 1)) do
      local rank = call('ZRANK', range.order, key)
      if rank and rank >= first and rank < first + total then
        count = count + 1
      end
      bytes = bytes + #key
    end
  end
  return count
end

local gone = expired < total and expired <= max_keys and count_expired()
if gone then
  return {total - gone}
end

local count, seen, bytes = 0, 0, 0
while true do
  local keys = take(range, step)
  for _, key in ipairs(keys) do
    local expires = call('ZSCORE', range.expiry, key)
    if not expires or tonumber(expires) > now() then
      count = count + 1
    end
    bytes = bytes + #key
  end
  seen = seen + #keys
  if #keys < step then
    return {count}
  end
  if seen >= max_keys or bytes >= max_page_bytes then
    return {count, keys[#keys]}
  end
end
