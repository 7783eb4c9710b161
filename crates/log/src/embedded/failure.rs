//! Sorts the errors of the disk and the index by what the hub does next: refuse the operation, or stop.

use std::{
    io::{self, ErrorKind},
    time::{Duration, Instant},
};

use rusqlite::{ErrorCode, ffi};

use crate::LogError;

/// Ends the process. It is called when the store can no longer be trusted, before anyone is told anything: the
/// write may be in the journal, from which a restart recovers.
pub type Stop = fn() -> !;

pub type Result<T, E = Failure> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// The disk is full, or a quota or a limit on file size is reached.
    #[error("{0}")]
    NoRoom(String),
    #[error("another program has locked the index")]
    Locked,
    #[error("a file cannot be opened: {0}")]
    Open(io::Error),
    /// A checksum failed, or something that must be there is not.
    #[error("its index or its journal is damaged")]
    Damaged,
    /// The kernel may have dropped the pages that it could not write.
    #[error("a sync failed: {0}")]
    Sync(io::Error),
    #[error(transparent)]
    Io(io::Error),
    #[error(transparent)]
    Index(rusqlite::Error),
}

fn is_lack_of_room(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge)
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        if is_lack_of_room(&error) { Self::NoRoom(error.to_string()) } else { Self::Io(error) }
    }
}

/// Convert on the thread that made the call, and straight after it. SQLite has one code for every failed
/// `write` but that of a full disk, and only `errno` tells a quota from a broken drive.
impl From<rusqlite::Error> for Failure {
    fn from(error: rusqlite::Error) -> Self {
        let cause = io::Error::last_os_error();
        match error.sqlite_error().map(|error| (error.code, error.extended_code.get())) {
            // The WAL's index is a file too, and failing to grow it has a code of its own.
            Some((ErrorCode::DiskFull, _) | (_, ffi::SQLITE_IOERR_SHMSIZE)) => {
                Self::NoRoom(error.to_string())
            }
            Some((_, ffi::SQLITE_IOERR_WRITE)) if is_lack_of_room(&cause) => Self::NoRoom(cause.to_string()),
            Some((_, ffi::SQLITE_IOERR_FSYNC)) => Self::Sync(cause),
            Some((ErrorCode::DatabaseBusy, _)) => Self::Locked,
            Some((ErrorCode::DatabaseCorrupt | ErrorCode::ConstraintViolation, _)) => Self::Damaged,
            _ => Self::Index(error),
        }
    }
}

impl Failure {
    /// The error of opening or making a file, which changes nothing and may only mean a lack of descriptors.
    pub fn opening(error: io::Error) -> Self {
        if is_lack_of_room(&error) { error.into() } else { Self::Open(error) }
    }

    /// What a reader is told. `damage` names what it was after.
    pub fn for_reader(self, damage: impl FnOnce() -> LogError) -> LogError {
        match self {
            Self::Damaged => damage(),
            other => LogError::Unavailable(other.to_string()),
        }
    }
}

/// Deals with the failed writes of one thread.
pub struct WriteFailures {
    stop: Stop,
    /// What they mean for the hub, for its log.
    consequence: &'static str,
    warned_at: Option<Instant>,
}

impl WriteFailures {
    /// The hub's log may well be on the disk that is full.
    const WARNING_INTERVAL: Duration = Duration::from_secs(60);

    pub fn new(stop: Stop, consequence: &'static str) -> Self {
        Self { stop, consequence, warned_at: None }
    }

    /// What the caller is told, if the store can still be trusted.
    pub fn refuse_or_stop(&mut self, failure: Failure) -> LogError {
        let refusal = match failure {
            Failure::NoRoom(_) => LogError::Full,
            Failure::Locked | Failure::Open(_) => LogError::Unavailable(failure.to_string()),
            Failure::Damaged => {
                LogError::Damaged("a row of its index fails its checksum; run `tidewire check`".into())
            }
            Failure::Sync(_) | Failure::Io(_) | Failure::Index(_) => {
                tracing::error!(error = %failure, "the store failed, so the hub stops");
                (self.stop)()
            }
        };
        if self.warned_at.is_none_or(|at| at.elapsed() >= Self::WARNING_INTERVAL) {
            self.warned_at = Some(Instant::now());
            tracing::warn!(error = %failure, "{}", self.consequence);
        }
        refusal
    }
}
