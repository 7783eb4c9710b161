-- Moves some receipts of a space that was deleted to keys without its name. Returns how many.
-- KEYS after the shared four: lists of receipts.
local moved, RECEIPT = 0, string.sub(META, 1, -#'meta' - 1) .. 'receipt:'
for i = 5, #KEYS do
  local ids = redis.call('ZRANGEBYLEX', KEYS[i], '-', '+', 'LIMIT', 0, 500)
  for _, id in ipairs(ids) do
    local reply, expires = redis.call('GET', RECEIPT .. id), redis.call('PEXPIRETIME', RECEIPT .. id)
    if reply then redis.call('SET', MARKER .. ':' .. id, reply, 'PXAT', decimal(expires)) end
    redis.call('UNLINK', RECEIPT .. id)
  end
  call_with('ZREM', KEYS[i], ids)
  moved = moved + #ids
end
return moved
