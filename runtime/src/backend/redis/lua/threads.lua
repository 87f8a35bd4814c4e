-- KEYS: the index of a group of threads, then the hashes of threads in it. ARGV: an operation, then its arguments.
--
-- A thread's hash has the fields of its head, and each record under its number. The index has `*:ID` and `STATUS:ID`.
-- Lua's numbers are doubles, so versions and records' numbers stay text. A script that fails keeps what it has
-- written, so each operation reads both keys before it writes to either.

local index, key, id = KEYS[1], KEYS[2], ARGV[2]
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
local operations = {}

local function from_now(milliseconds)
  return string.format('%.0f', now + milliseconds)
end

-- The head of the nth thread: nothing if there is none, and an empty list if only the index still knows of it.
local function find(n)
  local is_listed = redis.call('ZSCORE', index, '*:' .. ARGV[n + 1])
  local head = redis.call('HMGET', KEYS[n + 1], 'version', 'first', 'base', 'status', 'lease', 'updated')
  if head[1] then
    return head
  end
  return is_listed and {}
end

function operations.heads()
  local heads = {}
  for n = 1, #KEYS - 1 do
    heads[n] = find(n)
  end
  return { now, heads }
end

-- Commit and replace take the id, the expected version or '', the new version, base and status, two arguments of
-- their own, and then each record after its number.
local function outcome_without_writing(head)
  if head and not head[1] then
    return redis.error_reply('LOSTTHREAD its key is gone')
  end
  local current = head and head[1] or ''
  if current ~= ARGV[3] then
    return current == ARGV[4] and 1 or 0
  end
end

local function store(head, first, lease, updated)
  local status = ARGV[6]
  -- First, because a full server refuses only a script's first write, and only if it can add data.
  redis.call('ZADD', index, 0, '*:' .. id, 0, status .. ':' .. id)
  for at = 9, #ARGV, 1000 do
    redis.call('HSET', key, unpack(ARGV, at, math.min(at + 999, #ARGV)))
  end
  redis.call('HSET', key, 'version', ARGV[4], 'first', first, 'base', ARGV[5], 'status', status, 'lease', lease,
    'updated', updated)
  if head and head[4] and head[4] ~= status then
    redis.call('ZREM', index, head[4] .. ':' .. id)
  end
  return 1
end

function operations.commit()
  local head, first, lease = find(1), ARGV[7], ARGV[8]
  return outcome_without_writing(head) or store(head, head and head[2] or first, from_now(lease), from_now(0))
end

function operations.replace()
  local head, first, updated = find(1), ARGV[7], ARGV[8]
  local outcome = outcome_without_writing(head)
  if outcome then
    return outcome
  end
  if head then
    redis.call('UNLINK', key)
  end
  return store(head, first, '0', updated)
end

function operations.renew()
  local head, epoch, lease = find(1), ARGV[3], ARGV[4]
  if not head or head[4] ~= 'running' or string.match(head[1], ':(%d+):') ~= epoch then
    return 0
  end
  redis.call('HSET', key, 'lease', from_now(lease))
  return 1
end

function operations.delete()
  local head, expected = find(1), ARGV[3]
  if not head or (expected ~= '' and expected ~= head[1]) then
    return 0
  end
  -- The status of a lost thread is not known.
  for _, label in ipairs({ '*', 'done', 'running', 'waiting', 'paused', 'failed', head[4] or nil }) do
    redis.call('ZREM', index, label .. ':' .. id)
  end
  redis.call('UNLINK', key)
  return 1
end

return operations[ARGV[1]]()
