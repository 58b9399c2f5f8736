-- The start of every script: all processes go by Redis's clock.
local time = redis.call('TIME')
local now = time[1] + time[2] / 1e6
