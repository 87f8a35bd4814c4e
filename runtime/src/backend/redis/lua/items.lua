-- KEYS: the store's entries, addresses and expiries. ARGV: an operation, then its arguments.
--
-- The hash of entries has each item's times, bytes and vector under `t`, `b` and `v` followed by its address. The
-- times are `CREATED:UPDATED:EXPIRES`, the last one empty for never. The expiries only tell a sweep where to look.

local entries, addresses, expiries = KEYS[1], KEYS[2], KEYS[3]
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
local operations = {}

-- The server does nothing else while a script runs, so a call stops after so many entries or bytes.
local MAX_ENTRIES, MAX_BYTES = 256, 8 * 1024 * 1024

local function from_now(milliseconds)
  return milliseconds == '' and '' or string.format('%.0f', now + milliseconds)
end

-- The times of an entry that has not expired.
local function live(address)
  local created, updated, expires = string.match(redis.call('HGET', entries, 't' .. address) or '', '(%d+):(%d+):(%d*)')
  if created and (expires == '' or tonumber(expires) > now) then
    return created, updated, expires
  end
end

local function set_times(address, created, updated, expires)
  redis.call('HSET', entries, 't' .. address, created .. ':' .. updated .. ':' .. expires)
  if expires == '' then
    redis.call('ZREM', expiries, address)
  else
    redis.call('ZADD', expiries, expires, address)
  end
end

local function drop(address)
  redis.call('HDEL', entries, 't' .. address, 'b' .. address, 'v' .. address)
  redis.call('ZREM', addresses, address)
  redis.call('ZREM', expiries, address)
end

local function sweep(at_most)
  local expired = redis.call('ZRANGEBYSCORE', expiries, '-inf', from_now(0), 'LIMIT', 0, at_most)
  for _, address in ipairs(expired) do
    drop(address)
  end
  return #expired
end

local function span(at_most)
  return redis.call('ZRANGEBYLEX', addresses, ARGV[2], ARGV[3], 'LIMIT', 0, at_most)
end

function operations.write()
  local address, ttl, bytes, vector = unpack(ARGV, 2)
  local created = live(address) or from_now(0)
  -- First, because a full server refuses only a script's first write, and only if it can add data.
  redis.call('ZADD', addresses, 0, address)
  redis.call('HSET', entries, 'b' .. address, bytes)
  if vector then
    redis.call('HSET', entries, 'v' .. address, vector)
  else
    redis.call('HDEL', entries, 'v' .. address)
  end
  set_times(address, created, from_now(0), from_now(ttl))
  -- More than a write adds, so expired entries never pile up.
  sweep(4)
  return 1
end

function operations.swap()
  local address, expected, bytes = unpack(ARGV, 2)
  if not live(address) or redis.call('HGET', entries, 'b' .. address) ~= expected then
    return 0
  end
  redis.call('HSET', entries, 'b' .. address, bytes)
  return 1
end

-- Answers with the entries, and with the last address that it looked at if there may be more.
function operations.scan()
  local limit, wants_bytes, wants_vectors = tonumber(ARGV[4]), ARGV[5] == '1', ARGV[6] == '1'
  local at_most = math.min(limit + 16, MAX_ENTRIES)
  local found, size = {}, 0
  for n, address in ipairs(span(at_most)) do
    local created, updated, expires = live(address)
    if created then
      local bytes = not wants_bytes and '' or redis.call('HGET', entries, 'b' .. address)
      local vector = wants_vectors and redis.call('HGET', entries, 'v' .. address)
      found[#found + 1] = { address, bytes, vector, created, updated, expires ~= '' and expires }
      size = size + #(bytes or '') + #(vector or '')
    end
    if #found == limit or n == at_most or size >= MAX_BYTES then
      return { found, address }
    end
  end
  return { found, false }
end

-- Answers with the number of live entries that went, and whether there may be more.
function operations.remove()
  local found, count = span(MAX_ENTRIES), 0
  for _, address in ipairs(found) do
    count = count + (live(address) and 1 or 0)
    drop(address)
  end
  return { count, #found == MAX_ENTRIES and 1 or 0 }
end

function operations.set_ttl()
  local address, ttl = ARGV[2], ARGV[3]
  local created, updated = live(address)
  if not created then
    return 0
  end
  set_times(address, created, updated, from_now(ttl))
  return 1
end

-- Answers whether there may be more.
function operations.sweep()
  return sweep(MAX_ENTRIES) == MAX_ENTRIES and 1 or 0
end

-- This also fails on a key of another type, before anything is written.
local has_entries, has_addresses = redis.call('HLEN', entries) > 0, redis.call('ZCARD', addresses) > 0
local has_expiries = redis.call('ZCARD', expiries) > 0
if has_entries ~= has_addresses or (has_expiries and not has_entries) then
  return redis.error_reply('LOSTITEMS a key is gone')
end
return operations[ARGV[1]]()
