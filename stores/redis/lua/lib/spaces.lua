-- For the scripts whose KEYS are the two sets of spaces, and then three keys for each
-- space: its values, order and expiry. Lua compares strings by the server's locale, so
-- these scripts leave all ordering of keys to the sorted sets.

-- How many keys to take at once, which bounds the memory for long ones.
local keys_per_call = 128

-- Reads a range from four elements of ARGV, starting at i: its space's index in KEYS, its
-- lower and upper bounds as ZRANGE BYLEX takes them, and whether it is reversed.
local function range_at(i)
  local space = tonumber(ARGV[i])
  return {
    values = KEYS[space], order = KEYS[space + 1], expiry = KEYS[space + 2],
    min = ARGV[i + 1], max = ARGV[i + 2], reverse = ARGV[i + 3] == 'true',
  }
end

-- Returns the first n keys of a range, or all if it has fewer, and narrows it to the rest.
local function take_keys(range, n)
  local keys
  if range.reverse then
    keys = call('ZRANGE', range.order, range.max, range.min, 'BYLEX', 'REV', 'LIMIT', 0, n)
  else
    keys = call('ZRANGE', range.order, range.min, range.max, 'BYLEX', 'LIMIT', 0, n)
  end
  if #keys > 0 then
    range[range.reverse and 'max' or 'min'] = '(' .. keys[#keys]
  end
  return keys
end

-- Returns the Redis type that KEYS[i] must have.
local function type_of_key(i)
  if i <= 2 then
    return 'set' -- of spaces
  elseif i % 3 == 0 then
    return 'hash' -- of a space's values
  end
  return 'zset'
end

-- Redis does not roll back a script that fails halfway. So before a script writes, this
-- raises the errors that it could meet: a key of another type among KEYS[first] to
-- KEYS[last], or a command that the user may not run. A command is {name, index in KEYS}.
-- Returns a table that says for each of those indexes whether the key exists.
local function ensure_writable(commands, first, last)
  local exists = {}
  for i = first, last do
    local key = KEYS[i]
    local want = type_of_key(i)
    local found = call('TYPE', key).ok
    if found ~= want and found ~= 'none' then
      error({err = 'WRONGTYPE ' .. key .. ' is a ' .. found .. ' that kvmap did not write: use another namespace'})
    end
    exists[i] = found == want
  end
  for _, command in ipairs(commands) do
    if not redis.acl_check_cmd(command[1], KEYS[command[2]], '0', '0') then
      error({err = 'NOPERM this user may not run ' .. command[1] .. ' on ' .. KEYS[command[2]]})
    end
  end
  return exists
end

