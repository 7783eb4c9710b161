-- Checks the cursors and reads one page. Returns {verdict, floor, records}.
-- ARGV: 'ASC' or 'DESC', the cursor to start beside or '', the newest cursor or '', limit, bytes, topics...
local ascending, beside, through = ARGV[1] == 'ASC', ARGV[2], ARGV[3]
local limit, max_bytes = tonumber(ARGV[4]), tonumber(ARGV[5])

local lost = (beside ~= '' and disowns(beside)) or (through ~= '' and disowns(through))
if lost then return { lost, floor, {} } end

local low, high = seq_of(floor) + 1, seq_of(through ~= '' and through or head)
if beside ~= '' and ascending then
  low = seq_of(beside) + 1
elseif beside ~= '' then
  high = math.min(high, seq_of(beside) - 1)
end

-- The sequence number of the nth match. One more than the limit tells whether the page is the last.
local nth
if #ARGV == 5 then
  nth = function(n)
    if n <= high - low + 1 then return ascending and low + n - 1 or high - n + 1 end
  end
elseif not index_is_whole() then
  return damaged(FILED)
else
  local seqs, seen = {}, {}
  for i = 6, #ARGV do
    local from, to = '[' .. filing(ARGV[i], low), '[' .. filing(ARGV[i], math.max(high, 0))
    local filings = ascending and redis.call('ZRANGEBYLEX', FILED, from, to, 'LIMIT', 0, limit + 1)
      or redis.call('ZREVRANGEBYLEX', FILED, to, from, 'LIMIT', 0, limit + 1)
    for _, filed in ipairs(filings) do
      local seq = tonumber(string.sub(filed, -16))
      if not seen[seq] then seen[seq], seqs[#seqs + 1] = true, seq end
    end
  end
  table.sort(seqs)
  nth = function(n) return seqs[ascending and n or #seqs - n + 1] end
end

local records, bytes = {}, 0
while nth(#records + 1) do
  if #records == limit or bytes >= max_bytes then return { 'more', floor, records } end
  local record = record_at(nth(#records + 1))
  if not record then return damaged('a record of ' .. RECORDS) end
  records[#records + 1], bytes = record, bytes + select(3, describe(record))
end
return { 'last', floor, records }
