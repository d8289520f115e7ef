-- For the scripts that return a page of values.

-- One HMGET for several values is cheaper than one for each, but their sizes show only
-- afterwards. So the number read at once, the stride, starts at one and doubles up to this.
local max_stride = 16

local page_bytes = 0

local function page_is_full()
  return page_bytes >= max_page_bytes
end

-- Appends to list the stored values of keys[first] to keys[last], or false for one that
-- is absent. It stops after the value that fills the page.
local function append_values(list, hash, keys, first, last)
  local n = #list
  local room = max_page_bytes - page_bytes
  local stride = 1
  while first <= last and room > 0 do
    local stop = first + stride - 1
    local found = redis.call('HMGET', hash, unpack(keys, first, stop < last and stop or last))
    for i = 1, #found do
      local stored = found[i]
      list[n + i] = stored
      room = room - #keys[first + i - 1] - #(stored or '')
      if room <= 0 then
        break
      end
    end
    n = n + stride
    first = stop + 1
    stride = stride < max_stride and 2 * stride or stride
  end
  page_bytes = max_page_bytes - room
  return list
end

