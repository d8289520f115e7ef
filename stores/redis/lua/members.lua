-- Reads a page of a set of spaces.
--
-- KEYS: the set. ARGV: a cursor of SSCAN.
-- Returns the next cursor and some members.

return call('SSCAN', KEYS[1], ARGV[1], 'COUNT', 1000)
