-- Format 2 adds file bodies.

CREATE TABLE blobs (
    id      INTEGER PRIMARY KEY,
    space   TEXT NOT NULL, -- its name, since a blob may be staged before its space's first record
    name    TEXT NOT NULL,
    expires INTEGER,       -- set while it is only staged
    UNIQUE (space, name)
) STRICT;
CREATE INDEX blobs_by_expiry ON blobs (expires) WHERE expires IS NOT NULL;

CREATE TABLE chunks (
    blob  INTEGER NOT NULL,
    place INTEGER NOT NULL,
    bytes BLOB NOT NULL,
    UNIQUE (blob, place)
) STRICT;

CREATE TRIGGER chunks_go_with_their_blob AFTER DELETE ON blobs BEGIN
    DELETE FROM chunks WHERE blob = old.id;
END;
