//! Filling an empty store from an archive's entries.
//!
//! They are gathered and then written side by side, so that many small spaces or files share each fsync.

use std::{collections::HashMap, mem, sync::Arc, time::Duration};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use smol_str::SmolStr;
use tidewire_protocol::Cursor;

use super::Entry;
use crate::{Appended, Batch, Checkpoint, ChunkId, Log, LogError, MarkerId, Slice, SpaceId};

const AT_ONCE: usize = 64;
/// A write that may not have landed is sent again this often, which outlasts a failover.
const RESENDS: usize = 20;
const RESEND_AFTER: Duration = Duration::from_millis(500);

#[derive(Debug, thiserror::Error)]
pub enum ImportError {
    #[error(transparent)]
    Log(#[from] LogError),
    #[error("`{0}` is not as this restore left it: a hub is running on the store, or the store lost a write")]
    Disturbed(SmolStr),
}

/// Gathers an archive's entries, and writes many at a time.
pub struct Import<'a> {
    log: &'a dyn Log,
    chunks: Vec<(ChunkId, Bytes)>,
    spaces: HashMap<SpaceId, Parts>,
    markers: Vec<(MarkerId, Checkpoint)>,
    settings: Vec<(SmolStr, Bytes)>,
}

/// In the order that an archive has them.
#[derive(Default)]
struct Parts {
    /// Receipts and the fates of blobs.
    before_records: Batch,
    slices: Vec<Slice>,
    checkpoint: Option<(Cursor, Checkpoint)>,
}

impl<'a> Import<'a> {
    /// `log` must be empty.
    pub fn new(log: &'a dyn Log) -> Self {
        Self { log, chunks: Vec::new(), spaces: HashMap::new(), markers: Vec::new(), settings: Vec::new() }
    }

    /// Holds the entry until the next [`Self::store`].
    pub fn add(&mut self, entry: Entry) {
        match entry {
            Entry::Receipt(_, receipt) if receipt.expires <= self.log.now() => {}
            Entry::Receipt(space, receipt) => self.parts(space).before_records.receipts.push(receipt),
            Entry::Chunk(at, bytes) => self.chunks.push((at, bytes)),
            Entry::Blob(space, fate) => self.parts(space).before_records.blobs.push(fate),
            Entry::Slice(space, slice) => self.parts(space).slices.push(slice),
            Entry::Checkpoint { space, head, checkpoint } => {
                self.parts(space).checkpoint = Some((head, checkpoint))
            }
            Entry::Marker(id, checkpoint) => self.markers.push((id, checkpoint)),
            Entry::Setting(name, value) => self.settings.push((name, value)),
            Entry::End(_) | Entry::Failed(_) => {}
        }
    }

    fn parts(&mut self, space: SpaceId) -> &mut Parts {
        self.spaces.entry(space).or_default()
    }

    /// Writes what has been gathered.
    pub async fn store(&mut self) -> Result<(), ImportError> {
        let log = self.log;
        let stage = |(at, bytes): (ChunkId, Bytes)| async move {
            resending(|| log.stage(at.clone(), bytes.clone())).await
        };
        stream::iter(mem::take(&mut self.chunks)).map(Ok).try_for_each_concurrent(AT_ONCE, stage).await?;
        let spaces = stream::iter(mem::take(&mut self.spaces)).map(Ok);
        spaces.try_for_each_concurrent(AT_ONCE, |(space, parts)| parts.store(log, space)).await?;
        let put =
            |(id, checkpoint)| async move { resending(|| log.bulk().put_marker(id, &checkpoint)).await };
        stream::iter(mem::take(&mut self.markers)).map(Ok).try_for_each_concurrent(AT_ONCE, put).await?;
        for (name, value) in mem::take(&mut self.settings) {
            if resending(|| log.set_once(&name, value.clone())).await? != value {
                return Err(ImportError::Disturbed(name));
            }
        }
        Ok(())
    }
}

impl Parts {
    async fn store(self, log: &dyn Log, space: SpaceId) -> Result<(), ImportError> {
        let space = &space;
        let landed = |appended| match appended {
            Appended::Stored => Ok(()),
            _ => Err(ImportError::Disturbed(space.clone())),
        };
        let append = |head, batch| async move {
            let batch: Arc<Batch> = Arc::new(batch);
            landed(resending(|| log.append(space, head, batch.clone())).await?)
        };
        if !(self.before_records.receipts.is_empty() && self.before_records.blobs.is_empty()) {
            append(Cursor::ORIGIN, self.before_records).await?;
        }
        for slice in &self.slices {
            landed(resending(|| log.bulk().prepend(space, slice)).await?)?;
        }
        if let Some((head, checkpoint)) = self.checkpoint {
            append(head, Batch { checkpoint: Some(checkpoint), ..Batch::default() }).await?;
        }
        Ok(())
    }
}

/// Every write of an import is safe to repeat.
async fn resending<T, F: Future<Output = Result<T, LogError>>>(write: impl Fn() -> F) -> Result<T, LogError> {
    for _ in 0..RESENDS {
        match write().await {
            Err(LogError::Unavailable(_) | LogError::Unsure(_)) => tokio::time::sleep(RESEND_AFTER).await,
            settled => return settled,
        }
    }
    write().await
}
