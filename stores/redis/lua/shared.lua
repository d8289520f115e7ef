-- What every script begins with. On one primary, a space has three keys in a
-- row in KEYS: its values, order and expiry. Lua compares strings by the
-- server's locale, so only sorted sets may compare keys.

local clock
local function now()
  if not clock then
    local time = redis.call('TIME')
    clock = time[1] * 1000 + math.floor(time[2] / 1000)
  end
  return clock
end

-- Whether a stored value exists and has not expired.
local function live(stored)
  return stored and (stored:byte() ~= 255 or struct.unpack('>i8', stored, 2) > now())
end

-- Must agree with include in stamp.go.
local function include(stamp, key, stored)
  return redis.sha1hex(stamp .. #key .. ':' .. key .. stored):sub(1, 32)
end

-- Whether an entry, which is false if absent, is as a check demands. ARGV begins
-- with the stamp of nothing.
local function meets(demand, key, stored)
  if not stored then
    return demand == 'absent'
  end
  return demand == 'present' or demand ~= 'absent' and demand == include(ARGV[1], key, stored)
end

-- The range that takes four places in ARGV, from i.
local function range_at(i)
  local space = tonumber(ARGV[i])
  return {
    values = KEYS[space], order = KEYS[space + 1], expiry = KEYS[space + 2],
    min = ARGV[i + 1], max = ARGV[i + 2], reverse = ARGV[i + 3] == 'true',
  }
end

-- Removes up to n entries from the front of a range, and returns their keys and
-- stored values.
local function take(range, n)
  local keys
  if range.reverse then
    keys = redis.call('ZRANGE', range.order, range.max, range.min, 'BYLEX', 'REV', 'LIMIT', 0, n)
  else
    keys = redis.call('ZRANGE', range.order, range.min, range.max, 'BYLEX', 'LIMIT', 0, n)
  end
  if #keys == 0 then
    return keys, keys
  end
  range[range.reverse and 'max' or 'min'] = '(' .. keys[#keys]
  return keys, redis.call('HMGET', range.values, unpack(keys))
end

-- How many entries to take at once, which bounds the memory for large values.
local step = 128

local function each_live(range, visit)
  repeat
    local keys, values = take(range, step)
    for i = 1, #keys do
      if live(values[i]) then
        visit(keys[i], values[i])
      end
    end
  until #keys < step
end

-- A script that fails halfway is not rolled back, so one that writes first rules
-- out a key of another type and a command that the user may not run. Returns
-- which places in KEYS exist.
local function ensure_writable(commands)
  local exists = {}
  for i, key in ipairs(KEYS) do
    local want = i <= 2 and 'set' or i % 3 == 0 and 'hash' or 'zset'
    local found = redis.call('TYPE', key).ok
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

