-- Stores records that end at the floor, and lowers it. Returns 1 if they are stored.
-- ARGV: the cursor before the records, the last one's cursor, then the records.
local after, through = ARGV[1], ARGV[2]
if head == ORIGIN then head, floor = through, through end
if floor ~= through then
  cover_earlier_writes()
  return floor == after and 1 or 0
end

local bytes, oldest, last_filing = tonumber(meta[3]) or 0, tonumber(meta[4]), meta[8]
for i = #ARGV, 3, -1 do
  local cursor, at, size, topics = describe(ARGV[i])
  bytes, oldest = bytes + size, at
  redis.call('HSET', RECORDS, string.format('%.0f', seq_of(cursor)), ARGV[i])
  for topic in string.gmatch(topics, '%S+') do
    redis.call('ZADD', FILED, 0, filing(topic, seq_of(cursor)))
    last_filing = last_filing or filing(topic, seq_of(cursor))
  end
end
if last_filing then redis.call('HSET', META, 'last_filing', last_filing) end
redis.call('HSET', META, 'head', head, 'floor', after, 'bytes', bytes, 'oldest', oldest or '')
return 1
