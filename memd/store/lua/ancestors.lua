#!lua flags=no-writes
-- Topics and all above them, which would otherwise cost a round trip for each level.
-- ARGV: topic numbers. Returns each number that it met, with its record or nil.
local found, seen = {}, {}
for _, argument in ipairs(ARGV) do
  local number = tonumber(argument)
  while not seen[number] do
    seen[number] = true
    local stored = redis.call('HGET', KEYS[1], 't' .. number)
    found[#found + 1] = {number, stored}
    number = stored and cmsgpack.unpack(stored)[2] or 0
  end
end
return found
