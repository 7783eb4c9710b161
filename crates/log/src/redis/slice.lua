-- Reads back from a cursor. Returns {why it is lost or '', the cursor before the records, them newest first}.
-- ARGV: the newest cursor, limit, bytes.
local lost = disowns(ARGV[1])
if lost then return { lost, floor, {} } end

local records, bytes = {}, 0
for seq = seq_of(ARGV[1]), seq_of(floor) + 1, -1 do
  local record = record_at(seq)
  if not record then return damaged('a record of ' .. RECORDS) end
  local cursor, _, size = describe(record)
  if #records == tonumber(ARGV[2]) or bytes >= tonumber(ARGV[3]) then return { '', cursor, records } end
  records[#records + 1], bytes = record, bytes + size
end
return { '', floor, records }
