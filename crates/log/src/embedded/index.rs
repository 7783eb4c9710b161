//! The index: an ordered map in SQLite, whose every row has a checksum. [`key`](super::key) says what is in it.
//!
//! A row whose key is damaged would simply not be found. But a search for it ends beside it, so the rows on both
//! sides of whatever was asked for are checked too.

use std::{ops::ControlFlow, path::Path, time::Duration};

use rusqlite::{Connection, config::DbConfig};
use serde::{Serialize, de::DeserializeOwned};

use super::{
    failure::{Failure, Result},
    key::{Key, Table},
};

/// How long a statement waits for another program's lock.
const PATIENCE: Duration = Duration::from_secs(1);

/// The same statement for whichever table a key is in.
macro_rules! sql {
    ($key:expr, $before:literal, $after:literal) => {
        match $key.table {
            Table::Spaces => concat!($before, " spaces ", $after),
            Table::Settings => concat!($before, " settings ", $after),
            Table::Entries => concat!($before, " entries ", $after),
        }
    };
}

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Ascending,
    Descending,
}

/// A row that has passed its checksum.
pub struct Row<'a> {
    /// What follows the prefix that was scanned.
    pub key: &'a [u8],
    pub value: &'a [u8],
}

pub fn decode<T: DeserializeOwned>(value: &[u8]) -> Result<T> {
    postcard::from_bytes(value).map_err(|_| Failure::Damaged)
}

/// One connection to the index.
pub struct Index {
    pub db: Connection,
    /// Scans pass over damaged rows, so that a salvage can reach the others.
    pub skips_damage: bool,
}

impl Index {
    pub fn connect(path: &Path) -> rusqlite::Result<Self> {
        // A name that begins with `file:` would be read as a URI, and lead out of the locked directory.
        let db = Connection::open(Path::new(".").join(path))?;
        db.busy_timeout(PATIENCE)?;
        // Otherwise a statement that binds a range is parsed and planned again each time it runs.
        db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
        // `fullfsync` is what makes macOS flush the drive's cache; elsewhere it does nothing. SQLite's automatic
        // checkpoint hides its errors, such as a failed sync. `secure_delete` overwrites the names of deleted spaces.
        db.execute_batch(
            "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA wal_autocheckpoint = 0;
             PRAGMA cell_size_check = ON; PRAGMA secure_delete = ON",
        )?;
        db.set_prepared_statement_cache_capacity(32);
        Ok(Self { db, skips_damage: false })
    }

    /// Makes the tables of a new index.
    pub fn create_tables(&self) -> Result<()> {
        for key in [Table::Spaces, Table::Settings, Table::Entries].map(Key::all_of) {
            // With a rowid, the rows that are still growing lie together, and share the pages that each write dirties.
            self.run(sql!(key, "CREATE TABLE", "(key BLOB NOT NULL UNIQUE, value BLOB NOT NULL) STRICT"))?;
        }
        Ok(())
    }

    /// Runs reads on one state of the index.
    pub fn reading<T>(&self, reads: impl FnOnce() -> T) -> Result<T> {
        self.run("BEGIN")?;
        let found = reads();
        self.end_transaction().map(|()| found)
    }

    /// Stores all of `writes` durably, or none.
    pub fn writing<T>(&self, writes: impl FnOnce() -> Result<T>) -> Result<T> {
        self.run("BEGIN IMMEDIATE")?;
        let written = writes().and_then(|value| self.run("COMMIT").map(|()| value));
        self.end_transaction().and(written)
    }

    fn end_transaction(&self) -> Result<()> {
        if self.db.is_autocommit() { Ok(()) } else { self.run("ROLLBACK") }
    }

