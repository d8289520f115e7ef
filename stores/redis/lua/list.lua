-- Lists key names on one node of a cluster, from a slot on. No key moves while a script
-- runs, so a slot that the node owns is listed completely.
--
-- ARGV ends with the first slot, a prefix, and how many names are enough.
-- Returns the node's role in the first slot, its ID and epoch, the first slot not listed,
--   and the names that have the prefix. Those may include names from other slots.

local from, prefix, enough = unpack(ARGV, #ARGV - 2)
from = tonumber(from)
enough = tonumber(enough)

-- This node's own line of CLUSTER NODES ends with its slots: 7 or 7-9 for those that it
-- owns, [7->-ID] for one that it is migrating, and [7-<-ID] for one that it is importing.
local nodes = '\n' .. redis.call('CLUSTER', 'NODES')
local id, epoch, slots = nodes:match('\n(%x+) %S+ myself%S* %S+ %S+ %S+ (%d+) %S+([^\n]*)')

-- last is the last slot to list. A slot that is moving is always listed alone.
local role = 'none'
local last = from
for low, high in slots:gmatch(' (%d+)%-?(%d*)') do
  low = tonumber(low)
  high = tonumber(high) or low
  if low <= from and from <= high then
    role = 'owner'
    last = high
  end
end
for slot, arrow in slots:gmatch('%[(%d+)%-([<>])') do
  slot = tonumber(slot)
  if slot == from and arrow == '>' and role == 'owner' then
    role = 'migrating'
    last = from
  elseif slot == from and arrow == '<' and role == 'none' then
    role = 'importing'
  elseif slot > from then
    last = math.min(last, slot - 1)
  end
end

local names = {}

-- Adds the names that have the prefix, and returns how many it looked at.
local function keep(found)
  for _, name in ipairs(found) do
    if name:sub(1, #prefix) == prefix then
      names[#names + 1] = name
    end
  end
  return #found
end

-- How many slots and keys one request goes over. It always finishes the slot that it is in.
local budget = 10000
local size = redis.call('DBSIZE')
if size < math.min(last - from, budget / 2) then
  -- Fewer keys than slots, so it is quicker to go over the keys.
  local cursor = '0'
  local pattern = prefix:gsub('%p', '\\%0') .. '*'
  repeat
    local page = redis.call('SCAN', cursor, 'MATCH', pattern, 'COUNT', budget)
    cursor = page[1]
    keep(page[2])
  until cursor == '0'
else
  for slot = from, last do
    budget = budget - 1 - keep(redis.call('CLUSTER', 'GETKEYSINSLOT', slot, size))
    if budget <= 0 or #names >= enough then
      last = slot
      break
    end
  end
end
return {role, id .. ' ' .. epoch, last + 1, names}
