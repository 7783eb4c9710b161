-- Stores records that end at the floor, and lowers it. Returns 1 if they are stored.
-- ARGV: the cursor before the records, the last one's cursor, then the records.
local after, through = ARGV[1], ARGV[2]
if head == ORIGIN then head, head_seq, floor = through, seq_of(through), through end
if floor ~= through then
  cover_earlier_writes()
  return floor == after and 1 or 0
end

floor, floor_seq = after, seq_of(after)
local first_at, newest_filing = store_records(3, floor_seq + 1)
oldest, last_filing = first_at or oldest, last_filing or newest_filing or false
save()
return 1
