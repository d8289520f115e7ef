-- ARGV: the most entries to return, then ranges, each with a limit. Returns the
-- time, and then {more, keys, values, keys, values, ...} for as many ranges as fit.

local entries, bytes = tonumber(ARGV[1]), 0

-- Returns the stored values of as many keys as fit, which is at least one.
local function values_of(range, keys)
  local values = {}
  for i = 1, #keys do
    local stored = call('HGET', range.values, keys[i])
    values[i] = stored
    bytes = bytes + #keys[i] + (stored and #stored or 0)
    if bytes >= max_page_bytes then
      break
    end
  end
  return values
end

local function page_of(range, left)
  local page = {1}
  repeat
    local n = math.min(left, step)
    local keys = take(range, n)
    local values = values_of(range, keys)
    if #values < #keys then
      keys = {unpack(keys, 1, #values)}
    elseif #keys < n then
      page[1] = 0
    end
    page[#page + 1] = keys
    page[#page + 1] = values
    left = left - #keys
    entries = entries - #keys
  until #keys < n or left == 0 or bytes >= max_page_bytes
  return page
end

local reply = {now()}
for i = 2, #ARGV, 5 do
  reply[#reply + 1] = page_of(range_at(i), tonumber(ARGV[i + 4]))
  if entries <= 0 or bytes >= max_page_bytes then
    break
  end
end
return reply
