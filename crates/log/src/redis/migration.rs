//! Gives checksums to the records and checkpoints that version 0.1.0 stored.
//!
//! Every node makes one pass when it starts, while it serves. In a rolling upgrade, the last node starts after the last
//! old one has stopped, so its pass leaves nothing out. Each step replaces only what is still as it was read, so a pass
//! can be cut short anywhere, and any number can run at once.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use bytes::Bytes;
use futures::TryStreamExt;
use parking_lot::Mutex;
use redis::cmd;
use tokio::time::{Instant, sleep};

use super::{
    encoding,
    invocation::{Script, script},
    layout::{self, key},
    link::Link,
    primaries::Primaries,
    reads, scan,
    writes::add_replacement,
};
use crate::{LogError, Result};

static BEGIN: Script = script!("allow-oom", "writing.lua", "migration_begin.lua");
// A checksum takes memory, so a full server refuses these two.
static REPLACE: Script = script!("", "writing.lua", "replace.lua");
static END: Script = script!("", "writing.lua", "migration_end.lua");

const SPACES_AT_ONCE: usize = 8;
const REPORT_EVERY: Duration = Duration::from_secs(5);
const RETRY: Duration = Duration::from_secs(30);

pub struct Migration {
    node: String,
    link: Arc<Link>,
    primaries: Arc<Primaries>,
    spaces: AtomicU64,
    records: AtomicU64,
    reported: Mutex<Option<Instant>>,
}

impl Migration {
    pub fn new(node: &str, link: &Arc<Link>, primaries: &Arc<Primaries>) -> Self {
        let (spaces, records, reported) = Default::default();
        Self {
            node: node.into(),
            link: link.clone(),
            primaries: primaries.clone(),
            spaces,
            records,
            reported,
        }
    }

    pub async fn run(self) {
        while let Err(error) = self.pass().await {
            tracing::warn!("the search for events without a checksum will start again: {error}");
            sleep(RETRY).await;
        }
        if self.reported.lock().is_some() {
            tracing::info!("checksums are added: {}", self.progress());
        }
    }

    async fn pass(&self) -> Result<()> {
        let migrate = |key: String| async move {
            let Some((space, _)) = layout::read_key(&key) else { return Ok(()) };
            match self.migrate(space).await {
                Err(damage @ LogError::Damaged(_)) => tracing::warn!("{damage}"),
                outcome => outcome?,
            }
            Ok(())
        };
        scan::keys(&self.link, "tidewire:{*}:meta").try_for_each_concurrent(SPACES_AT_ONCE, migrate).await
    }

    /// No step waits for replicas. A failover that loses one also loses the note that the space is done.
    async fn migrate(&self, space: &str) -> Result<()> {
        let head: Option<u64> = self.primaries.write(BEGIN.on(space).bytes(&self.node), |_| false).await?;
        let Some(head) = head else { return Ok(()) };
        let mut next = Some(1);
        while let Some(first) = next {
            self.report();
            let found = reads::range(&self.link, space, first..=head).await?;
            self.add_checksums(space, &found.records).await?;
            next = found.next_seq();
        }

        let mut end = END.on(space);
        end.key("checkpoint").bytes(&self.node);
        let stored: Option<Bytes> = self.link.query(cmd("GET").arg(key(space, "checkpoint"))).await?;
        if let Some(stored) = stored
            && let Some((checkpoint, false)) = encoding::read_checkpoint(stored.clone())
        {
            end.bytes(stored).written(|out| encoding::write_checkpoint(out, &checkpoint));
        }
        self.primaries.write(&end, |()| false).await?;
        self.spaces.fetch_add(1, Relaxed);
        Ok(())
    }

    async fn add_checksums(&self, space: &str, records: &[(u64, Bytes)]) -> Result<()> {
        let (mut call, mut any) = (REPLACE.on(space), false);
        for (seq, stored) in records {
            match encoding::read_record(space, *seq, stored) {
                Ok(found) if found.has_checksum => {}
                Ok(found) => {
                    add_replacement(&mut call, stored, &found.record, &found.topics());
                    any = true;
                }
                Err(damage) => tracing::warn!("{damage}"),
            }
        }
        if any {
            self.records.fetch_add(self.primaries.write(&call, |_| false).await?, Relaxed);
        }
        Ok(())
    }

    fn report(&self) {
        let mut reported = self.reported.lock();
        if reported.is_none_or(|at| at.elapsed() >= REPORT_EVERY) {
            *reported = Some(Instant::now());
            tracing::info!("adding checksums to what an earlier version stored: {} so far", self.progress());
        }
    }

    fn progress(&self) -> String {
        format!("{} events in {} spaces", self.records.load(Relaxed), self.spaces.load(Relaxed))
    }
}
