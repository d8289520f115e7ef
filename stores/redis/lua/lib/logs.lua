-- For appends to a numbered log. See stores.NextLogPosition.

local log_end_key = '\255'

-- Returns a log's end, or raises an error if that is damaged. values is the log's hash.
local function read_log_end(values)
  local stored = call('HGET', values, log_end_key)
  if not stored then
    return string.rep('\0', 16)
  end
  -- A value that never expires begins with the byte 0. See package expiry.
  if #stored ~= 17 or stored:byte() ~= 0 then
    error({err = 'CORRUPT the entry that marks the end of ' .. values .. ' is damaged'})
  end
  return stored:sub(2)
end

-- Appends entries at a log's end. space is the log's index in KEYS. From ARGV[first] to
-- ARGV[last] are the channel, the log's name, and each entry's tag, expiry and stored value.
local function append_to_log(space, position, first, last)
  for i = first + 2, last, 3 do
    call('HSET', KEYS[space], position, ARGV[i + 2])
    call('ZADD', KEYS[space + 1], '0', position)
    if ARGV[i + 1] ~= '0' then
      call('ZADD', KEYS[space + 2], ARGV[i + 1], position)
    end
    position = struct.pack('>I8', struct.unpack('>I8', position) + 1) .. ARGV[i]
  end
  call('HSET', KEYS[space], log_end_key, '\0' .. position)
  call('ZADD', KEYS[space + 1], '0', log_end_key)

  -- The commit stands if the user may not publish, or the server has no such command. Asking
  -- first keeps a refusal out of the ACL log.
  local known, allowed = pcall(redis.acl_check_cmd, 'PUBLISH', ARGV[first], ARGV[first + 1])
  if known and allowed then
    redis.pcall('PUBLISH', ARGV[first], ARGV[first + 1])
  end
end

