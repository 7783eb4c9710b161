//! The file's format: opening it, and the row that describes a space.

use std::{path::Path, time::Duration};

use rusqlite::{Connection, OptionalExtension, Result, Row, config::DbConfig};
use tidewire_protocol::Cursor;

use crate::Lost;

const FORMAT: u32 = 2;
const APPLICATION_ID: i32 = i32::from_be_bytes(*b"Tide");
/// How long a scrub waits for readers to leave the WAL, and a write for another program's lock.
pub const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Debug, thiserror::Error)]
pub enum Unusable {
    #[error("it is not a Tidewire store")]
    Foreign,
    #[error("it has format {0}, and this version reads format {FORMAT}; upgrade Tidewire")]
    Newer(u32),
    #[error(
        "it has format {0}, which is from before the first release and cannot be read; move it away, or choose \
         another --data"
    )]
    Unreleased(u32),
    #[error("SQLite cannot keep a write-ahead log there; put the data directory on a local disk")]
    NoWal,
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
}

pub fn open_writer(path: &Path) -> Result<Connection, Unusable> {
    let mut db = connect(path)?;
    let empty: bool = db.query_row("SELECT count(*) = 0 FROM sqlite_schema", [], |row| row.get(0))?;
    let format = db.pragma_query_value(None, "user_version", |row| row.get(0))?;
    if !empty && db.pragma_query_value(None, "application_id", |row| row.get::<_, i32>(0))? != APPLICATION_ID
    {
        return Err(Unusable::Foreign);
    }
    if format > FORMAT {
        return Err(Unusable::Newer(format));
    }
    if !empty && format < FORMAT {
        return Err(Unusable::Unreleased(format));
    }
    use_wal(&db)?;
    // Each space in use has an index page of its own. The cache is sized for thousands of them, so that such a
    // page is not read again at every commit. Checkpoints are left to `wal.rs`.
    // `fullfsync` is what makes macOS flush the drive's cache; elsewhere it does nothing.
    db.execute_batch(
        "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
         PRAGMA journal_size_limit = 67108864; PRAGMA wal_autocheckpoint = 0; PRAGMA cache_size = -16000;",
    )?;
    if empty {
        let creation = db.transaction()?;
        creation.execute_batch(include_str!("schema.sql"))?;
        creation.pragma_update(None, "application_id", APPLICATION_ID)?;
        creation.pragma_update(None, "user_version", FORMAT)?;
        creation.commit()?;
    }
    db.set_prepared_statement_cache_capacity(32);
    Ok(db)
}

/// Where SQLite cannot, it reports no error and keeps the mode that it had.
fn use_wal(db: &Connection) -> Result<(), Unusable> {
    let mode: String = db.pragma_update_and_check(None, "journal_mode", "WAL", |row| row.get(0))?;
    if mode == "wal" { Ok(()) } else { Err(Unusable::NoWal) }
}

pub fn open_reader(path: &Path) -> Result<Connection> {
    let db = connect(path)?;
    db.pragma_update(None, "query_only", true)?;
    Ok(db)
}

fn connect(path: &Path) -> Result<Connection> {
    // A name that begins with `file:` would be read as a URI, and lead out of the locked directory.
    let db = Connection::open(Path::new(".").join(path))?;
    db.busy_timeout(PATIENCE)?;
    // Otherwise a statement that binds a range or a limit is parsed and planned again each time it runs.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    Ok(db)
}

pub struct SpaceRow {
    pub id: i64,
    pub head: Cursor,
    pub floor: Cursor,
    pub bytes: i64,
    pub oldest_at: Option<i64>,
}

impl SpaceRow {
    /// The row of a space that nothing was written to. No record has its id.
    pub const UNWRITTEN: Self =
        Self { id: 0, head: Cursor::ORIGIN, floor: Cursor::ORIGIN, bytes: 0, oldest_at: None };

    pub fn find(db: &Connection, name: &str) -> Result<Self> {
        let sql = "SELECT id, head_seq, head_mark, floor_seq, floor_mark, bytes, oldest_at FROM spaces WHERE name = ?";
        let found = db.prepare_cached(sql)?.query_row([name], |row| {
            Ok(Self {
                id: row.get(0)?,
                head: cursor_at(row, 1)?,
                floor: cursor_at(row, 3)?,
                bytes: row.get(5)?,
                oldest_at: row.get(6)?,
            })
        });
        Ok(found.optional()?.unwrap_or(Self::UNWRITTEN))
    }

    /// Why `cursor` is no position in this log, if it is not.
    pub fn disowns(&self, db: &Connection, cursor: Cursor) -> Result<Option<Lost>> {
        if cursor == self.head || cursor == self.floor {
            return Ok(None);
        }
        if cursor.seq() < self.floor.seq() {
            return Ok(Some(Lost::Expired));
        }
        let (seq, mark) = columns(cursor);
        let mut stored =
            db.prepare_cached("SELECT 1 FROM records WHERE space = ? AND seq = ? AND mark = ?")?;
        Ok((!stored.exists([self.id, seq, mark])?).then_some(Lost::Rewritten))
    }
}

/// The cursor in columns `first` and `first + 1`.
pub fn cursor_at(row: &Row, first: usize) -> Result<Cursor> {
    Ok(Cursor::new(row.get::<_, i64>(first)?.cast_unsigned(), row.get::<_, i64>(first + 1)?.cast_unsigned()))
}

pub fn columns(cursor: Cursor) -> (i64, i64) {
    (cursor.seq().cast_signed(), cursor.check().cast_signed())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_writer_syncs_a_write_ahead_log_at_every_commit() {
        let directory = tempfile::tempdir().unwrap();
        let db = open_writer(&directory.path().join("store")).unwrap();
        let sql = "SELECT * FROM pragma_journal_mode, pragma_synchronous";
        let (mode, level): (String, u8) = db.query_row(sql, [], |row| row.try_into()).unwrap();
        assert_eq!((mode.as_str(), level), ("wal", 2), "2 is FULL");
    }

    #[test]
    fn a_database_that_cannot_have_a_write_ahead_log_is_refused() {
        assert!(matches!(use_wal(&Connection::open_in_memory().unwrap()), Err(Unusable::NoWal)));
    }

    #[test]
    fn a_path_is_never_read_as_a_uri() {
        assert!(connect(Path::new("file:absent?mode=memory&/store")).is_err());
    }
}
