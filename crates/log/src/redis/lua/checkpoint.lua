-- Returns {the checkpoint, whether the space cannot do without one}. A log that was never trimmed can be replayed.
-- KEYS after the shared three: the checkpoint.
return { redis.call('GET', KEYS[4]), checkpoint_seq > 0 and floor_seq > 0 }
