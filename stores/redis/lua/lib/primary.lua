-- What every script on one primary begins with. The last of ARGV is the run_id of
-- the server that the store has inspected, and is taken off here.

local call = redis.call

local info = call('INFO', 'server', 'replication')
if not info:find('run_id:' .. table.remove(ARGV), 1, true) or not info:find('role:master', 1, true) then
  return redis.error_reply('UNINSPECTED the server has restarted, or is not the primary')
end

local clock
local function now()
  if not clock then
    local time = call('TIME')
    clock = time[1] * 1000 + math.floor(time[2] / 1000)
  end
  return clock
end

