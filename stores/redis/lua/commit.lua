-- ARGV: the stamp of nothing, the number of checks, the checks, and commands,
-- each as its name, its place in KEYS, and its arguments after their number.
-- Returns the index of the first check that fails, or -1 after the commands.

-- The server does nothing else meanwhile, so the checks may read only so much.
local max_entries, max_bytes = 250000, 256 * 1024 * 1024

local function refuse(what)
  error({err = 'TOOLARGE ' .. what .. ': read less in one transaction'})
end

local function entries_in_ranges()
  local entries, at = 0, 3
  for _ = 1, ARGV[2] do
    if ARGV[at] == 'range' then
      local range = range_at(at + 1)
      entries = entries + call('ZLEXCOUNT', range.order, range.min, range.max)
      at = at + 6
    else
      at = at + 3
    end
  end
  return entries
end

local bytes = 0

-- Returns a stored value, or false if it is absent or has expired.
local function read(values, key)
  local stored = call('HGET', values, key)
  if not stored then
    return false
  end
  bytes = bytes + #key + #stored
  if bytes > max_bytes then
    refuse('the commit checks entries of more than ' .. max_bytes .. ' bytes, which is the limit on Redis')
  end
  return (stored:byte() ~= 255 or struct.unpack('>i8', stored, 2) > now()) and stored
end

local function stamp_of(range)
  local stamp = ARGV[1]
  repeat
    local keys = take(range, step)
    for _, key in ipairs(keys) do
      local stored = read(range.values, key)
      if stored then
        stamp = include(stamp, key, stored)
      end
    end
  until #keys < step
  return stamp
end

local entries = entries_in_ranges()
if entries > max_entries then
  refuse('the commit checks ranges of ' .. entries .. ' entries, and the limit on Redis is ' .. max_entries)
end

local at = 3
for check = 0, ARGV[2] - 1 do
  local kind, holds = ARGV[at], nil
  if kind == 'range' then
    holds = stamp_of(range_at(at + 1)) == ARGV[at + 5]
    at = at + 6
  else
    local key = ARGV[at + 2]
    holds = meets(kind, key, read(KEYS[tonumber(ARGV[at + 1])], key))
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
  local exists = ensure_writable(commands, 1, #KEYS)
  for _, c in ipairs(commands) do
    if c[1] ~= 'ZREM' or exists[c[2]] then
      call(c[1], KEYS[c[2]], unpack(ARGV, c[3], c[4]))
    end
  end
end
return -1
