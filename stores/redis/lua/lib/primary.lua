-- Every script on one primary but get.lua begins with this. It refuses to run on a server
-- that the store has not inspected. The last of ARGV is the inspected server's run_id, and
-- is removed here, so the other files do not see it.

local call = redis.call

local info = call('INFO', 'server', 'replication')
if not info:find('run_id:' .. table.remove(ARGV), 1, true) or not info:find('role:master', 1, true) then
  return redis.error_reply('UNINSPECTED the server has restarted, or is not the primary')
end

-- now returns the server's time in Unix milliseconds, the same throughout a script.
local clock
local function now()
  if not clock then
    local time = call('TIME')
    clock = time[1] * 1000 + math.floor(time[2] / 1000)
  end
  return clock
end

