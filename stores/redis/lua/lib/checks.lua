-- For the scripts that commit.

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

