-- Reads what is kept of a range of sequence numbers, oldest first.
-- ARGV: the first, the last, limit, bytes.
for seq = math.max(tonumber(ARGV[1]), floor_seq + 1), math.min(tonumber(ARGV[2]), head_seq) do
  if #records == tonumber(ARGV[3]) or page_bytes >= tonumber(ARGV[4]) then return answer('more') end
  take(seq)
end
return answer('last')
