-- For a cluster. ARGV: the stamp of nothing, the entry's key, the number of
-- checks, the checks, and perhaps a command's name and what follows its key.
-- Returns the index of the first check that fails, or -1 after the command.

local stored, checks = redis.call('GET', KEYS[1]), tonumber(ARGV[3])
for check = 0, checks - 1 do
  if not meets(ARGV[4 + check], ARGV[2], stored) then
    return check
  end
end
if ARGV[4 + checks] then
  redis.call(ARGV[4 + checks], KEYS[1], unpack(ARGV, 5 + checks))
end
return -1
