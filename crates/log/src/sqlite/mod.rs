//! The embedded store: one SQLite file in a directory that one process holds.
//!
//! One thread makes every write, so that all spaces share each fsync. Reads run beside it on a small
//! pool of connections.

mod blobs;
mod bulk;
mod failure;
mod read;
mod schema;
mod unfinished;
mod wal;
mod write;
mod writer;

use std::{
    fs::{DirBuilder, File, TryLockError},
    io,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::Mutex;
use rusqlite::Connection;
use tidewire_protocol::{Cursor, Timestamp};
use tokio::sync::Semaphore;

pub use self::failure::Stop;
use self::{
    wal::{ReadLock, Wal},
    writer::Writer,
};
use super::{
    Appended, Batch, BlobId, Bulk, Checkpoint, ChunkId, Log, LogError, Query, Read, ReceiptId, Record,
    Result, SpaceId,
};

const FILE: &str = "tidewire.db";
/// More than readers of the past and a backup can take, so that loading and receipts always find one.
const READERS: usize = 4;

/// The embedded store: one SQLite database in a directory that one process holds at a time.
pub struct Sqlite {
    // Dropped in this order: the last connection to close folds the WAL into the main file.
    readers: Arc<Mutex<Vec<Connection>>>,
    free_readers: Arc<Semaphore>,
    read_lock: ReadLock,
    writer: Writer,
    _lock: File,
}

/// Why the embedded store cannot be opened.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    /// Another process holds the directory.
    #[error("the data directory {0} is locked by another hub; stop that one, or choose another with --data")]
    Locked(PathBuf),
    /// The directory cannot be made, read or written.
    #[error("cannot use {0} as the data directory: {1}")]
    Directory(PathBuf, io::Error),
    /// The database is damaged, or of another format.
    #[error("cannot open the store {0}: {1}")]
    Store(PathBuf, schema::Unusable),
    /// A restore began here, and did not end.
    #[error("a restore into {0} did not finish; run it again")]
    Unfinished(PathBuf),
}

impl Sqlite {
    /// Opens the store in `directory`, or makes one. `stop` is called if the store can no longer vouch for its writes.
    pub fn open(directory: &Path, stop: Stop) -> Result<Self, OpenError> {
        let lock = lock(directory)?;
        if directory.join(unfinished::MARK).exists() {
            return Err(OpenError::Unfinished(directory.into()));
        }
        Self::open_locked(directory, lock, stop)
    }

    /// Whether `directory` has a store.
    pub fn is_in(directory: &Path) -> bool {
        directory.join(FILE).exists()
    }

    fn open_locked(directory: &Path, lock: File, stop: Stop) -> Result<Self, OpenError> {
        let path = directory.join(FILE);
        let connect = || -> Result<_, schema::Unusable> {
            let writer = schema::open_writer(&path)?;
            let readers = (0..READERS).map(|_| schema::open_reader(&path)).collect::<Result<_, _>>()?;
            Ok((writer, readers))
        };
        let (writer, readers) = connect().map_err(|why| OpenError::Store(path, why))?;
        let read_lock = ReadLock::default();
        Ok(Self {
            readers: Arc::new(Mutex::new(readers)),
            free_readers: Arc::new(Semaphore::new(READERS)),
            writer: Writer::start(writer, Wal::new(read_lock.clone(), stop)),
            read_lock,
            _lock: lock,
        })
    }

    /// Runs `query` in one read transaction, off the async threads.
    async fn query<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let permit = self.free_readers.clone().acquire_owned().await.expect("never closed");
        let (readers, read_lock) = (self.readers.clone(), self.read_lock.clone());
        let job = tokio::task::spawn_blocking(move || {
            let mut connection = readers.lock().pop().expect("one connection per permit");
            let reading = read_lock.read();
            let found = connection.transaction().and_then(|transaction| query(&transaction));
            drop(reading);
            readers.lock().push(connection);
            drop(permit);
            found
        });
        job.await.map_err(unavailable)?.map_err(unavailable)
    }
}

fn lock(directory: &Path) -> Result<File, OpenError> {
    let unusable = |error| OpenError::Directory(directory.into(), error);
    DirBuilder::new().recursive(true).mode(0o700).create(directory).map_err(unusable)?;
    let file = File::create(directory.join("lock")).map_err(unusable)?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(OpenError::Locked(directory.into())),
        Err(TryLockError::Error(error)) => Err(unusable(error)),
    }
}

fn unavailable(error: impl ToString) -> LogError {
    LogError::Unavailable(error.to_string())
}

#[async_trait]
impl Log for Sqlite {
    fn now(&self) -> Timestamp {
        Timestamp::now()
    }

    async fn append(&self, space: &SpaceId, head: Cursor, batch: Arc<Batch>) -> Result<Appended> {
        let space = space.clone();
        self.writer.run(move |db| write::append(db, &space, head, &batch)).await
    }

    async fn read(&self, space: &SpaceId, query: Query) -> Result<Read> {
        let space = space.clone();
        self.query(move |db| read::page(db, &space, &query)).await
    }

    async fn checkpoint(&self, space: &SpaceId) -> Result<Option<Checkpoint>> {
        let space = space.clone();
        self.query(move |db| read::checkpoint(db, &space)).await
    }

    async fn receipts(&self, space: &SpaceId, ids: Vec<ReceiptId>) -> Result<Vec<Option<Bytes>>> {
        let (space, now) = (space.clone(), self.now());
        self.query(move |db| ids.iter().map(|id| read::receipt(db, &space, id, now)).collect()).await
    }

