-- KEYS: the rows and their tags. ARGV: an operation, then its arguments.
--
-- The hash of rows has each row's revision, bytes and tags under `r`, `b` and `t` followed by its key, the tags as a
-- list in MessagePack. Under `k` followed by a tag it has the key of that tag's row. Revisions stay text, because a
-- Lua number cannot hold them, and the empty text stands for no row.

local rows, tags = KEYS[1], KEYS[2]
local operations = {}

-- The server does nothing else while a script runs, so a call stops after so many bytes.
local MAX_BYTES = 8 * 1024 * 1024

function operations.write()
  local key, expected, revision, bytes = unpack(ARGV, 2, 5)
  local current = redis.call('HGET', rows, 'r' .. key) or ''
  if current ~= expected then
    return current == revision and 1 or 0
  end
  local old_tags = redis.call('HGET', rows, 't' .. key)
  local new_tags = { unpack(ARGV, 6) }
  -- First, because a full server refuses only a script's first write, and only if it can add data.
  if revision == '' then
    redis.call('HDEL', rows, 'r' .. key, 'b' .. key, 't' .. key)
  else
    redis.call('HSET', rows, 'r' .. key, revision, 'b' .. key, bytes, 't' .. key, cmsgpack.pack(new_tags))
  end
  for _, tag in ipairs(old_tags and cmsgpack.unpack(old_tags) or {}) do
    redis.call('ZREM', tags, tag)
    redis.call('HDEL', rows, 'k' .. tag)
  end
  for _, tag in ipairs(new_tags) do
    redis.call('ZADD', tags, 0, tag)
    redis.call('HSET', rows, 'k' .. tag, key)
  end
  return 1
end

-- Answers with the rows, and whether their size has cut the answer short.
function operations.find()
  local first, beyond, limit, wants_bytes = unpack(ARGV, 2, 5)
  local found, size = {}, 0
  for _, tag in ipairs(redis.call('ZRANGEBYLEX', tags, first, beyond, 'LIMIT', 0, limit)) do
    if size >= MAX_BYTES then
      return { found, 1 }
    end
    local key = redis.call('HGET', rows, 'k' .. tag) or ''
    local bytes = wants_bytes == '1' and redis.call('HGET', rows, 'b' .. key) or ''
    found[#found + 1] = { tag, key, redis.call('HGET', rows, 'r' .. key) or '0', bytes }
    size = size + #bytes
  end
  return { found, 0 }
end

-- Every row has a tag. This also fails on a key of another type, before anything is written.
if (redis.call('HLEN', rows) > 0) ~= (redis.call('ZCARD', tags) > 0) then
  return redis.error_reply('LOSTROWS a key is gone')
end
return operations[ARGV[1]]()
