//! The embedded store: a journal and an index, in a directory that one process holds.
//!
//! Every write goes to the end of the [`journal`], whatever its space, so all spaces share each sync and an event
//! costs the disk little more than its own bytes. The [`index`] says where in the journal each thing is. It is written
//! seldom and in the background, from a [`tail`] in memory that a start rebuilds from the journal.

mod bulk;
mod compact;
mod deletion;
mod directory;
mod failure;
mod filters;
mod flush;
mod group;
mod index;
mod indexer;
mod journal;
mod key;
mod pointers;
mod queue;
mod read;
mod readers;
mod recover;
mod rows;
mod scrub;
mod segment;
mod tail;
#[cfg(test)]
mod tests;
mod thread;
mod trim;
mod unfinished;
mod upgrade;
mod view;
mod write;
mod writer;

use std::{collections::BTreeMap, path::Path, sync::Arc};

use async_trait::async_trait;
use bytes::Bytes;
use tidewire_protocol::{Cursor, Timestamp};

use self::{
    bulk::about_all,
    directory::{Contents, Directory, INDEX, RESTORING, Unusable},
    index::Index,
    indexer::{Indexer, Upkeep},
    journal::Journal,
    key::Key,
    queue::{Company, Queue},
    read::about,
    readers::Readers,
    recover::{Recovered, recover},
    rows::{Progress, SpaceRow},
    segment::Segments,
    view::{Shared, View},
};
pub use self::{directory::OpenError, failure::Stop};
use super::{
    Age, Appended, Batch, BlobId, Bulk, Checkpoint, ChunkId, Log, LogError, Query, Read, ReceiptId, Record,
    Result, SpaceId,
};

const READERS: usize = 4;

/// The store of a hub that runs alone, in a directory that one process holds at a time.
pub struct Embedded {
    // Dropped in this order: the indexer's last act is to index what the writer left.
    /// Absent if it was opened only to be read.
    threads: Option<Threads>,
    readers: Readers,
    /// A pool of their own, so that no crowd of loads or of readers of the past can hold up a retried write.
    receipt_readers: Readers,
    shared: Arc<Shared>,
    /// What the journal had lost when it was opened.
    losses: Vec<String>,
    directory: Directory,
}

struct Threads {
    writer: Arc<Queue>,
    indexer: Arc<Indexer>,
}

#[derive(Clone, Copy)]
enum Purpose {
    Serve(Stop),
    Copy,
    Check,
}

impl Embedded {
    /// Opens the store in `directory`, upgrades an older one, or makes one. `stop` is called if the store can no longer
    /// vouch for its writes.
    pub fn open(directory: &Path, stop: Stop) -> Result<Self, OpenError> {
        Self::open_for(directory, Purpose::Serve(stop))
    }

    /// Opens a store only to read it. One of an older format is read through a temporary copy, and stays as it is.
    pub fn open_to_copy(directory: &Path) -> Result<Self, OpenError> {
        Self::open_for(directory, Purpose::Copy)
    }

    /// The same, even if its journal has lost writes. [`Bulk::inspect`] then tells of those.
    pub fn open_to_check(directory: &Path) -> Result<Self, OpenError> {
        Self::open_for(directory, Purpose::Check)
    }

    /// Whether `directory` has a store, or what is left of one.
    pub fn is_in(directory: &Path) -> bool {
        Directory::has_traces(directory)
    }

    fn open_for(path: &Path, purpose: Purpose) -> Result<Self, OpenError> {
        let directory = Directory::lock(path)?;
        if path.join(RESTORING).exists() {
            return Err(OpenError::Unfinished(path.into()));
        }
        Self::open_locked(directory, purpose)
    }

    fn open_locked(directory: Directory, purpose: Purpose) -> Result<Self, OpenError> {
        let path = directory.path.clone();
        let open = || {
            let contents = directory.contents()?;
            if contents == Contents::Current {
                return Self::start(&directory.path.clone(), directory, purpose);
            }
            let mut built = directory.begin_building()?;
            if contents == Contents::Released {
                upgrade::upgrade(&directory.path, &built)
                    .map_err(|why| Unusable::Upgrade(Box::new(why.into())))?;
            }
            if let Purpose::Serve(_) = purpose {
                directory.finish_building()?;
                built = directory.path.clone();
            }
            Self::start(&built, directory, purpose)
        };
        open().map_err(|why| OpenError::Store(path, why))
    }

    /// `path` has a store of today's format.
    fn start(path: &Path, directory: Directory, purpose: Purpose) -> Result<Self, Unusable> {
        let (segments, file) = (Segments::of(path), path.join(INDEX));
        let index = Index::connect(&file)?;
        let progress: Progress = index.require(&Key::progress())?;
        let Recovered { tail, filters, end, losses } =
            index.reading(|| recover(&segments, &index, &progress))??;
        if let (Some(loss), Purpose::Serve(_) | Purpose::Copy) = (losses.first(), purpose) {
            return Err(Unusable::Lossy(loss.clone()));
        }
        let last_space = progress.last_space.max(tail.last_space);
        let shared = Arc::new(Shared::new(segments, filters, tail));
        let pool = |count| Readers::open(&shared, &file, count, matches!(purpose, Purpose::Check));
        let (readers, receipt_readers) = (pool(READERS)?, pool(1)?);
        let mut threads = None;
        if let Purpose::Serve(stop) = purpose {
            let (journal, for_writer) = (Journal::resume(&shared.segments, end)?, Index::connect(&file)?);
            let indexer = Arc::new(Indexer::start(Upkeep::new(shared.clone(), index, progress), stop));
            let writer =
                writer::start(shared.clone(), for_writer, journal, last_space, indexer.clone(), stop);
            threads = Some(Threads { writer, indexer });
        }
        Ok(Self { threads, readers, receipt_readers, shared, losses, directory })
    }

