-- What a draft starts from: snapshot(), then the inbox and the queue. A list that is not short is
-- left out, and read only by a step that gets to it.
local function if_short(list)
  local length, items, size = redis.call('LLEN', list), {}, 0
  if length > 16 then return false end
  for at = 1, length do
    items[at] = redis.call('LINDEX', list, at - 1)
    size = size + #items[at]
    if size > 16384 then return false end
  end
  return items
end

local function with_waiting()
  local seen = snapshot()
  table.insert(seen, if_short(KEYS[2]))
  table.insert(seen, if_short(KEYS[3]))
  return seen
end
