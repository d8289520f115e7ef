-- For the scripts that commit. ARGV[1] is the empty stamp: that of no entries.

-- Returns the stamp with one more entry in it. Must agree with addToStamp in stamp.go.
local function add_to_stamp(stamp, key, stored)
  return redis.sha1hex(stamp .. #key .. ':' .. key .. stored):sub(1, 32)
end

-- Reports whether an entry is as expected: 'absent', 'present', or with a given stamp.
-- stored is false for an entry that is absent.
local function check_holds(expected, key, stored)
  if not stored then
    return expected == 'absent'
  end
  if expected == 'absent' then
    return false
  end
  return expected == 'present' or expected == add_to_stamp(ARGV[1], key, stored)
end

