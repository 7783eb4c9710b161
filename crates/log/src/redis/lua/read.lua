-- Checks the cursors and reads one page.
-- ARGV: 'ASC' or 'DESC', the cursor to start beside or '', the newest cursor or '', limit, bytes, topics...
local ascending, beside, through = ARGV[1] == 'ASC', ARGV[2], ARGV[3]
local limit, max_bytes = tonumber(ARGV[4]), tonumber(ARGV[5])

local refused = (beside ~= '' and refusal(beside)) or (through ~= '' and refusal(through))
if refused then return refused end

local low, high = floor_seq + 1, through ~= '' and seq_of(through) or head_seq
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
  local matches, seen = {}, {}
  for i = 6, #ARGV do
    local from, to = '[' .. filing(ARGV[i], low), '[' .. filing(ARGV[i], math.max(high, 0))
    local filings = ascending and redis.call('ZRANGEBYLEX', FILED, from, to, 'LIMIT', 0, limit + 1)
      or redis.call('ZREVRANGEBYLEX', FILED, to, from, 'LIMIT', 0, limit + 1)
    for _, filed in ipairs(filings) do
      local seq = tonumber(string.match(filed, ' (%d+)$'))
      if not seq then return damaged(FILED) end
      if not seen[seq] then seen[seq], matches[#matches + 1] = true, seq end
    end
  end
  table.sort(matches)
  nth = function(n) return matches[ascending and n or #matches - n + 1] end
end

while nth(#records + 1) do
  if #records == limit or page_bytes >= max_bytes then return answer('more') end
  take(nth(#records + 1))
end
return answer('last')
