-- ARGV: the most entries to return, then ranges, each with a limit. Returns the
-- time, and then {more, keys, values, keys, values, ...} for as many ranges as fit.

local entries = tonumber(ARGV[1])

local function page_of(range, left)
  local page = {1}
  repeat
    local n = math.min(left, step)
    local keys = take(range, n)
    local values = append_values({}, range.values, keys, 1, #keys)
    if #values < #keys then
      keys = {unpack(keys, 1, #values)}
    elseif #keys < n then
      page[1] = 0
    end
    page[#page + 1] = keys
    page[#page + 1] = values
    left = left - #keys
    entries = entries - #keys
  until #keys < n or left == 0 or page_is_full()
  return page
end

local reply = {now()}
for i = 2, #ARGV, 5 do
  reply[#reply + 1] = page_of(range_at(i), tonumber(ARGV[i + 4]))
  if entries <= 0 or page_is_full() then
    break
  end
end
return reply
