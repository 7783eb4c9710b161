//! Copying a store that is being written to, without a lock or a long transaction.
//!
//! A space is copied as of one head. Its records are read from there backwards, towards where retention is
//! trimming: the two meet at some floor, however slow the copy is, and only what is gone anyway is left out.

use std::collections::BTreeSet;

use bytes::Bytes;
use futures::StreamExt;
use smol_str::ToSmolStr;
use tidewire_protocol::Cursor;
use tokio::sync::mpsc;

use super::{Damage, Entry, Summary, frames::Writer, source::Source};
use crate::{BlobFate, BlobId, Checkpoint, ChunkId, Log, LogError, Lost, Slice, SpaceId};

/// Spaces are named before any is copied, so one that is made meanwhile is left out, whatever its name.
/// That holds up to this many; more are taken in several rounds, to bound memory.
const NAMES: usize = 100_000;
/// How often a space's head is taken anew, because what it stood on was trimmed or deleted before it was read.
const ATTEMPTS: usize = 100;
const PIECE_BYTES: usize = 64 << 10;

/// Why an archive was not finished.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each variant says what it is")]
pub enum ExportError {
    #[error(transparent)]
    Log(#[from] LogError),
    #[error("the log of `{0}` was rewound meanwhile; back up again")]
    Rewound(SpaceId),
    #[error("`{0}` loses events or files faster than they can be copied; back up over a faster link")]
    Outrun(SpaceId),
    #[error("its reader went away")]
    Unread,
}

type Result<T> = std::result::Result<T, ExportError>;

/// Sends the archive in pieces, and reads on only as they are taken. One that fails ends with the reason.
pub async fn export(log: &dyn Log, pieces: mpsc::Sender<Bytes>) -> Result<Summary> {
    run(Source { log, damage: None }, pieces).await
}

/// Reads all that a backup would, and the store's own structures.
pub async fn check(log: &dyn Log) -> Result<(Summary, Damage)> {
    let (mut damage, (pieces, mut unread)) = (Damage::default(), mpsc::channel(1));
    let mut source = Source { log, damage: Some(&mut damage) };
    let inspected = source.bear(log.bulk().inspect().await)?;
    let (summary, ()) = tokio::join!(run(source, pieces), async { while unread.recv().await.is_some() {} });
    damage.findings.extend(inspected.into_iter().flatten());
    Ok((summary?, damage))
}

/// As [`export`], of all that is sound in a store where [`check`] has found `damage`.
pub async fn salvage(log: &dyn Log, damage: &mut Damage, pieces: mpsc::Sender<Bytes>) -> Result<Summary> {
    run(Source { log, damage: Some(damage) }, pieces).await
}

async fn run(source: Source<'_>, pieces: mpsc::Sender<Bytes>) -> Result<Summary> {
    let summary = Summary { taken_at: source.log.now(), ..Summary::default() };
    let mut export = Export { source, pieces, writer: Writer::new(), summary };
    let copied = export.store().await;
    export.writer.put(&match &copied {
        Ok(()) => Entry::End(export.summary),
        Err(why) => Entry::Failed(why.to_smolstr()),
    });
    copied.and(export.send().await).map(|()| export.summary)
}

struct Export<'a> {
    source: Source<'a>,
    pieces: mpsc::Sender<Bytes>,
    writer: Writer,
    summary: Summary,
}

/// All that a space needs in order to load at one head.
struct Cut {
    head: Cursor,
    checkpoint: Option<Checkpoint>,
    /// From the head back to the checkpoint, newest first, and at least one. A checkpoint is taken before
    /// these outgrow it, or a few mebibytes.
    tail: Vec<Slice>,
    blobs: BTreeSet<BlobId>,
}

