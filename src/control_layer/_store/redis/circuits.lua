-- Each circuit in the index KEYS[1], as its model's name, its state and its users shut out.
local index, circuits = redis.call('HGETALL', KEYS[1]), {}
for i = 1, #index, 2 do
  local state, shut_until = unpack(redis.call('HMGET', index[i], 'state', 'shut_until'))
  if not state then
    redis.call('HDEL', KEYS[1], index[i])
  else
    if state == 'open' and now >= tonumber(shut_until) then state = 'half_open' end
    local users = redis.call('ZCOUNT', index[i] .. ':shut_out', now, '+inf')
    circuits[#circuits + 1] = {index[i + 1], state, users}
  end
end
return circuits
