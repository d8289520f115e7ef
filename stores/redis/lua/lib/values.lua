-- For the scripts that return a page of values.

-- A call for several values is cheaper than one for each, but their sizes show only
-- afterwards. So it asks for no more than the page has already, up to max_stride.
local max_stride = 8

local page_values, page_bytes = 0, 0

local function page_is_full()
  return page_bytes >= max_page_bytes
end

-- Appends to list the stored values of keys[first] to keys[last], or false for one that
-- is absent. It stops after the value that fills the page.
local function append_values(list, hash, keys, first, last)
  local n, bytes = #list, page_bytes
  while first <= last and bytes < max_page_bytes do
    local stride = page_values < max_stride and math.max(page_values, 1) or max_stride
    local found = call('HMGET', hash, unpack(keys, first, math.min(first + stride - 1, last)))
    for i = 1, #found do
      local stored = found[i]
      n = n + 1
      list[n] = stored
      bytes = bytes + #keys[first + i - 1] + (stored and #stored or 0)
      if bytes >= max_page_bytes then
        break
      end
    end
    page_values = page_values + #found
    first = first + #found
  end
  page_bytes = bytes
  return list
end

