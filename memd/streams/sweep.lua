-- Drops requests that nobody took in time, and hands this worker those that another took and
-- has not answered: that worker may be dead. Also makes the group, if the stream is new.
-- KEYS: requests. ARGV: group, worker, ms that a request lives, ms until it is taken over.
redis.pcall('XGROUP', 'CREATE', KEYS[1], ARGV[1], '0', 'MKSTREAM')
redis.call('XTRIM', KEYS[1], 'MINID', now - ARGV[3])
local claimed = redis.call('XAUTOCLAIM', KEYS[1], ARGV[1], ARGV[2], ARGV[4], '0', 'COUNT', 64)[2]

for _, consumer in ipairs(redis.call('XINFO', 'CONSUMERS', KEYS[1], ARGV[1])) do
  local name, pending, idle = consumer[2], consumer[4], consumer[6]
  if pending == 0 and idle > 60000 then
    redis.call('XGROUP', 'DELCONSUMER', KEYS[1], ARGV[1], name)
  end
end
return claimed
