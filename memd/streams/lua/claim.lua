-- Leases one space: one whose lease ran out, else the one that has been due longest.
-- Returns the milliseconds until another may be ready, then any space with its former holder.
-- KEYS: due, leases, holders. ARGV: the claim's name, lease in ms.
local function first_in_line()
  local oldest = redis.call('ZRANGE', KEYS[2], 0, 0, 'WITHSCORES')
  local ready = tonumber(oldest[2] or now + 60000)
  if ready <= now then return 0, oldest[1] end

  -- A leased space becomes due again when more events reach it, and must be passed over.
  local due = redis.call('ZRANGE', KEYS[1], 0, redis.call('ZCARD', KEYS[2]), 'WITHSCORES')
  for at = 1, #due, 2 do
    if not redis.call('ZSCORE', KEYS[2], due[at]) then
      if tonumber(due[at + 1]) <= now then return 0, due[at] end
      return math.min(ready, tonumber(due[at + 1])) - now
    end
  end
  return ready - now
end

local wait, space = first_in_line()
if not space then return {wait, false, false} end
local former = redis.call('HGET', KEYS[3], space)
redis.call('ZREM', KEYS[1], space)
redis.call('ZADD', KEYS[2], now + ARGV[2], space)
redis.call('HSET', KEYS[3], space, ARGV[1])
wait = first_in_line()
return {wait, space, former}
