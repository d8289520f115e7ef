-- ARGV: the name of the one space in KEYS, which is removed.

redis.call('UNLINK', KEYS[3], KEYS[4], KEYS[5])
redis.call('SREM', KEYS[1], ARGV[1])
return redis.call('SREM', KEYS[2], ARGV[1])
