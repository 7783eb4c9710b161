//! Orders of events that a real store gives too rarely to wait for, staged on top of one.

use std::{collections::VecDeque, sync::Arc};

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::Mutex;
use tidewire_log::{
    Appended, Batch, BlobId, Checkpoint, ChunkId, Embedded, Log, LogError, Query, Read, ReceiptId, Record,
    Result, Retention, SpaceId,
};
use tidewire_protocol::{Cursor, Timestamp};

use super::tally::{Mark, TALLY, Tally, command, mark, node, run};
use crate::{
    limits::Limits,
    space::{Spaces, Store},
};

/// Gives its staged answers first, and then the real store's. A read after an append can take a staged error too.
struct Staged {
    real: Arc<dyn Log>,
    appends: Mutex<VecDeque<Result<Appended>>>,
    /// The first append, which lands just before the first one that is not staged.
    late: Mutex<Option<(Cursor, Arc<Batch>)>>,
    checkpoint: Mutex<Option<Checkpoint>>,
}

fn staged(
    real: &Arc<dyn Log>,
    appends: Vec<Result<Appended>>,
    checkpoint: Option<Checkpoint>,
) -> Arc<dyn Log> {
    Arc::new(Staged {
        real: real.clone(),
        appends: Mutex::new(appends.into()),
        late: Mutex::default(),
        checkpoint: checkpoint.into(),
    })
}

#[async_trait]
impl Log for Staged {
    fn now(&self) -> Timestamp {
        self.real.now()
    }

    async fn append(&self, space: &SpaceId, head: Cursor, batch: Arc<Batch>) -> Result<Appended> {
        if let Some(answer) = self.appends.lock().pop_front() {
            self.late.lock().get_or_insert((head, batch));
            return answer;
        }
        let late = self.late.lock().take();
        if let Some((head, batch)) = late {
            self.real.append(space, head, batch).await?;
        }
        self.real.append(space, head, batch).await
    }

    async fn read(&self, space: &SpaceId, query: Query) -> Result<Read> {
        let failure =
            self.late.lock().as_ref().and_then(|_| self.appends.lock().pop_front_if(|next| next.is_err()));
        match failure {
            Some(Err(error)) => Err(error),
            _ => self.real.read(space, query).await,
        }
    }

    async fn checkpoint(&self, space: &SpaceId) -> Result<Option<Checkpoint>> {
        let stale = self.checkpoint.lock().take();
        if stale.is_some() { Ok(stale) } else { self.real.checkpoint(space).await }
    }

    async fn receipts(&self, space: &SpaceId, ids: Vec<ReceiptId>) -> Result<Vec<Option<Bytes>>> {
        self.real.receipts(space, ids).await
    }

    async fn rewrite(&self, space: &SpaceId, old: Record, body: Bytes) -> Result<bool> {
        self.real.rewrite(space, old, body).await
    }

    async fn stage(&self, at: ChunkId, bytes: Bytes) -> Result<()> {
        self.real.stage(at, bytes).await
    }

    async fn discard(&self, space: &SpaceId, blob: &BlobId) -> Result<()> {
        self.real.discard(space, blob).await
    }

    async fn chunk(&self, at: ChunkId) -> Result<Option<Bytes>> {
        self.real.chunk(at).await
    }

    async fn ages(
        &self,
        prefix: &str,
        after: &str,
        limit: usize,
    ) -> Result<Vec<(SpaceId, tidewire_log::Age)>> {
        self.real.ages(prefix, after, limit).await
    }

    async fn set_once(&self, name: &str, proposal: Bytes) -> Result<Bytes> {
        self.real.set_once(name, proposal).await
    }

    async fn ping(&self) -> Result<()> {
        self.real.ping().await
    }

    fn bulk(&self) -> &dyn tidewire_log::Bulk {
        self.real.bulk()
    }
}

#[tokio::test]
async fn a_first_try_that_lands_while_its_resend_waits_its_turn_is_stored_once() {
    let (log, _guard) = Embedded::temporary();
    let log = staged(&log, vec![Err(LogError::Unsure("timed out".into())), Ok(Appended::Queued)], None);
    assert_eq!(mark(&node(&log), vec![Mark::under("a")]).await.cursor.seq(), 1);
}

#[tokio::test]
async fn a_checkpoint_that_is_trimmed_away_while_it_loads_gives_way_to_the_next() {
    let (log, _guard) = Embedded::temporary();
    let keep_one = Retention { events: 1, bytes: u64::MAX, age: std::time::Duration::from_secs(3600) };
    let writer = Spaces::<Tally>::new(&Store::new(log.clone(), Limits::default()), Some(keep_one));
    mark(&writer, vec![Mark::under("a"); 3]).await;
    let stale = log.checkpoint(TALLY).await.unwrap();
    mark(&writer, vec![Mark::under("a"); 3]).await;
    let space = node(&staged(&log, Vec::new(), stale)).get(TALLY).await.unwrap();
    assert_eq!(space.version().state.count, 6);
}

#[tokio::test]
async fn a_resend_that_loses_is_of_unknown_outcome_until_the_log_is_read() {
    let (log, _guard) = Embedded::temporary();
    let (unsure, away) = (LogError::Unsure("timed out".into()), LogError::Unavailable("gone".into()));
    let log = staged(&log, vec![Err(unsure), Ok(Appended::Conflict), Err(away)], None);
    let refusal = run(&node(&log), command(vec![Mark::under("a")], None)).await.unwrap_err();
    assert_eq!(refusal.code, "outcome_unknown");
}
