-- Adds a chunk to a blob that expires unless a batch keeps it.
-- KEYS after the shared four: the blob. ARGV: the blob's life in milliseconds, then its new fields and their values.
-- A try that timed out can land after its blob was kept, and must not give that an expiry again.
local kept = redis.call('PEXPIRETIME', KEYS[5]) == -1
redis.call('HSET', KEYS[5], unpack(ARGV, 2))
if not kept then redis.call('PEXPIRE', KEYS[5], ARGV[1]) end
