-- Each circuit in the index KEYS[1], as its model's name and its state.
local index, circuits = redis.call('HGETALL', KEYS[1]), {}
for i = 1, #index, 2 do
  local state, shut_until = unpack(redis.call('HMGET', index[i], 'state', 'shut_until'))
  if not state then
    redis.call('HDEL', KEYS[1], index[i])
  else
    if state == 'open' and now >= tonumber(shut_until) then state = 'half_open' end
    circuits[#circuits + 1] = {index[i + 1], state}
  end
end
return circuits
