-- Stores a batch if the log ends where its writer thinks.
-- A script is not rolled back, so all that can refuse comes before the first write, and the head moves last.
-- KEYS after the shared four: the checkpoint, the hint channel, the list of blobs, the list of receipts, one per blob,
-- then one per receipt.
local STORED, CONFLICT, QUEUED, REPEATED, UNLISTED = 0, 1, 2, 3, 4
local CHECKPOINT, HINTS, BLOBS, RECEIPTS, FIRST_BLOB = KEYS[5], KEYS[6], KEYS[7], KEYS[8], 9
local node, from, to, checkpoint = ARGV[1], ARGV[2], ARGV[3], ARGV[4]
-- Letters: `r` for `unless_repeated`, `d` to delete the log, and `l` if the space is in the list of spaces.
local function has_flag(letter) return string.find(ARGV[5], letter, 1, true) end
-- Empty, or the most events, the most bytes, the earliest time to keep, and the batch's time.
local retention = ARGV[6]
-- A letter per blob: `k` to keep it, `d` to delete it.
local fates = ARGV[7]
-- Then an expiry and a reply per receipt, then the records.
local FIRST_RECEIPT, FIRST_REPLY = FIRST_BLOB + #fates, 8
local FIRST_RECORD = FIRST_REPLY + 2 * (#KEYS - FIRST_RECEIPT + 1)

local TURN_MILLISECONDS = 1000
-- These two are `RECEIPT_LIFE` and `MARKER_LIFE`.
local RECEIPT_MILLISECONDS, MARKER_MILLISECONDS = 600000, 691200000
-- Larger batches are announced without their records, or they could overflow a subscriber's buffer.
local HINT_BYTES = 512 * 1024
-- How far past its own size one append trims, so that lowering a retention does not block the server.
local TRIM_EXTRA = 10000

if from ~= head and from ~= to and not disowns(to) then
  cover_earlier_writes()
  return STORED
end

local verdict = from == head and STORED or CONFLICT
if verdict == STORED and has_flag('r') then
  for i = FIRST_RECEIPT, #KEYS do
    if reply_at(KEYS[i]) then verdict = REPEATED end
  end
end

-- Only a record brings back a deleted space's name, so its writers take no turns.
local count = #ARGV - FIRST_RECORD + 1
if marker then
  if verdict ~= STORED or count == 0 then return verdict end
  if not has_flag('l') then return UNLISTED end
  redis.call('SET', CHECKPOINT, marker)
  redis.call('HSET', META, 'revived', 1)
end

-- Writers that lost queue up, and only the first may append. Otherwise the nearest node would always win.
local turns = {}
if verdict ~= STORED or (meta[6] or '') ~= '' then
  local time, queued = redis.call('TIME'), false
  local now = time[1] * 1000 + math.floor(time[2] / 1000)
  local turn_ends = tonumber(meta[7]) or 0
  for writer in string.gmatch(meta[6] or '', '%S+') do turns[#turns + 1] = writer end
  local function next_turn()
    table.remove(turns, 1)
    turn_ends = now + TURN_MILLISECONDS
  end
  if turns[1] ~= node and (#turns == 0 or now >= turn_ends) then next_turn() end
  for _, writer in ipairs(turns) do queued = queued or writer == node end
  if not queued then turns[#turns + 1] = node end
  if turns[1] ~= node then verdict = QUEUED end
  if verdict == STORED then next_turn() end
  redis.call('HSET', META, 'turns', table.concat(turns, ' '), 'turn_ends', turn_ends)
  if verdict ~= STORED then return verdict end
end

local first_at, newest_filing, added = store_records(FIRST_RECORD, head_seq + 1)
if newest_filing and index_is_whole() then last_filing = newest_filing end
head, head_seq, oldest = to, head_seq + count, oldest or first_at

local listed = {}
for i = FIRST_RECEIPT, #KEYS do
  local at = FIRST_REPLY + 2 * (i - FIRST_RECEIPT)
  redis.call('SET', KEYS[i], ARGV[at + 1], 'PXAT', ARGV[at])
  listed[#listed + 1] = '0'
  listed[#listed + 1] = receipt_id(KEYS[i])
end
if #listed > 0 then
  call_with('ZADD', RECEIPTS, listed)
  redis.call('PEXPIRE', RECEIPTS, RECEIPT_MILLISECONDS)
end

for i = 1, #fates do
  local blob = KEYS[FIRST_BLOB + i - 1]
  local id = string.match(blob, '}:blob:(.*)')
  if string.sub(fates, i, i) == 'd' then
    redis.call('UNLINK', blob)
    redis.call('ZREM', BLOBS, id)
  elseif redis.call('PERSIST', blob) == 1 then
    redis.call('ZADD', BLOBS, 0, id)
  end
end

if has_flag('d') then
  redis.call('SET', MARKER, checkpoint, 'PX', MARKER_MILLISECONDS)
  redis.call('UNLINK', META, RECORDS, FILED, CHECKPOINT)
  redis.call('SPUBLISH', HINTS, from .. ' ' .. to .. '  ' .. node .. '\n')
  return STORED
end

if checkpoint ~= '' then
  redis.call('SET', CHECKPOINT, checkpoint)
  checkpointed = string.match(checkpoint, '^%S+')
  checkpoint_seq = seq_of(checkpointed)
end

local last_to_trim = math.min(checkpoint_seq, head_seq, floor_seq + count + TRIM_EXTRA)
if retention ~= '' and floor_seq < last_to_trim then
  local keep_events, keep_bytes, cutoff, now = string.match(retention, '(%d+) (%d+) (%d+) (%d+)')
  trim(last_to_trim, tonumber(keep_events), tonumber(keep_bytes), tonumber(cutoff), tonumber(now))
end

save()
local carried = added <= HINT_BYTES and table.concat(ARGV, '', FIRST_RECORD) or ''
redis.call('SPUBLISH', HINTS, from .. ' ' .. to .. ' ' .. (turns[1] or '') .. ' ' .. node .. '\n' .. carried)
return STORED
