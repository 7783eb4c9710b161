-- What the scripts that change a log share.
local UNCOUNTED, EXPIRING = '~', '!'
local stored_oldest, stored_uncounted = tonumber(meta[4]), tonumber(meta[9]) or 0
local oldest, uncounted, last_filing = stored_oldest, stored_uncounted, meta[8]
-- 'all' if every record and the checkpoint have a checksum, or else the name of a node that is seeing to that.
local checksums = meta[11]

-- Version 0.1.0 keeps neither `uncounted` nor `checksums` up to date. It leaves the stamp alone too, so a stamp that
-- no longer fits shows that such a node has written.
local function stamp()
  return string.format('%d %d %d %d', head_seq, floor_seq, bytes, checkpoint_seq)
end
if meta[10] ~= stamp() then
  local from, to = '[' .. filing(UNCOUNTED, floor_seq + 1), '[' .. filing(UNCOUNTED, head_seq)
  checksums, uncounted = (head_seq == 0 or marker) and 'all' or '', #redis.call('ZRANGEBYLEX', FILED, from, to)
end

-- Stores the fields that have changed.
local function save()
  local fields = { 'head', head, 'bytes', decimal(bytes), 'stamp', stamp() }
  local function add(name, value)
    fields[#fields + 1] = name
    fields[#fields + 1] = value
  end
  if floor ~= meta[2] then add('floor', floor) end
  if oldest ~= stored_oldest then add('oldest', oldest or '') end
  if checkpointed ~= meta[5] then add('checkpoint', checkpointed) end
  if last_filing ~= meta[8] then add('last_filing', last_filing) end
  if uncounted ~= stored_uncounted then add('uncounted', uncounted) end
  if checksums ~= meta[11] then add('checksums', checksums or '') end
  redis.call('HSET', META, unpack(fields))
end

-- `WAIT` vouches only for what came before its own connection's last write, so this makes an idle one.
local function cover_earlier_writes()
  if marker then redis.call('SET', MARKER, marker, 'KEEPTTL') else redis.call('HSET', META, 'head', head) end
end

-- A receipt's key ends in its id.
local function receipt_id(key)
  return string.sub(key, -32)
end

-- The reply under a receipt's key, or beside the marker if a deletion has moved it there.
local function reply_at(key)
  return redis.call('GET', key) or ((marker or meta[12]) and redis.call('GET', MARKER .. ':' .. receipt_id(key)))
end

-- Runs a command on a list of arguments, in few calls; `unpack` takes only some thousands.
local function call_with(command, key, arguments)
  for first = 1, #arguments, 2000 do
    redis.call(command, key, unpack(arguments, first, math.min(first + 1999, #arguments)))
  end
end

-- Stores and files the records from ARGV[first] on, the first of them under `seq`. Returns the time of the first,
-- the last entry that the index got, and the size of them all.
local function store_records(first, seq)
  local stored, filings, first_at, total = {}, {}, nil, 0
  for i = first, #ARGV do
    local _, at, size, topics = describe(ARGV[i])
    bytes, total, first_at = bytes + size, total + #ARGV[i], first_at or at
    stored[#stored + 1] = decimal(seq)
    stored[#stored + 1] = ARGV[i]
    local is_uncounted = false
    for topic in string.gmatch(topics, '%S+') do
      filings[#filings + 1] = '0'
      filings[#filings + 1] = filing(topic, seq)
      is_uncounted = is_uncounted or topic == UNCOUNTED
      if topic == EXPIRING then redis.call('HSET', META, 'expiring', 1) end
    end
    if is_uncounted then uncounted = uncounted + 1 end
    seq = seq + 1
  end
  call_with('HSET', RECORDS, stored)
  call_with('ZADD', FILED, filings)
  return first_at, filings[#filings], total
end

