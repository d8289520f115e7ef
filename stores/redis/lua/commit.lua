-- ARGV: the stamp of nothing, the number of checks, the checks, and commands,
-- each as its name, its place in KEYS, and its arguments after their number.
-- Returns the index of the first check that fails, or -1 after the commands.

local at = 3
for check = 0, ARGV[2] - 1 do
  local kind, holds = ARGV[at], nil
  if kind == 'range' then
    local stamp = ARGV[1]
    each_live(range_at(at + 1), function(key, stored) stamp = include(stamp, key, stored) end)
    holds, at = stamp == ARGV[at + 5], at + 6
  else
    local key = ARGV[at + 2]
    local stored = redis.call('HGET', KEYS[tonumber(ARGV[at + 1])], key)
    holds = meets(kind, key, live(stored) and stored)
    at = at + 3
  end
  if not holds then
    return check
  end
end

local commands = {}
while at <= #ARGV do
  local last = at + 2 + ARGV[at + 2]
  commands[#commands + 1] = {ARGV[at], tonumber(ARGV[at + 1]), at + 3, last}
  at = last + 1
end
if #commands > 0 then
  local exists = ensure_writable(commands)
  for _, c in ipairs(commands) do
    if c[1] ~= 'ZREM' or exists[c[2]] then
      redis.call(c[1], KEYS[c[2]], unpack(ARGV, c[3], c[4]))
    end
  end
end
return -1
