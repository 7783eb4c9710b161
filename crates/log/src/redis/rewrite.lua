-- Replaces a record's body if it is still what the writer read. Returns 1 if it was.
-- ARGV: the record's cursor, its old body, its new body.
local record = record_at(seq_of(ARGV[1]))
if not record then return 0 end
local cursor, at, size, topics = describe(record)
if cursor ~= ARGV[1] or string.sub(record, #record - size + 1) ~= ARGV[2] then return 0 end

local line = string.format('%s %.0f %d', cursor, at, #ARGV[3]) .. topics .. '\n'
redis.call('HSET', RECORDS, string.format('%.0f', seq_of(cursor)), line .. ARGV[3])
redis.call('HSET', META, 'bytes', tonumber(meta[3]) - size + #ARGV[3])
return 1
