-- Applies one step's writes, unless the space changed since the step read it. So a worker that
-- wakes after its lease, or a commit that is sent twice, writes nothing.
-- ARGV: version read, new version, state, whether the space is empty, then each command as its
-- length and its words.
if (redis.call('HGET', KEYS[1], 'version') or '') ~= ARGV[1] then return false end

local at = 5
while at <= #ARGV do
  local last = at + tonumber(ARGV[at])
  if ARGV[at + 1] == 'POSTINGS' then
    edit_postings(ARGV[at + 2], tonumber(ARGV[at + 3]), ARGV[at + 4])
  else
    redis.call(unpack(ARGV, at + 1, last))
  end
  at = last + 1
end

redis.call('HSET', KEYS[1], 'version', ARGV[2], 'state', ARGV[3])
-- An emptied space keeps its fences for a week, against a worker that was paused.
if ARGV[4] == '1' and redis.call('EXISTS', KEYS[2], KEYS[3]) == 0 then
  redis.call('EXPIRE', KEYS[1], 7 * 24 * 3600)
else
  redis.call('PERSIST', KEYS[1])
end
return look()
