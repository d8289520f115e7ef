-- ARGV: a range. Returns how many of its entries have not expired, by going
-- over the range or over the space's expired keys, whichever is shorter.

local range = range_at(1)
local total = redis.call('ZLEXCOUNT', range.order, range.min, range.max)
local expired = redis.call('ZCOUNT', range.expiry, '-inf', now())
local count = 0
if expired >= total then
  each_live(range, function() count = count + 1 end)
  return count
end
count = total
if expired > 0 then
  local first = redis.call('ZLEXCOUNT', range.order, '-', '(' .. range.min:sub(2))
  for _, key in ipairs(redis.call('ZRANGE', range.expiry, 0, expired - 1)) do
    local rank = redis.call('ZRANK', range.order, key)
    if rank and rank >= first and rank < first + total then
      count = count - 1
    end
  end
end
return count
