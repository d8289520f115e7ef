-- Commits a batch that names one key, on a cluster.
--
-- KEYS: the entry's name.
-- ARGV: the empty stamp, the entry's key, the number of checks, and what each expects.
--   If the batch writes, a command follows: its name, and its arguments after the key.
-- Returns the index of the first check that fails, or -1 after running the command.

local stored = redis.call('GET', KEYS[1])
local checks = tonumber(ARGV[3])
for check = 0, checks - 1 do
  if not check_holds(ARGV[4 + check], ARGV[2], stored) then
    return check
  end
end

local command = ARGV[4 + checks]
if command then
  redis.call(command, KEYS[1], unpack(ARGV, 5 + checks))
end
return -1
