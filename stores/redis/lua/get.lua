-- KEYS: the values of a space, for each run of keys in one space. ARGV: each run's
-- length and keys. Returns the time, and the stored values of as many keys as fit.

local reply, at = {now()}, 1
for _, hash in ipairs(KEYS) do
  local last = at + ARGV[at]
  append_values(reply, hash, ARGV, at + 1, last)
  at = last + 1
end
return reply
