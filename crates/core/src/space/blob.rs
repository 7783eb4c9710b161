//! Bodies too large for an event. They stream to and from the store a chunk at a time.
//!
//! A blob is staged before its event, and the append of that event keeps it. So no event names a blob that
//! is missing, and one that no event came to name goes away by itself.

use std::{pin::pin, sync::Arc};

use bytes::{Bytes, BytesMut};
use futures::{Stream, StreamExt, TryStreamExt, stream};
use rand::RngExt;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use smol_str::{SmolStr, format_smolstr};
use tidewire_log::{BlobId, ChunkId, LogError};

use super::{Space, StateMachine};
use crate::{Refusal, entropy};

/// Part of the stored format: every chunk of a blob but the last is this long.
const CHUNK_BYTES: usize = 256 << 10;

/// What an event stores of a blob.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Blob {
    /// Its name in the store.
    pub id: BlobId,
    /// Its size.
    pub bytes: u64,
    /// In lower-case hexadecimal.
    pub sha256: SmolStr,
}

/// A blob that no event names yet. Dropping it frees its room.
pub struct Staged<V: StateMachine> {
    /// What the event should hold.
    pub blob: Blob,
    space: Option<Arc<Space<V>>>,
}

impl<V: StateMachine> Staged<V> {
    /// Waits for the write whose event may name this blob, and frees the blob if none did.
    pub async fn settle<T>(mut self, write: impl Future<Output = Result<T, Refusal>>) -> Result<T, Refusal> {
        // A write goes on when its caller hangs up, and one that timed out may yet land.
        let space = self.space.take();
        let outcome = write.await;
        self.space = space.filter(|_| !outcome.as_ref().is_err_and(|why| why.status.is_server_error()));
        outcome
    }
}

impl<V: StateMachine> Drop for Staged<V> {
    fn drop(&mut self) {
        if let Some(space) = self.space.take() {
            let id = self.blob.id.clone();
            tokio::spawn(async move { space.store.log.discard(&space.id, &id).await });
        }
    }
}

impl<V: StateMachine> Space<V> {
    /// Stores a body as it arrives, for an event to name later.
    pub async fn stage(
        self: &Arc<Self>,
        body: impl Stream<Item = Result<Bytes, Refusal>>,
    ) -> Result<Staged<V>, Refusal> {
        let id = format_smolstr!("{:032x}", entropy::draw(|rng| rng.random::<u128>()));
        let mut staged =
            Staged { blob: Blob { id, bytes: 0, sha256: SmolStr::default() }, space: Some(self.clone()) };
        let (mut body, mut hash, mut gathered, mut ended) =
            (pin!(body), Sha256::new(), BytesMut::new(), false);
        for place in 0.. {
            while !ended && gathered.len() < CHUNK_BYTES {
                match body.try_next().await? {
                    Some(bytes) => gathered.extend_from_slice(&bytes),
                    None => ended = true,
                }
            }
            let chunk = gathered.split_to(gathered.len().min(CHUNK_BYTES)).freeze();
            if chunk.is_empty() {
                break;
            }
            hash.update(&chunk);
            staged.blob.bytes += chunk.len() as u64;
            self.store.log.stage(self.chunk_id(&staged.blob, place), chunk).await?;
        }
        // A store drops a blob whole. Had it done so meanwhile, the later chunks would have begun it again.
        if staged.blob.bytes > 0 && self.store.log.chunk(self.chunk_id(&staged.blob, 0)).await?.is_none() {
            return Err(LogError::Damaged("the start of this upload is gone; send it again".into()).into());
        }
        staged.blob.sha256 = hash.finalize().iter().map(|byte| format!("{byte:02x}")).collect();
        Ok(staged)
    }

    /// A blob's bytes, a chunk at a time.
    pub fn blob(self: &Arc<Self>, blob: &Blob) -> impl Stream<Item = Result<Bytes, Refusal>> + use<V> {
        let (space, blob) = (self.clone(), blob.clone());
        stream::iter(0..blob.bytes.div_ceil(CHUNK_BYTES as u64) as u32).then(move |place| {
            let (store, at) = (space.store.clone(), space.chunk_id(&blob, place));
            async move {
                let _permit = store.readers.acquire().await.expect("never closed");
                let gone = || Refusal::not_found("file_gone", "the store no longer holds this file's bytes");
                store.log.chunk(at).await.inspect_err(|why| store.report_damage(why))?.ok_or_else(gone)
            }
        })
    }

    fn chunk_id(&self, blob: &Blob, place: u32) -> ChunkId {
        ChunkId { space: self.id.clone(), blob: blob.id.clone(), place }
    }
}
