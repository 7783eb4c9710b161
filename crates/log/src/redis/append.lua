-- Stores a batch if the log ends where its writer thinks. Returns 'stored', 'conflict' or 'queued'.
-- A script is not rolled back, so all that can refuse comes before the first write, and the head moves last.
-- KEYS after the shared three: the checkpoint, the hint channel, the list of blobs, one per blob, then one per receipt.
local CHECKPOINT, HINTS, BLOBS, FIRST_BLOB = KEYS[4], KEYS[5], KEYS[6], 7
local node, from, to, checkpoint = ARGV[1], ARGV[2], ARGV[3], ARGV[4]
local keep_events, keep_bytes, cutoff = tonumber(ARGV[5]), tonumber(ARGV[6]), tonumber(ARGV[7])
-- A letter per blob: `k` to keep it, `d` to delete it.
local fates = ARGV[8]
-- Then an expiry and a reply per receipt, then the records.
local FIRST_RECEIPT, FIRST_REPLY = FIRST_BLOB + #fates, 9
local FIRST_RECORD = FIRST_REPLY + 2 * (#KEYS - FIRST_RECEIPT + 1)

local TURN_MILLISECONDS = 1000
-- Larger batches are announced without their records, or they could overflow a subscriber's buffer.
local HINT_BYTES = 512 * 1024
-- How far past its own size one append trims, so that lowering a retention does not block the server.
local TRIM_EXTRA = 10000

if from ~= head and from ~= to and not disowns(to) then
  cover_earlier_writes()
  return 'stored'
end

-- Writers that lost queue up, and only the first may append. Otherwise the nearest node would always win.
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local turns, turn_ends, queued = {}, tonumber(meta[7]) or 0, false
for writer in string.gmatch(meta[6] or '', '%S+') do turns[#turns + 1] = writer end
local function next_turn()
  table.remove(turns, 1)
  turn_ends = now + TURN_MILLISECONDS
end
if turns[1] ~= node and (#turns == 0 or now >= turn_ends) then next_turn() end
for _, writer in ipairs(turns) do queued = queued or writer == node end
if not queued then turns[#turns + 1] = node end
if from ~= head or turns[1] ~= node then
  redis.call('HSET', META, 'turns', table.concat(turns, ' '), 'turn_ends', turn_ends)
  return turns[1] == node and 'conflict' or 'queued'
end
next_turn()

-- Gathers one command's arguments into few calls; `unpack` takes only some thousands.
local function bulk(command, key)
  local arguments = {}
  local function flush()
    if #arguments > 0 then redis.call(command, key, unpack(arguments)) end
    arguments = {}
  end
  return function(first, second)
    arguments[#arguments + 1] = first
    arguments[#arguments + 1] = second
    if #arguments >= 2000 then flush() end
  end, flush
end

local bytes, oldest, seq, added = tonumber(meta[3]) or 0, tonumber(meta[4]), seq_of(head), 0
local put, flush_records = bulk('HSET', RECORDS)
local file, flush_filings = bulk('ZADD', FILED)
local last_filing, is_whole = nil, index_is_whole()
for i = FIRST_RECORD, #ARGV do
  local _, at, size, topics = describe(ARGV[i])
  seq, bytes, added, oldest = seq + 1, bytes + size, added + #ARGV[i], oldest or at
  put(string.format('%.0f', seq), ARGV[i])
  for topic in string.gmatch(topics, '%S+') do
    last_filing = filing(topic, seq)
    file(0, last_filing)
  end
end
flush_records()
flush_filings()
if last_filing and is_whole then redis.call('HSET', META, 'last_filing', last_filing) end

for i = FIRST_RECEIPT, #KEYS do
  local at = FIRST_REPLY + 2 * (i - FIRST_RECEIPT)
  redis.call('SET', KEYS[i], ARGV[at + 1], 'PXAT', ARGV[at])
end

for i = 1, #fates do
  local blob = KEYS[FIRST_BLOB + i - 1]
  if string.sub(fates, i, i) == 'd' then
    redis.call('UNLINK', blob)
    redis.call('ZREM', BLOBS, blob_id(blob))
  elseif redis.call('PERSIST', blob) == 1 then
    redis.call('ZADD', BLOBS, 0, blob_id(blob))
  end
end

local checkpointed = meta[5] or ORIGIN
if checkpoint ~= '' then
  redis.call('SET', CHECKPOINT, checkpoint)
  checkpointed = string.match(checkpoint, '^%S+')
end

if keep_events then
  local drop, flush_drops = bulk('HDEL', RECORDS)
  local unfile, flush_unfilings = bulk('ZREM', FILED)
  local trimmed = seq_of(floor)
  local last = math.min(seq_of(checkpointed), trimmed + (seq - seq_of(head)) + TRIM_EXTRA)
  local function over()
    return seq - trimmed > keep_events or bytes > keep_bytes or (oldest and oldest < cutoff)
  end
  local record = over() and record_at(trimmed + 1)
  while record and trimmed < last and over() do
    local cursor, _, size, topics = describe(record)
    trimmed, floor, bytes = trimmed + 1, cursor, bytes - size
    drop(string.format('%.0f', trimmed))
    for topic in string.gmatch(topics, '%S+') do unfile(filing(topic, trimmed)) end
    record = record_at(trimmed + 1)
    oldest = record and select(2, describe(record))
  end
  flush_drops()
  flush_unfilings()
end

redis.call('HSET', META, 'head', to, 'floor', floor, 'bytes', bytes, 'oldest', oldest or '',
  'checkpoint', checkpointed, 'turns', table.concat(turns, ' '), 'turn_ends', turn_ends)
local carried = added <= HINT_BYTES and table.concat(ARGV, '', FIRST_RECORD) or ''
redis.call('SPUBLISH', HINTS, from .. ' ' .. to .. ' ' .. (turns[1] or '') .. '\n' .. carried)
return 'stored'
