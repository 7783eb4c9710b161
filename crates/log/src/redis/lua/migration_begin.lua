-- Returns the head's sequence number if a space may lack checksums, and notes which node is adding them.
-- ARGV: the node.
if checksums == 'all' then return false end
checksums = ARGV[1]
save()
return head_seq
