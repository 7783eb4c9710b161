-- What the scripts that return records share.
local seqs, records, page_bytes = {}, {}, 0

local function take(seq, record)
  record = record or record_at(seq)
  seqs[#seqs + 1], records[#records + 1] = decimal(seq), record
  page_bytes = page_bytes + (select(3, describe(record)) or #record)
end

-- Each record goes with the sequence number that it was found under, so that the node can check it.
local function answer(verdict)
  return { verdict, floor, head, table.concat(seqs, ' '), records }
end

-- The answer for a cursor that is no position in this log, or else nil.
local function refusal(cursor)
  local why, record = disowns(cursor)
  if record then take(seq_of(cursor), record) end
  return why and answer(why)
end

