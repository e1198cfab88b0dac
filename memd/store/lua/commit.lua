-- Applies one step's writes, unless the space changed since the step read it. So a worker that
-- wakes after its lease, or a commit that is sent twice, writes nothing.
-- KEYS: those of snapshot(), receipts, forgotten, gaps, lapsed, then the rest.
-- ARGV: version read, new version, state, whether the space is empty, then each command as its
-- length and its words.
if (redis.call('HGET', KEYS[1], 'version') or '') ~= ARGV[1] then return false end

local at = 5
while at <= #ARGV do
  local last = at + tonumber(ARGV[at])
  if ARGV[at + 1] == 'POSTINGS' then
    edit_postings(ARGV[at + 2], tonumber(ARGV[at + 3]), ARGV[at + 4])
  elseif ARGV[at + 1] == 'VREM' then
    remove_vector(ARGV[at + 2], ARGV[at + 3])
  else
    redis.call(unpack(ARGV, at + 1, last))
  end
  at = last + 1
end

redis.call('HSET', KEYS[1], 'version', ARGV[2], 'state', ARGV[3])
-- An emptied space keeps its fences for a week, against a worker that was paused or a forget
-- that is sent again. What it forgot is kept for a year, with the counters that order the gaps.
local is_empty = ARGV[4] == '1' and redis.call('EXISTS', KEYS[2], KEYS[3]) == 0
local days = redis.call('EXISTS', KEYS[7]) == 1 and 365 or 7
for key, kept in pairs({[1] = days, [6] = 7, [7] = days, [8] = days, [9] = days}) do
  if is_empty then
    redis.call('EXPIRE', KEYS[key], kept * 24 * 3600)
  else
    redis.call('PERSIST', KEYS[key])
  end
end
return with_waiting()
