-- The start of every script. `layout.rs` describes the keys, and `encoding.rs` the form of a record.
-- No script checks a checksum. Each hands over what it found, and must not stumble over a record that is damaged.
local META, RECORDS, FILED, MARKER = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local ORIGIN = '0-000000000000'
-- Ends the floor's cursor when its check value was lost with a damaged record.
local NO_CHECK = '-000000000000'

local meta = redis.call('HMGET', META, 'head', 'floor', 'bytes', 'oldest', 'checkpoint', 'turns', 'turn_ends',
  'last_filing', 'uncounted', 'stamp', 'checksums', 'revived')
-- Set if the space is deleted. It is a checkpoint, whose cursor is the head and the floor too.
local marker = not meta[1] and redis.call('GET', MARKER)
local start = marker and string.match(marker, '^%S*') or ORIGIN

local function damaged(key)
  return redis.error_reply('DAMAGED ' .. key .. ' is missing or unreadable, perhaps because a key was evicted or deleted')
end

-- Nil if it is no cursor.
local function seq_of(cursor)
  return tonumber(string.match(cursor, '^(%d+)%-%x+$'))
end

local head, floor, checkpointed = meta[1] or start, meta[2] or start, meta[5] or start
local head_seq, floor_seq, checkpoint_seq = seq_of(head), seq_of(floor), seq_of(checkpointed) or 0
local bytes = tonumber(meta[3]) or 0

if not head_seq or not floor_seq or floor_seq > head_seq or (head_seq > 0 and not marker and not meta[2]) then
  return damaged(META)
end
-- Starting the log again would mix new records with what is left of the old ones.
if (head_seq == 0 or marker) and redis.call('HLEN', RECORDS) > 0 then return damaged(META) end

local function decimal(number)
  return string.format('%d', number)
end

-- Empty if it is missing.
local function record_at(seq)
  return redis.call('HGET', RECORDS, decimal(seq)) or ''
end

-- Its cursor, time, body size and topics, or nil if it is not in the form of a record.
local function describe(record)
  local cursor, at, size, topics, body = string.match(record, '^(%d+%-[%da-f]+) (%d+) (%d+)([^\n]*)\n()')
  if not cursor or tonumber(size) ~= #record - body + 1 then return nil end
  if string.sub(topics, -11, -9) == ' %=' then topics = string.sub(topics, 1, -12) end
  return cursor, tonumber(at), #record - body + 1, topics
end

local function filing(topic, seq)
  return topic .. string.format(' %016d', seq)
end

local function holds(set, member)
  return #redis.call('ZRANGEBYLEX', set, '[' .. member, '[' .. member) > 0
end

-- A key is lost whole, so an index that still has its last entry has all of them. One that does not is whole
-- again once trimming has passed that entry.
local function index_is_whole()
  local last = meta[8]
  return not last or (tonumber(string.sub(last, -16)) or 0) <= floor_seq or holds(FILED, last)
end

-- Why a cursor is no position in this log, if it is not. Where a record says so, that is returned too: if it is
-- damaged, the cursor may well be right.
local function disowns(cursor)
  if cursor == head or cursor == floor then return nil end
  local seq = seq_of(cursor)
  if seq < floor_seq or (seq == floor_seq and seq > 0 and floor == decimal(seq) .. NO_CHECK) then
    return 'expired'
  end
  if seq == floor_seq or seq > head_seq then return 'rewritten' end
  local record = record_at(seq)
  if seq == head_seq or string.sub(record, 1, #cursor + 1) ~= cursor .. ' ' then return 'rewritten', record end
end

