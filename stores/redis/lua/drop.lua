-- Removes a space.
--
-- KEYS: the two sets of spaces, and the space's three keys.
-- ARGV: the space's name.

call('UNLINK', KEYS[3], KEYS[4], KEYS[5])
call('SREM', KEYS[1], ARGV[1])
return call('SREM', KEYS[2], ARGV[1])