impl Export<'_> {
    async fn store(&mut self) -> Result<()> {
        let store = self.source.log.bulk();
        self.send().await?;
        store.take_stock().await?;
        // Before any head is taken, so that no receipt vouches for a write that the archive lacks.
        let mut receipts = store.all_receipts();
        while let Some(read) = receipts.next().await {
            if let Some((space, receipt)) = self.source.bear(read)? {
                self.put(Entry::Receipt(space, receipt)).await?;
            }
        }
        let mut after = Some(SpaceId::default());
        while let Some(last) = after {
            let spaces = store.spaces("", &last, NAMES).await?;
            after = spaces.get(NAMES - 1).cloned();
            for space in &spaces {
                self.space(space).await?;
            }
        }
        // After the spaces, so that one which is deleted meanwhile is among the one or the other.
        let mut markers = store.all_markers();
        while let Some(read) = markers.next().await {
            if let Some((id, checkpoint)) = self.source.bear(read)? {
                self.put(Entry::Marker(id, checkpoint)).await?;
            }
        }
        for (name, value) in store.settings().await? {
            self.put(Entry::Setting(name.into(), value)).await?;
        }
        Ok(())
    }

    async fn space(&mut self, space: &SpaceId) -> Result<()> {
        let Cut { head, checkpoint, tail, .. } = self.cut_with_blobs(space).await?;
        if head == Cursor::ORIGIN {
            return Ok(());
        }
        let last_gap = self.source.last_gap(space, head);
        let head = last_gap.as_ref().map_or(head, Slice::end);
        let mut floor = head;
        for slice in last_gap.into_iter().chain(tail) {
            floor = slice.after;
            self.put(Entry::Slice(space.clone(), slice)).await?;
        }
        while floor != Cursor::ORIGIN
            && let Some(slice) = self.slice(space, floor).await?.filter(|slice| !slice.records.is_empty())
        {
            floor = slice.after;
            self.put(Entry::Slice(space.clone(), slice)).await?;
        }
        if let Some(checkpoint) = checkpoint {
            self.put(Entry::Checkpoint { space: space.clone(), head, checkpoint }).await?;
        }
        self.summary.spaces += 1;
        self.summary.events += head.seq() - floor.seq();
        Ok(())
    }

    /// A cut whose blobs, and no others, are in the archive. Each attempt copies only those that are new.
    async fn cut_with_blobs(&mut self, space: &SpaceId) -> Result<Cut> {
        let (mut copied, mut gone) = (BTreeSet::new(), BTreeSet::new());
        for _ in 0..ATTEMPTS {
            let Some(mut cut) = self.cut(space).await? else { continue };
            // One that is gone and still listed was lost. That must not keep the rest from being saved.
            for lost in cut.blobs.extract_if(.., |blob| gone.contains(blob)) {
                tracing::error!(%space, blob = %lost, "the store has lost a file, so the backup lacks it");
                self.source.bear::<()>(Err(LogError::damaged(space, format_args!("the file {lost}")))).ok();
            }
            for blob in &cut.blobs - &copied {
                let outcome = if self.blob(space, &blob).await? { &mut copied } else { &mut gone };
                outcome.insert(blob);
            }
            if cut.blobs.is_subset(&copied) {
                for blob in &copied - &cut.blobs {
                    self.put(Entry::Blob(space.clone(), BlobFate::Delete(blob))).await?;
                }
                self.summary.files += cut.blobs.len() as u64;
                return Ok(cut);
            }
        }
        Err(ExportError::Outrun(space.clone()))
    }

    /// None if a newer checkpoint let the tail be trimmed meanwhile.
    async fn cut(&mut self, space: &SpaceId) -> Result<Option<Cut>> {
        let outline = self.source.outline(space).await?;
        let Some((checkpoint, extent)) = outline.filter(|(_, extent)| !extent.is_deleted) else {
            return Ok(Some(Cut {
                head: Cursor::ORIGIN,
                checkpoint: None,
                tail: Vec::new(),
                blobs: BTreeSet::new(),
            }));
        };
        let checkpointed = match &checkpoint {
            // All of the log follows it, and would not fit in memory.
            Some(stand_in) if stand_in.is_gap() => extent.head.seq(),
            Some(checkpoint) => checkpoint.cursor.seq(),
            None => 0,
        };
        if checkpointed > extent.head.seq() {
            return Err(ExportError::Rewound(space.clone()));
        }
        let (mut tail, mut floor) = (Vec::new(), extent.head);
        while tail.is_empty() || floor.seq() > checkpointed {
            let enough = |slice: &Slice| !slice.records.is_empty() || slice.after.seq() == checkpointed;
            let Some(slice) = self.slice(space, floor).await?.filter(enough) else { return Ok(None) };
            floor = slice.after;
            tail.push(slice);
        }
        Ok(Some(Cut { head: extent.head, checkpoint, tail, blobs: extent.blobs.into_iter().collect() }))
    }

    /// None if trimming has passed `through`.
    async fn slice(&mut self, space: &SpaceId, through: Cursor) -> Result<Option<Slice>> {
        match self.source.slice(space, through).await? {
            Ok(slice) => Ok(Some(slice)),
            Err(Lost::Expired) => Ok(None),
            Err(Lost::Rewritten) => Err(ExportError::Rewound(space.clone())),
        }
    }

    /// Returns false if it is damaged, or was deleted before its end was reached.
    async fn blob(&mut self, space: &SpaceId, blob: &BlobId) -> Result<bool> {
        let (at, mut place) = (|place| ChunkId { space: space.clone(), blob: blob.clone(), place }, 0);
        let log = self.source.log;
        let whole = loop {
            match self.source.bear(log.chunk(at(place)).await)? {
                Some(Some(bytes)) => self.put(Entry::Chunk(at(place), bytes)).await?,
                // A blob never changes and its id is not used again, so one that is still there had no more chunks.
                Some(None) => break log.chunk(at(0)).await?.is_some(),
                None => break false,
            }
            place += 1;
        };
        let fate = if whole { BlobFate::Keep } else { BlobFate::Delete };
        self.put(Entry::Blob(space.clone(), fate(blob.clone()))).await.map(|()| whole)
    }

    async fn put(&mut self, entry: Entry) -> Result<()> {
        self.writer.put(&entry);
        drop(entry);
        if self.writer.unsent() < PIECE_BYTES { Ok(()) } else { self.send().await }
    }

    async fn send(&mut self) -> Result<()> {
        self.pieces.send(self.writer.take()).await.map_err(|_| ExportError::Unread)
    }
}
