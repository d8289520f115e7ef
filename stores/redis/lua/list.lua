-- For a cluster. ARGV ends with a slot, a prefix and how many names are enough.
-- Returns the node's part in that slot, its id and epoch, the slot to go on
-- from, and the names with the prefix in the slots up to there, perhaps among
-- others. No key moves while a script runs, so a slot that the node holds is
-- listed whole.

local from, prefix, enough = unpack(ARGV, #ARGV - 2)
from, enough = tonumber(from), tonumber(enough)

local id, epoch, slots = ('\n' .. redis.call('CLUSTER', 'NODES')):match('\n(%x+) %S+ myself%S* %S+ %S+ %S+ (%d+) %S+([^\n]*)')
local part, last = 'none', from
for low, high in slots:gmatch(' (%d+)%-?(%d*)') do
  low, high = tonumber(low), tonumber(high) or tonumber(low)
  if low <= from and from <= high then
    part, last = 'holds', high
  end
end
for slot, arrow in slots:gmatch('%[(%d+)%-([<>])') do
  slot = tonumber(slot)
  if slot == from and arrow == '>' and part == 'holds' then
    part, last = 'gives', from
  elseif slot == from and arrow == '<' and part == 'none' then
    part = 'takes'
  elseif slot > from then
    last = math.min(last, slot - 1)
  end
end

local names = {}
local function keep(found)
  for _, name in ipairs(found) do
    if name:sub(1, #prefix) == prefix then
      names[#names + 1] = name
    end
  end
  return #found
end

-- How many slots and keys one request goes over, but for the rest of a slot.
local budget = 10000
local size = redis.call('DBSIZE')
if size < math.min(last - from, budget / 2) then
  -- Fewer keys than slots, so it is quicker to go over the keys.
  local cursor, pattern = '0', prefix:gsub('%p', '\\%0') .. '*'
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
return {part, id .. ' ' .. epoch, last + 1, names}
