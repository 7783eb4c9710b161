-- Returns {the checkpoint, whether the space cannot do without one}. A log that was never trimmed can be replayed.
-- KEYS after the shared four: the checkpoint.
return { marker or redis.call('GET', KEYS[5]), checkpoint_seq > 0 and floor_seq > 0 }
