-- Reads receipts for a writer that will wait until they are safe.
-- KEYS after the shared four: one per receipt.
local replies = {}
for i = 5, #KEYS do replies[#replies + 1] = reply_at(KEYS[i]) end
cover_earlier_writes()
return replies
