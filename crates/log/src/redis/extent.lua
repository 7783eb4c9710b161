-- Returns {floor, head, bytes, the time of the head's record if that is kept, the kept blobs}.
-- KEYS after the shared three: the list of blobs.
local last = record_at(seq_of(head))
local last_at = last and select(2, describe(last))
return { floor, head, tonumber(meta[3]) or 0, last_at, redis.call('ZRANGEBYLEX', KEYS[4], '-', '+') }
