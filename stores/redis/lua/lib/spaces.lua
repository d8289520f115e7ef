-- A space has three keys in a row in KEYS: its values, order and expiry. Lua
-- compares strings by the server's locale, so only sorted sets may compare keys.

-- How many keys to take at once, which bounds the memory for long ones.
local step = 128

-- The range that takes four places in ARGV, from i.
local function range_at(i)
  local space = tonumber(ARGV[i])
  return {
    values = KEYS[space], order = KEYS[space + 1], expiry = KEYS[space + 2],
    min = ARGV[i + 1], max = ARGV[i + 2], reverse = ARGV[i + 3] == 'true',
  }
end

-- Removes up to n keys from the front of a range, and returns them.
local function take(range, n)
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

-- A script that fails halfway is not rolled back, so one that writes first rules
-- out a key of another type and a command that the user may not run. Returns
-- which of the places in KEYS from first to last exist.
local function ensure_writable(commands, first, last)
  local exists = {}
  for i = first, last do
    local key = KEYS[i]
    local want = i <= 2 and 'set' or i % 3 == 0 and 'hash' or 'zset'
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

