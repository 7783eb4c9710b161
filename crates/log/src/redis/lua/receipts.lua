-- Reads receipts for a writer that will wait until they are safe.
-- KEYS after the shared three: one per receipt.
local replies = {}
for i = 4, #KEYS do replies[#replies + 1] = redis.call('GET', KEYS[i]) end
cover_earlier_writes()
return replies
