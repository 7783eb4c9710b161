-- Returns {floor, head, bytes, uncounted records, whether it is deleted, the head's record if that is kept, the kept blobs}.
-- KEYS after the shared four: the list of blobs.
local blobs = redis.call('ZRANGEBYLEX', KEYS[5], '-', '+')
return { floor, head, bytes, tonumber(meta[9]) or 0, marker and 1 or 0, record_at(head_seq), blobs }
