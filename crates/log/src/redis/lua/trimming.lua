-- Drops the oldest records while a limit is passed, up to the sequence number `last`. A damaged record goes like any
-- other, though the entries that it has in the index stay.
local function trim(last, keep_events, keep_bytes, cutoff, now)
  local function is_over()
    return floor_seq < last
      and (head_seq - floor_seq - uncounted > keep_events or bytes > keep_bytes or (oldest and oldest < cutoff))
  end
  if not is_over() then return end

  local dropped, unfiled, record = {}, {}, record_at(floor_seq + 1)
  repeat
    floor_seq = floor_seq + 1
    local field, cursor, _, size, topics = decimal(floor_seq), describe(record)
    if not cursor then
      size = #record - (string.find(record, '\n', 1, true) or #record)
      topics = holds(FILED, filing(UNCOUNTED, floor_seq)) and UNCOUNTED or ''
    end
    if floor_seq == checkpoint_seq then
      floor = checkpointed
    else
      floor = cursor and string.sub(cursor, 1, -14) == field and cursor or field .. NO_CHECK
    end
    bytes, dropped[#dropped + 1] = math.max(bytes - size, 0), field
    local is_uncounted = false
    for topic in string.gmatch(topics, '%S+') do
      unfiled[#unfiled + 1] = filing(topic, floor_seq)
      is_uncounted = is_uncounted or topic == UNCOUNTED
    end
    if is_uncounted then uncounted = math.max(uncounted - 1, 0) end

    -- A record whose time cannot be read is as old as the one before it. None is newer than the one after it.
    record = record_at(floor_seq + 1)
    oldest = select(2, describe(record)) or oldest
    if oldest and oldest > now then
      oldest = math.min(oldest, select(2, describe(record_at(floor_seq + 2))) or oldest)
    end
  until not is_over()
  if floor_seq == head_seq then bytes, uncounted, oldest = 0, 0, nil end
  call_with('HDEL', RECORDS, dropped)
  call_with('ZREM', FILED, unfiled)
end

