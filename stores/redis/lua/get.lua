-- KEYS: the values of a space, for each run of keys in one space. ARGV: each run's
-- length and keys. Returns the time, and the stored values of as many keys as fit.

local reply, n, bytes, at = {now()}, 1, 0, 1
for _, values in ipairs(KEYS) do
  local last = at + ARGV[at]
  for i = at + 1, last do
    local stored = call('HGET', values, ARGV[i])
    n = n + 1
    reply[n] = stored
    bytes = bytes + (stored and #stored or 0)
    if bytes >= max_page_bytes then
      return reply
    end
  end
  at = last + 1
end
return reply
