-- The machine of _core/limits/breaker.py.
-- KEYS: the index of circuits, this circuit, the user's own failures on it, and who is shut out.
local index, circuit, own, shut_out = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local action, model, user = ARGV[1], ARGV[2], ARGV[3]
local threshold, recovery = tonumber(ARGV[4]), tonumber(ARGV[5])
local DAY = 86400

local stored = redis.call('HMGET', circuit, 'state', 'epoch', 'run', 'shut_until', 'last')
local last = stored[5] or ''
local state, run, shut_until = stored[1] or 'closed', stored[3] or '', tonumber(stored[4] or 0)
-- Counted from the time, so that no ticket from before a loss of the data fits a new epoch.
local epoch = tonumber(stored[2] or math.floor(now * 1000))
stored = redis.call('HMGET', own, 'failures', 'shut_until')
local own_failures, own_shut_until = tonumber(stored[1] or 0), tonumber(stored[2] or 0)

local function enter(next_state, shut_for)
  state, epoch, run, shut_until = next_state, epoch + 1, '', now + shut_for
end

local function keep_own(failures, shut_for)
  redis.call('HSET', own, 'failures', failures, 'shut_until', now + shut_for)
  local life = math.ceil(math.min(shut_for, 366 * DAY)) + 3600
  redis.call('EXPIRE', own, life)
  if failures >= threshold then
    redis.call('ZREMRANGEBYSCORE', shut_out, '-inf', now)
    redis.call('ZADD', shut_out, now + shut_for, user)
    redis.call('EXPIRE', shut_out, life)
  end
end

local function admit(probe_seconds)
  if state ~= 'closed' and now < shut_until then
    return {'shut', string.format('%.17g', math.min(shut_until - now, recovery))}
  end
  if own_failures >= threshold then
    if now < own_shut_until then
      return {'shut_for_user', string.format('%.17g', own_shut_until - now)}
    end
    keep_own(own_failures, recovery)
  end
  if state ~= 'closed' then enter('half_open', probe_seconds) end
  return {'ticket', epoch}
end

-- In `run`, each failure is its user's key in brackets.
local function note_failure(probing)
  local mark = '(' .. user .. ')'
  if user ~= '' then
    if probing then keep_own(threshold, 2 * recovery) else keep_own(own_failures + 1, recovery) end
  end
  local _, share = run:gsub('%(' .. user .. '%)', '')
  if user == '' or share < math.min(math.ceil(threshold / 2), threshold - 1) then
    run = run .. mark
  end
  local _, failures = run:gsub('%(', '')
  if probing or failures >= threshold then enter('open', recovery) end
end

local function report(ticket)
  if state == 'open' or (ticket and ticket ~= epoch) then return end
  local probing = state == 'half_open'
  last = action
  if action == 'failure' then
    note_failure(probing)
  elseif action == 'success' then
    run = ''
    redis.call('DEL', own)
    if own_failures >= threshold then redis.call('ZREM', shut_out, user) end
    if probing then enter('closed', 0) end
  elseif probing then
    enter('half_open', 0)
  end
end

if state == 'open' and now >= shut_until then enter('half_open', 0) end
local answer = state
if action == 'admit' then
  answer = admit(tonumber(ARGV[6]))
elseif action ~= 'state' then
  report(tonumber(ARGV[6]))
end

redis.call('HSET', circuit, 'state', state, 'epoch', epoch, 'run', run, 'shut_until', shut_until,
  'last', last, 'route:' .. ARGV[7], 1)
redis.call('EXPIRE', circuit, math.ceil(math.min(math.max(shut_until - now, 0), 366 * DAY)) + DAY)
redis.call('HSET', index, circuit, model)
redis.call('EXPIRE', index, 367 * DAY)
return answer
