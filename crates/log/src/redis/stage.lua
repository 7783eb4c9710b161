-- Adds a chunk to a blob that expires unless a batch keeps it.
-- KEYS after the shared three: the blob. ARGV: the chunk's place, its bytes, the blob's life in milliseconds.
-- A try that timed out can land after its blob was kept, and must not give that an expiry again.
local kept = redis.call('PEXPIRETIME', KEYS[4]) == -1
redis.call('HSET', KEYS[4], ARGV[1], ARGV[2])
if not kept then redis.call('PEXPIRE', KEYS[4], ARGV[3]) end
