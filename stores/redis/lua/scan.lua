-- Reads the first entries of several ranges, including entries that have expired.
--
-- ARGV: the most entries to return in all. Then for each range, the four arguments of
--   range_at and a limit.
-- Returns the time, and then {more, keys, values, keys, values, ...} for as many ranges
--   as fit. more is 1 if entries may follow, or else 0.

local entries_left = tonumber(ARGV[1])

-- Reads up to left entries from the front of a range.
local function page_of(range, left)
  local page = {1} -- more may follow
  repeat
    local n = math.min(left, keys_per_call)
    local keys = take_keys(range, n)
    local values = append_values({}, range.values, keys, 1, #keys)
    if #values < #keys then -- the page is full
      keys = {unpack(keys, 1, #values)}
    elseif #keys < n then -- the range has ended
      page[1] = 0
    end
    page[#page + 1] = keys
    page[#page + 1] = values
    left = left - #keys
    entries_left = entries_left - #keys
  until #keys < n or left == 0 or page_is_full()
  return page
end

local reply = {now()}
for i = 2, #ARGV, 5 do
  reply[#reply + 1] = page_of(range_at(i), tonumber(ARGV[i + 4]))
  if entries_left <= 0 or page_is_full() then
    break
  end
end
return reply
