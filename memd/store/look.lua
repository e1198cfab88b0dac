-- A space's state and waiting work, as of one instant.
-- KEYS: state, inbox, queue, expiry, outbox
local function look()
  local function first_entry(list)
    local item = redis.call('LINDEX', list, 0)
    return item and string.match(item, '^%S+')
  end
  local state = redis.call('HMGET', KEYS[1], 'version', 'state')
  local now = redis.call('TIME')
  return {
    state[1], state[2], now[1], now[2],
    first_entry(KEYS[2]), first_entry(KEYS[3]),
    redis.call('LLEN', KEYS[2]), redis.call('LLEN', KEYS[3]),
    redis.call('ZRANGE', KEYS[4], 0, 0, 'WITHSCORES')[2] or false,
    redis.call('EXISTS', KEYS[5]),
  }
end
