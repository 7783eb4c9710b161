-- Replaces the checkpoint if it is still what the node read. Then notes that the space has all its checksums, unless
-- a node that writes none has written meanwhile.
-- KEYS after the shared four: the checkpoint. ARGV: the node, then perhaps the old checkpoint and the new one.
if ARGV[2] and redis.call('GET', KEYS[5]) == ARGV[2] then redis.call('SET', KEYS[5], ARGV[3]) end
if checksums == ARGV[1] then
  checksums = 'all'
  save()
end
