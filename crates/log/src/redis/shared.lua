-- The start of every script. `layout.rs` describes the keys and the form of a record.
local META, RECORDS, FILED = KEYS[1], KEYS[2], KEYS[3]
local ORIGIN = '0-000000000000'

local meta = redis.call('HMGET', META,
  'head', 'floor', 'bytes', 'oldest', 'checkpoint', 'turns', 'turn_ends', 'last_filing')
local head, floor = meta[1] or ORIGIN, meta[2] or ORIGIN

local function damaged(part)
  return redis.error_reply('DAMAGED ' .. part .. ' is missing; was a key evicted or deleted?')
end

-- Starting the log again would mix new records with what is left of the old ones.
if head == ORIGIN and redis.call('HLEN', RECORDS) > 0 then return damaged(META) end

local function seq_of(cursor)
  return tonumber(string.match(cursor, '^%d+'))
end

local function record_at(seq)
  return redis.call('HGET', RECORDS, string.format('%.0f', seq))
end

-- Its cursor, time, body size and topics.
local function describe(record)
  local cursor, at, bytes, topics = string.match(record, '^(%S+) (%S+) (%d+)([^\n]*)')
  return cursor, tonumber(at), tonumber(bytes), topics
end

local function filing(topic, seq)
  return topic .. string.format(' %016.0f', seq)
end

local function blob_id(key)
  return string.match(key, '}:blob:(.*)')
end

-- A key is lost whole, so an index that still has its last entry has all of them. One that does not is whole
-- again once trimming has passed that entry.
local function index_is_whole()
  local last = meta[8]
  return not last or tonumber(string.sub(last, -16)) <= seq_of(floor)
    or #redis.call('ZRANGEBYLEX', FILED, '[' .. last, '[' .. last) > 0
end

-- `WAIT` vouches only for what came before its own connection's last write, so this makes an idle one.
local function cover_earlier_writes()
  redis.call('HSET', META, 'head', head)
end

-- Why a cursor is no position in this log, if it is not.
local function disowns(cursor)
  if cursor == head or cursor == floor then return nil end
  if seq_of(cursor) < seq_of(floor) then return 'expired' end
  local record = record_at(seq_of(cursor))
  if not record or describe(record) ~= cursor then return 'rewritten' end
end

