//! Sorts the errors of a write by what the hub does next: refuse the write, or stop.

use std::io::{self, ErrorKind};

use rusqlite::{ErrorCode, ffi};

use crate::LogError;

/// Ends the process. It is called when the store can no longer be trusted, before anyone is told anything: the
/// write may be in the WAL, from which a restart recovers.
pub type Stop = fn() -> !;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// The disk is full, or a quota or a limit on file size is reached. Nothing was stored.
    #[error("{0}")]
    NoRoom(String),
    /// Nothing was stored.
    #[error("another program has locked the store")]
    Locked,
    /// The kernel may have dropped the pages that it could not write.
    #[error("a sync failed: {0}")]
    Sync(io::Error),
    #[error(transparent)]
    Other(rusqlite::Error),
}

/// Convert on the thread that made the call, and straight after it. SQLite has one code for every failed
/// `write` but that of a full disk, and only `errno` tells a quota from a broken drive.
impl From<rusqlite::Error> for Failure {
    fn from(error: rusqlite::Error) -> Self {
        let cause = io::Error::last_os_error();
        let is_limit = matches!(cause.kind(), ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge);
        match error.sqlite_error().map(|error| (error.code, error.extended_code.get())) {
            // The WAL's index is a file too, and failing to grow it has a code of its own.
            Some((ErrorCode::DiskFull, _) | (_, ffi::SQLITE_IOERR_SHMSIZE)) => {
                Self::NoRoom(error.to_string())
            }
            Some((_, ffi::SQLITE_IOERR_WRITE)) if is_limit => Self::NoRoom(cause.to_string()),
            Some((_, ffi::SQLITE_IOERR_FSYNC)) => Self::Sync(cause),
            Some((ErrorCode::DatabaseBusy, _)) => Self::Locked,
            _ => Self::Other(error),
        }
    }
}

impl Failure {
    /// What the caller is told, if the store can still be trusted.
    pub fn refuse_or_stop(&self, stop: Stop) -> LogError {
        match self {
            Self::NoRoom(_) => LogError::Full,
            Self::Locked => super::unavailable(self),
            Self::Sync(_) | Self::Other(_) => {
                tracing::error!(error = %self, "the store failed, so the hub stops");
                stop()
            }
        }
    }
}
