-- Adds replies to a stream, and drops those that are five minutes old.
-- ARGV: each reply's id and body.
for at = 1, #ARGV, 2 do
  redis.call('XADD', KEYS[1], 'MINID', now - 300000, '*', 'id', ARGV[at], 'body', ARGV[at + 1])
end
redis.call('EXPIRE', KEYS[1], 300)
