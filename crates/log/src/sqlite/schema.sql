-- Format 2. A cursor is the pair (seq, mark); times are Unix milliseconds.

-- The head and the floor outlive the records that they name.
CREATE TABLE spaces (
    id         INTEGER PRIMARY KEY,
    name       TEXT NOT NULL UNIQUE,
    head_seq   INTEGER NOT NULL DEFAULT 0,
    head_mark  INTEGER NOT NULL DEFAULT 0,
    floor_seq  INTEGER NOT NULL DEFAULT 0,
    floor_mark INTEGER NOT NULL DEFAULT 0,
    bytes      INTEGER NOT NULL DEFAULT 0, -- of the bodies kept
    oldest_at  INTEGER                     -- of the oldest record kept
) STRICT;

-- A rowid table, so that the bodies of all spaces go to one tail page and no lookup compares them.
CREATE TABLE records (
    space  INTEGER NOT NULL,
    seq    INTEGER NOT NULL,
    mark   INTEGER NOT NULL,
    at     INTEGER NOT NULL,
    topics TEXT, -- a JSON array, to find this record's rows in `filed` when it is trimmed
    body   BLOB NOT NULL,
    UNIQUE (space, seq)
) STRICT;

CREATE TABLE filed (
    space INTEGER NOT NULL,
    topic TEXT NOT NULL,
    seq   INTEGER NOT NULL,
    PRIMARY KEY (space, topic, seq)
) STRICT, WITHOUT ROWID;

CREATE TABLE checkpoints (
    space INTEGER PRIMARY KEY,
    seq   INTEGER NOT NULL,
    mark  INTEGER NOT NULL,
    state BLOB NOT NULL
) STRICT;

CREATE TABLE receipts (
    space   INTEGER NOT NULL,
    id      BLOB NOT NULL,
    expires INTEGER NOT NULL,
    reply   BLOB NOT NULL,
    UNIQUE (space, id)
) STRICT;
CREATE INDEX receipts_by_expiry ON receipts (expires);

CREATE TABLE settings (
    name  TEXT PRIMARY KEY,
    value BLOB NOT NULL
) STRICT;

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
