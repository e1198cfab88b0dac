-- Extends the leases that this worker still holds.
-- KEYS: leases, holders. ARGV: worker, lease in ms, then the spaces.
for at = 3, #ARGV do
  if redis.call('HGET', KEYS[2], ARGV[at]) == ARGV[1] then
    redis.call('ZADD', KEYS[1], now + ARGV[2], ARGV[at])
  end
end
