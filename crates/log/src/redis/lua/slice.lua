-- Reads back from a cursor, newest first. If there is more, the last record is only there for its cursor.
-- ARGV: the newest cursor, limit, bytes.
local refused = refusal(ARGV[1])
if refused then return refused end

for seq = seq_of(ARGV[1]), floor_seq + 1, -1 do
  local is_full = #records == tonumber(ARGV[2]) or page_bytes >= tonumber(ARGV[3])
  take(seq)
  if is_full then return answer('more') end
end
return answer('last')
