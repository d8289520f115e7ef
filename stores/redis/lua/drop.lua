-- ARGV: the name of the one space in KEYS, which is removed.

call('UNLINK', KEYS[3], KEYS[4], KEYS[5])
call('SREM', KEYS[1], ARGV[1])
return call('SREM', KEYS[2], ARGV[1])
