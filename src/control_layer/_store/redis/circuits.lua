-- Each circuit in the index KEYS[1], as its model's name, its routes' names and its Status.
local index, circuits = redis.call('HGETALL', KEYS[1]), {}
for i = 1, #index, 2 do
  local state, shut_until, last = unpack(redis.call('HMGET', index[i], 'state', 'shut_until', 'last'))
  if not state then
    redis.call('HDEL', KEYS[1], index[i])
  else
    if state == 'open' and now >= tonumber(shut_until) then state = 'half_open' end
    local users = redis.call('ZCOUNT', index[i] .. ':shut_out', now, '+inf')
    local is_shut, routes = state ~= 'closed' and now < tonumber(shut_until), {}
    for _, field in ipairs(redis.call('HKEYS', index[i])) do
      if field:sub(1, 6) == 'route:' then routes[#routes + 1] = field:sub(7) end
    end
    circuits[#circuits + 1] = {index[i + 1], routes, state, users, is_shut and 1 or 0, last or ''}
  end
end
return circuits
