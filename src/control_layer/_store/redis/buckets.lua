-- The machine of _core/buckets.py. A bucket is a hash of `used` and `at`; a full one expires.
-- KEYS: the buckets. ARGV: take or charge, the most debt, then size, seconds and amount for each.
local action, most_debt = ARGV[1], tonumber(ARGV[2])
local draws, waits, refused = {}, {}, false

for i, key in ipairs(KEYS) do
  local size, seconds, amount = tonumber(ARGV[3 * i]), tonumber(ARGV[3 * i + 1]), ARGV[3 * i + 2]
  local stored = redis.call('HMGET', key, 'used', 'at')
  local idle = math.max(now - (stored[2] or now), 0)
  local used = math.max((stored[1] or 0) - idle * size / seconds, 0) + amount
  draws[i] = {used = math.min(used, size * (1 + most_debt)), per_second = size / seconds}
  -- As text, since Redis cuts a number in a reply down to a whole one.
  waits[i] = string.format('%.17g', math.max(used - size, 0) * seconds / size)
  refused = refused or (action == 'take' and used > size)
end

if not refused then
  for i, draw in ipairs(draws) do
    if draw.used > 0 then
      redis.call('HSET', KEYS[i], 'used', draw.used, 'at', now)
      redis.call('EXPIRE', KEYS[i], math.ceil(draw.used / draw.per_second) + 1)
    else
      redis.call('DEL', KEYS[i])
    end
  end
end
return waits
