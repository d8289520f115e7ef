-- ARGV: the most entries to remove. Removes expired entries from the spaces in
-- KEYS, and returns how many.

local most, removed = tonumber(ARGV[1]), 0
for space = 3, #KEYS, 3 do
  local keys = redis.call('ZRANGE', KEYS[space + 2], '-inf', now(), 'BYSCORE', 'LIMIT', 0, most - removed)
  if #keys > 0 then
    if removed == 0 then
      ensure_writable({{'HDEL', space}, {'ZREM', space + 1}})
    end
    redis.call('HDEL', KEYS[space], unpack(keys))
    redis.call('ZREM', KEYS[space + 1], unpack(keys))
    redis.call('ZREM', KEYS[space + 2], unpack(keys))
    removed = removed + #keys
  end
end
return removed
