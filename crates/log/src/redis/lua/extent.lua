-- Returns {floor, head, bytes, the head's record if that is kept, the kept blobs}.
-- KEYS after the shared three: the list of blobs.
return { floor, head, bytes, record_at(head_seq), redis.call('ZRANGEBYLEX', KEYS[4], '-', '+') }