    /// Copies the write-ahead log into the main file and empties it. Returns false if a reader was in the way.
    pub fn empty_wal(&self) -> Result<bool> {
        self.db.release_memory()?;
        Ok(!self.db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get::<_, bool>(0))?)
    }

    fn run(&self, sql: &str) -> Result<()> {
        self.db.prepare_cached(sql)?.execute([])?;
        Ok(())
    }

    /// The value under a key that need not have one.
    pub fn get<T: DeserializeOwned>(&self, key: &Key) -> Result<Option<T>> {
        let found = self.find(key)?;
        if found.is_none() {
            self.scan(key, key, Direction::Ascending, |_| Ok(ControlFlow::Break(())))?;
        }
        Ok(found)
    }

    /// The value under a key that must have one.
    pub fn require<T: DeserializeOwned>(&self, key: &Key) -> Result<T> {
        self.find(key)?.ok_or(Failure::Damaged)
    }

    /// The value that is about to be replaced. One that is damaged must not stand in the way.
    pub fn previous<T: DeserializeOwned>(&self, key: &Key) -> Result<Option<T>> {
        match self.find(key) {
            Err(Failure::Damaged) => Ok(None),
            found => found,
        }
    }

    fn find<T: DeserializeOwned>(&self, key: &Key) -> Result<Option<T>> {
        let mut select = self.db.prepare_cached(sql!(key, "SELECT key, value FROM", "WHERE key = ?"))?;
        let mut rows = select.query([&key.bytes[..]])?;
        rows.next()?.map(|row| decode(verified(row)?.value)).transpose()
    }

    /// Visits the rows whose keys begin with `prefix`. It goes up from `start`, or down from just below it.
    pub fn scan(
        &self,
        prefix: &Key,
        start: &Key,
        direction: Direction,
        mut visit: impl FnMut(Row) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let up = sql!(prefix, "SELECT key, value FROM", "WHERE key >= ? ORDER BY key");
        let down = sql!(prefix, "SELECT key, value FROM", "WHERE key < ? ORDER BY key DESC");
        let (onward, backward) = if direction == Direction::Ascending { (up, down) } else { (down, up) };
        if !self.skips_damage {
            self.db.prepare_cached(backward)?.query([&start.bytes[..]])?.next()?.map(verified).transpose()?;
        }

        let mut select = self.db.prepare_cached(onward)?;
        let mut rows = select.query([&start.bytes[..]])?;
        while let Some(row) = rows.next()? {
            let Row { key, value } = match verified(row) {
                Err(_) if self.skips_damage => continue,
                verified => verified?,
            };
            match key.strip_prefix(&prefix.bytes[..]) {
                Some(key) if visit(Row { key, value })?.is_continue() => {}
                _ => break,
            }
        }
        Ok(())
    }

    /// Visits every row whose key begins with `prefix`, in order.
    pub fn for_each(&self, prefix: &Key, mut visit: impl FnMut(Row) -> Result<()>) -> Result<()> {
        self.scan(prefix, prefix, Direction::Ascending, |row| visit(row).map(ControlFlow::Continue))
    }

    pub fn put(&self, key: &Key, value: &(impl Serialize + ?Sized)) -> Result<()> {
        let mut value = postcard::to_extend(value, Vec::with_capacity(128)).expect("a Vec takes any write");
        value.extend(checksum(&key.bytes, &value).to_le_bytes());
        let upsert =
            sql!(key, "INSERT INTO", "VALUES (?, ?) ON CONFLICT DO UPDATE SET value = excluded.value");
        self.db.prepare_cached(upsert)?.execute([&key.bytes[..], &value])?;
        Ok(())
    }

    pub fn delete(&self, key: &Key) -> Result<()> {
        self.db.prepare_cached(sql!(key, "DELETE FROM", "WHERE key = ?"))?.execute([&key.bytes[..]])?;
        Ok(())
    }

    /// What SQLite finds wrong with its own structures, and how many rows fail their checksums.
    pub fn inspect(&self) -> Result<Vec<String>> {
        let mut check = self.db.prepare("PRAGMA integrity_check(10)")?;
        let mut problems =
            Vec::from_iter(check.query_map([], |row| row.get::<_, String>(0))?.map_while(Result::ok));
        problems.retain(|problem| problem != "ok");
        let mut damaged = 0;
        for key in [Table::Spaces, Table::Settings, Table::Entries].map(Key::all_of) {
            let mut select = self.db.prepare(sql!(key, "SELECT key, value FROM", ""))?;
            let mut rows = select.query([])?;
            while let Some(row) = rows.next()? {
                damaged += u64::from(verified(row).is_err());
            }
        }
        problems.extend((damaged > 0).then(|| format!("{damaged} of its rows fail their checksums")));
        Ok(problems)
    }
}

fn checksum(key: &[u8], value: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new_with_initial(key.len() as u32);
    hasher.update(key);
    hasher.update(value);
    hasher.finalize()
}

fn verified<'a>(row: &'a rusqlite::Row) -> Result<Row<'a>> {
    let blob = |column| row.get_ref(column).ok()?.as_blob().ok();
    let sound = || {
        let (key, (value, stored)) = (blob(0)?, blob(1)?.split_last_chunk()?);
        (checksum(key, value) == u32::from_le_bytes(*stored)).then_some(Row { key, value })
    };
    sound().ok_or(Failure::Damaged)
}
