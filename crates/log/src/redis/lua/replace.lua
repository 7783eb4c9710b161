-- Replaces each record that is still what the writer read. Returns how many were.
-- ARGV, for each: its sequence number, the old record, the new record.
local replaced = 0
for i = 1, #ARGV, 3 do
  local old, new = ARGV[i + 1], ARGV[i + 2]
  if redis.call('HGET', RECORDS, ARGV[i]) == old then
    local old_size, new_size = select(3, describe(old)), select(3, describe(new))
    bytes, replaced = bytes - (old_size or new_size) + new_size, replaced + 1
    redis.call('HSET', RECORDS, ARGV[i], new)
  end
end
if replaced > 0 then save() end
return replaced
