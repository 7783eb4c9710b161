-- Adds a chunk to a blob that expires unless a batch keeps it. Returns the replicas online.
-- KEYS after the shared three: the blob. ARGV: the chunk's place, its bytes, the blob's life in milliseconds.
redis.call('HSET', KEYS[4], ARGV[1], ARGV[2])
redis.call('PEXPIRE', KEYS[4], ARGV[3])
return replicas_online()
