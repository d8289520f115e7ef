-- KEYS: a set of spaces. ARGV: a cursor. Returns the next cursor and some members.

return call('SSCAN', KEYS[1], ARGV[1], 'COUNT', 1000)
