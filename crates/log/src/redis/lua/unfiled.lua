-- Returns the sequence number of the first of some kept records that the index lacks an entry for.
-- ARGV, for each entry: a topic and a sequence number.
for i = 1, #ARGV, 2 do
  local seq = tonumber(ARGV[i + 1])
  if seq > floor_seq and not holds(FILED, filing(ARGV[i], seq)) then return seq end
end
return false
