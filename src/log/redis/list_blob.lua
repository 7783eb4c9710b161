-- Lists a blob if it is kept, which is to say that it has no expiry.
-- KEYS after the shared three: the list of blobs, and the blob.
if redis.call('PEXPIRETIME', KEYS[5]) == -1 then redis.call('ZADD', KEYS[4], 0, blob_id(KEYS[5])) end
