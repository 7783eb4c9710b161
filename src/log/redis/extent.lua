-- Returns {floor, head, bytes, the time of the head's record if that is kept}.
local last = record_at(seq_of(head))
return { floor, head, tonumber(meta[3]) or 0, last and (select(2, describe(last))) }