    async fn list(&self, prefix: &str, after: &str, limit: usize) -> Result<BTreeMap<SpaceId, SpaceRow>> {
        let (prefix, after) = (prefix.to_owned(), after.to_owned());
        let list = move |view: &mut View| {
            view.spaces(&prefix, &after, limit).map_err(about_all("the list of spaces"))
        };
        self.readers.read(list).await
    }

    fn threads(&self) -> Result<&Threads> {
        self.threads.as_ref().ok_or_else(|| LogError::Unavailable("it was opened only to be read".into()))
    }
}

#[async_trait]
impl Log for Embedded {
    fn now(&self) -> Timestamp {
        Timestamp::now()
    }

    async fn append(&self, space: &SpaceId, head: Cursor, batch: Arc<Batch>) -> Result<Appended> {
        self.threads()?.writer.run(space, Company::Alone, move |draft| draft.append(head, &batch)).await
    }

    async fn read(&self, space: &SpaceId, query: Query) -> Result<Read> {
        let space = space.clone();
        self.readers.read(move |view| view.page(&space, &query)).await
    }

    async fn checkpoint(&self, space: &SpaceId) -> Result<Option<Checkpoint>> {
        let space = space.clone();
        self.readers.read(move |view| view.read_checkpoint(&space)).await
    }

    async fn receipts(&self, space: &SpaceId, ids: Vec<ReceiptId>) -> Result<Vec<Option<Bytes>>> {
        let (name, now) = (space.clone(), self.now());
        let look_up = move |view: &mut View| {
            let space = view.find(&name)?;
            ids.iter().map(|id| view.reply(space, id, now).map_err(about(&name, "a receipt"))).collect()
        };
        self.receipt_readers.read(look_up).await
    }

    async fn rewrite(&self, space: &SpaceId, old: Record, body: Bytes) -> Result<bool> {
        self.threads()?.writer.run(space, Company::Alone, move |draft| draft.rewrite(&old, &body)).await
    }

    async fn scrub(&self, space: &SpaceId) -> Result<bool> {
        let space = space.clone();
        self.threads()?.indexer.run(move |upkeep| upkeep.scrub(&space)).await.map(|()| true)
    }

    async fn stage(&self, at: ChunkId, bytes: Bytes) -> Result<()> {
        let (space, now) = (at.space.clone(), self.now());
        self.threads()?
            .writer
            .run(&space, Company::OtherChunks, move |draft| draft.stage(&at, &bytes, now))
            .await
    }

    async fn discard(&self, space: &SpaceId, blob: &BlobId) -> Result<()> {
        let blob = blob.clone();
        self.threads()?.writer.run(space, Company::Alone, move |draft| draft.discard(&blob)).await
    }

    async fn chunk(&self, at: ChunkId) -> Result<Option<Bytes>> {
        let now = self.now();
        self.readers.read(move |view| view.read_chunk(&at, now)).await
    }

    async fn ages(&self, prefix: &str, after: &str, limit: usize) -> Result<Vec<(SpaceId, Age)>> {
        let age = |row: SpaceRow| Age {
            oldest: row.oldest_at.map(Timestamp::from_millis),
            is_trimmed: row.floor != Cursor::ORIGIN,
            is_expiring: row.is_expiring,
        };
        Ok(self.list(prefix, after, limit).await?.into_iter().map(|(name, row)| (name, age(row))).collect())
    }

    async fn set_once(&self, name: &str, proposal: Bytes) -> Result<Bytes> {
        let name = name.to_owned();
        self.threads()?.indexer.run(move |upkeep| upkeep.set_once(&name, proposal)).await
    }

    async fn ping(&self) -> Result<()> {
        self.readers
            .read(|view| {
                view.index.require::<Progress>(&Key::progress()).map(drop).map_err(about_all("the index"))
            })
            .await
    }

    async fn close(&self) {
        if let Some(Threads { indexer, .. }) = &self.threads {
            // The next start reads from the journal whatever this leaves.
            indexer.run(Upkeep::flush).await.ok();
        }
    }

    fn bulk(&self) -> &dyn Bulk {
        self
    }
}

#[cfg(any(test, feature = "testing"))]
impl Embedded {
    /// A store in a directory that vanishes with the guard.
    pub fn temporary() -> (Arc<dyn Log>, tempfile::TempDir) {
        let directory = tempfile::tempdir().unwrap();
        (Arc::new(Self::open(directory.path(), std::process::abort).unwrap()), directory)
    }
}
