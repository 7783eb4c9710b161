//! Copies the write-ahead log (WAL) into the main file, so that it can start again from its first byte.
//!
//! SQLite's automatic checkpoint is off. It starts the WAL again only if no read happens to be open, so under
//! constant reads the WAL would grow without bound. It also hides its errors, such as a failed sync.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::RwLock;
use rusqlite::Connection;

use super::{
    failure::{Failure, Stop},
    schema::PATIENCE,
};

/// About 32 MB. Each space in use has an index page of its own, and with thousands of spaces a shorter WAL
/// would have those copied to the main file at almost every commit.
const MAX_PAGES: i64 = 8000;
/// How long after a checkpoint that failed the next is tried.
const RETRY: Duration = Duration::from_secs(1);

/// Every read holds it shared. A checkpoint takes it to get a moment without readers.
pub type ReadLock = Arc<RwLock<()>>;

pub struct Wal {
    pub stop: Stop,
    reads: ReadLock,
    failed_at: Option<Instant>,
}

/// What `PRAGMA wal_checkpoint` answers.
struct Progress {
    blocked: bool,
    pages: i64,
    copied: i64,
}

impl Wal {
    pub fn new(reads: ReadLock, stop: Stop) -> Self {
        Self { stop, reads, failed_at: None }
    }

    pub fn restart_if_long(&mut self, db: &Connection) {
        match checkpoint(db, "NOOP") {
            Ok(Progress { pages, copied, .. }) if pages >= MAX_PAGES && copied < pages => {
                self.restart(db);
            }
            Ok(_) => {}
            Err(failure) => drop(failure.refuse_or_stop(self.stop)),
        }
    }

    /// Returns whether the next commit starts the WAL again. If not, the WAL still holds all that it did.
    pub fn restart(&mut self, db: &Connection) -> bool {
        if self.failed_at.is_some_and(|at| at.elapsed() < RETRY) {
            return false;
        }
        let done = self
            .without_readers(db, "RESTART")
            .inspect_err(|failure| drop(failure.refuse_or_stop(self.stop)));
        let done = done.unwrap_or(false);
        self.failed_at = (!done).then(Instant::now);
        done
    }

    /// Cuts the WAL to nothing. Returns false if another program goes on reading it.
    pub fn truncate(&self, db: &Connection) -> Result<bool, Failure> {
        Ok(self.without_readers(db, "TRUNCATE")? || !checkpoint(db, "TRUNCATE")?.blocked)
    }

    fn without_readers(&self, db: &Connection, mode: &str) -> Result<bool, Failure> {
        // Reads go on during most of the copying.
        checkpoint(db, "PASSIVE")?;
        let _no_reads = self.reads.write();
        // Any reader that is left is another program's, and the hub's own must not wait for it.
        db.busy_timeout(Duration::ZERO)?;
        let progress = checkpoint(db, mode);
        db.busy_timeout(PATIENCE)?;
        Ok(!progress?.blocked)
    }
}

fn checkpoint(db: &Connection, mode: &str) -> Result<Progress, Failure> {
    let read =
        |row: &rusqlite::Row| Ok(Progress { blocked: row.get(0)?, pages: row.get(1)?, copied: row.get(2)? });
    Ok(db.query_row(&format!("PRAGMA wal_checkpoint({mode})"), [], read)?)
}
