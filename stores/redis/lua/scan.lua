-- ARGV: the most entries and bytes to return, then ranges, each with a limit.
-- Returns the time, and then {more, keys, values, keys, values, ...} for as many
-- ranges as fit.

local entries, bytes = tonumber(ARGV[1]), tonumber(ARGV[2])
local reply = {now()}
for i = 3, #ARGV, 5 do
  local range, left, page = range_at(i), tonumber(ARGV[i + 4]), {1}
  repeat
    local n = math.min(left, step)
    local keys, values = take(range, n)
    for j = 1, #keys do
      bytes = bytes - #keys[j] - #(values[j] or '')
    end
    page[#page + 1] = keys
    page[#page + 1] = values
    left, entries = left - #keys, entries - #keys
    if #keys < n then
      page[1] = 0
    end
  until #keys < n or left == 0 or bytes <= 0
  reply[#reply + 1] = page
  if entries <= 0 or bytes <= 0 then
    break
  end
end
return reply
