-- Commits a batch on one primary.
--
-- ARGV: the empty stamp, the number of checks, the checks, and then the commands.
--   A check of a key: what it expects, its space's index in KEYS, and the key.
--   A check of a range: 'range', the four arguments of range_at, and a stamp.
--   A command: its name, its key's index in KEYS, the number of arguments, and those.
--   An HSET also adds its keys to the space's order.
--   LOG is no Redis command: its arguments are those of append_to_log.
-- Returns the index of the first check that fails, or -1 after running the commands.

-- The server does nothing else meanwhile, so the checks may read only so much.
local max_entries = 250000
local max_bytes = 256 * 1024 * 1024

-- How many elements of ARGV each kind of check takes.
local key_check_args = 3
local range_check_args = 6

local function fail_too_large(what)
  error({err = 'TOOLARGE ' .. what .. ': read less in one transaction'})
end

local function entries_in_ranges()
  local entries = 0
  local at = 3
  for _ = 1, ARGV[2] do
    if ARGV[at] == 'range' then
      local range = range_at(at + 1)
      entries = entries + call('ZLEXCOUNT', range.order, range.min, range.max)
      at = at + range_check_args
    else
      at = at + key_check_args
    end
  end
  return entries
end

local bytes_read = 0

-- Returns a stored value, or false if it is absent or has expired.
local function read(values, key)
  local stored = call('HGET', values, key)
  if not stored then
    return false
  end
  bytes_read = bytes_read + #key + #stored
  if bytes_read > max_bytes then
    fail_too_large('the commit checks entries of more than ' .. max_bytes .. ' bytes, which is the limit on Redis')
  end
  -- A value that expires begins with the byte 255 and its expiry. See package expiry.
  if stored:byte() == 255 and struct.unpack('>i8', stored, 2) <= now() then
    return false
  end
  return stored
end

local function stamp_of(range)
  local stamp = ARGV[1]
  repeat
    local keys = take_keys(range, keys_per_call)
    for _, key in ipairs(keys) do
      local stored = read(range.values, key)
      if stored then
        stamp = add_to_stamp(stamp, key, stored)
      end
    end
  until #keys < keys_per_call
  return stamp
end

local entries = entries_in_ranges()
if entries > max_entries then
  fail_too_large('the commit checks ranges of ' .. entries .. ' entries, and the limit on Redis is ' .. max_entries)
end

local at = 3
for check = 0, ARGV[2] - 1 do
  local kind = ARGV[at]
  local holds
  if kind == 'range' then
    holds = stamp_of(range_at(at + 1)) == ARGV[at + 5]
    at = at + range_check_args
  else
    local key = ARGV[at + 2]
    holds = check_holds(kind, key, read(KEYS[tonumber(ARGV[at + 1])], key))
    at = at + key_check_args
  end
  if not holds then
    return check
  end
end

-- Each element is {name, index in KEYS, first argument in ARGV, last argument}.
local commands = {}
-- For a LOG, the commands that it will run are there only to be checked.
local logs = {}
while at <= #ARGV do
  local last = at + 2 + ARGV[at + 2]
  local key_index = tonumber(ARGV[at + 1])
  if ARGV[at] == 'LOG' then
    logs[#logs + 1] = {space = key_index, first = at + 3, last = last}
    commands[#commands + 1] = {'HSET', key_index}
    commands[#commands + 1] = {'ZADD', key_index + 1}
    commands[#commands + 1] = {'ZADD', key_index + 2}
  else
    commands[#commands + 1] = {ARGV[at], key_index, at + 3, last}
  end
  if ARGV[at] == 'HSET' then
    commands[#commands + 1] = {'ZADD', key_index + 1, at + 2, last - 1, lists_keys = true}
  end
  at = last + 1
end
if #commands > 0 then
  local exists = ensure_writable(commands, 1, #KEYS)
  for _, log in ipairs(logs) do
    log.position = read_log_end(KEYS[log.space])
  end
  for _, command in ipairs(commands) do
    local name = command[1]
    local key_index = command[2]
    if command.lists_keys then
      -- HSET has had its keys and values. With a score in place of the element before each
      -- key, the same elements are the arguments of ZADD.
      for i = command[3], command[4], 2 do
        ARGV[i] = '0'
      end
    end
    -- Most spaces have no set of expiries, and so nothing to remove from it.
    if command[3] and (name ~= 'ZREM' or exists[key_index]) then
      call(name, KEYS[key_index], unpack(ARGV, command[3], command[4]))
    end
  end
  for _, log in ipairs(logs) do
    append_to_log(log.space, log.position, log.first, log.last)
  end
end
return -1
