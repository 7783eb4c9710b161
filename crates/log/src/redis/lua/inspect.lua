-- Returns what is wrong with the keys of a space, or with one blob.
-- KEYS after the shared four: the checkpoint, the list of blobs, and perhaps a blob. ARGV: that blob's id.
local CHECKPOINT, BLOBS, BLOB = KEYS[5], KEYS[6], KEYS[7]
local function exists(key)
  return redis.call('PEXPIRETIME', key) ~= -2
end
if not meta[1] and (exists(CHECKPOINT) or exists(FILED) or exists(BLOBS)) then return damaged(META) end

if marker then return {} end

if BLOB then
  local is_unlisted = redis.call('PEXPIRETIME', BLOB) == -1 and not holds(BLOBS, ARGV[1])
  return { is_unlisted and 'the list of blobs lacks ' .. ARGV[1] or nil }
end

local faults = {}
if redis.call('HLEN', RECORDS) > head_seq - floor_seq then
  faults[#faults + 1] = 'there are records outside the floor and the head'
end
if string.match(redis.call('GET', CHECKPOINT) or ORIGIN, '^%S*') ~= checkpointed then
  faults[#faults + 1] = 'the checkpoint is missing, or is not the one that was last stored'
end
return faults
