-- Reads entries by key. The keys come in runs, each in one space.
--
-- KEYS: for each run, its space's hash of values.
-- ARGV: for each run, its length and then its keys.
-- Returns the stored values of as many keys as fit a page.

local reply = {}
local at = 1
for _, hash in ipairs(KEYS) do
  local last = at + ARGV[at]
  append_values(reply, hash, ARGV, at + 1, last)
  at = last + 1
end
return reply