    async fn rewrite(&self, space: &SpaceId, old: Record, body: Bytes) -> Result<bool> {
        let space = space.clone();
        self.writer.run(move |db| write::rewrite(db, &space, &old, &body)).await
    }

    async fn scrub(&self) -> Result<bool> {
        self.writer.scrub().await.map(|()| true)
    }

    async fn stage(&self, at: ChunkId, bytes: Bytes) -> Result<()> {
        let now = self.now();
        self.writer.run(move |db| blobs::stage(db, &at, &bytes, now)).await
    }

    async fn discard(&self, space: &SpaceId, blob: &BlobId) -> Result<()> {
        let (space, blob) = (space.clone(), blob.clone());
        self.writer.run(move |db| blobs::discard(db, &space, &blob)).await
    }

    async fn chunk(&self, at: ChunkId) -> Result<Option<Bytes>> {
        self.query(move |db| blobs::chunk(db, &at)).await
    }

    async fn older_than(&self, prefix: &str, cutoff: Timestamp) -> Result<Vec<SpaceId>> {
        let prefix = prefix.to_owned();
        self.query(move |db| read::older_than(db, &prefix, cutoff)).await
    }

    async fn set_once(&self, name: &str, proposal: Bytes) -> Result<Bytes> {
        let name = name.to_owned();
        self.writer.run(move |db| write::set_once(db, &name, &proposal)).await
    }

    async fn ping(&self) -> Result<()> {
        self.query(|db| db.query_row("SELECT count(*) FROM settings", [], |_| Ok(()))).await
    }

    fn bulk(&self) -> &dyn Bulk {
        self
    }
}

#[cfg(any(test, feature = "testing"))]
impl Sqlite {
    /// A store in a directory that vanishes with the guard.
    pub fn temporary() -> (Arc<dyn Log>, tempfile::TempDir) {
        let directory = tempfile::tempdir().unwrap();
        (Arc::new(Self::open(directory.path(), std::process::abort).unwrap()), directory)
    }
}

#[cfg(test)]
mod tests {
    use std::process::abort;

    use super::*;

    crate::contract::suite!(Sqlite::temporary());

    fn refusal_after(sql: &str) -> String {
        let directory = tempfile::tempdir().unwrap();
        drop(Sqlite::open(directory.path(), abort).unwrap());
        Connection::open(directory.path().join("tidewire.db")).unwrap().execute_batch(sql).unwrap();
        Sqlite::open(directory.path(), abort).err().expect("the store is refused").to_string()
    }

    #[test]
    fn a_newer_format_is_refused_by_number() {
        assert!(refusal_after("PRAGMA user_version = 99").contains("format 99"));
    }

    #[test]
    fn a_format_from_before_the_first_release_is_refused_by_number() {
        assert!(
            refusal_after("PRAGMA user_version = 1").contains("format 1, which is from before the first")
        );
    }

    #[tokio::test]
    async fn the_wal_stays_bounded_though_some_read_is_always_open() {
        use std::{convert::Infallible, time::Duration};

        use crate::contract::chunk_of;

        let directory = tempfile::tempdir().unwrap();
        let log = Sqlite::open(directory.path(), abort).unwrap();
        let reading = async |millis| -> Infallible {
            let slow_read = move |db: &Connection| {
                db.query_row("SELECT count(*) FROM blobs", [], |_| Ok(()))?;
                std::thread::sleep(Duration::from_millis(millis));
                Ok(())
            };
            loop {
                log.query(slow_read).await.unwrap();
            }
        };
        let writing = async {
            for place in 0..80 {
                log.stage(chunk_of("large", place), vec![7; 1 << 20].into()).await.unwrap();
                let wal = std::fs::metadata(directory.path().join("tidewire.db-wal")).unwrap().len();
                assert!(wal < 36 << 20, "the WAL has {wal} bytes after chunk {place}");
            }
        };
        tokio::select! {
            _ = futures::future::join_all([170, 230, 290].map(reading)) => {}
            () = writing => {}
        }
    }

    #[tokio::test]
    async fn a_blob_that_no_batch_kept_is_cleared_by_a_later_one() {
        use crate::{STAGING, contract::chunk_of};

        let directory = tempfile::tempdir().unwrap();
        let log = Sqlite::open(directory.path(), abort).unwrap();
        let long_ago = log.now() - STAGING;
        log.writer.run(move |db| blobs::stage(db, &chunk_of("left", 0), b"old", long_ago)).await.unwrap();
        log.stage(chunk_of("new", 0), "new".into()).await.unwrap();
        assert_eq!(log.chunk(chunk_of("left", 0)).await.unwrap(), None);
    }

    #[test]
    fn another_program_s_database_is_refused() {
        assert!(refusal_after("PRAGMA application_id = 7").contains("not a Tidewire store"));
    }

    #[tokio::test]
    async fn a_full_disk_refuses_the_write_and_recovers() {
        use crate::contract::{batch, cursors};

        let directory = tempfile::tempdir().unwrap();
        let log = Sqlite::open(directory.path(), abort).unwrap();
        let room = |pages: u32| log.writer.run(move |db| db.pragma_update(None, "max_page_count", pages));
        let (space, large) = (SpaceId::from("s"), Arc::new(batch(Cursor::ORIGIN, &[""; 5000])));

        room(1).await.unwrap();
        assert!(matches!(log.append(&space, Cursor::ORIGIN, large.clone()).await, Err(LogError::Full)));
        assert_eq!(cursors(&log, &space).await, []);
        room(100_000).await.unwrap();
        assert_eq!(log.append(&space, Cursor::ORIGIN, large).await.unwrap(), Appended::Stored);
    }
}
