//! Pages that were just read from the log, kept for a moment for whoever else is as far behind.
//!
//! After a restart or a broken link, a crowd asks for the same events. They are then read, decoded and
//! encoded once, and catching up costs about what live delivery does.

use std::{
    collections::VecDeque,
    sync::{Arc, Weak},
};

use smol_str::SmolStr;
use tidewire_log::Topics;
use tidewire_protocol::Cursor;
use tokio::sync::{Mutex, OwnedSemaphorePermit};

use super::{Pools, Wire, run::Run};
use crate::space::Streams;

/// The part of a lane's share that a page cache may take.
const CACHES_PER_LANE: usize = 4;
/// Finding one goes through them all, under the lock that deliveries need.
const MAX_PAGES: usize = 256;

/// What a page was read and encoded for.
#[derive(Clone, PartialEq)]
pub struct PageKey {
    pub topics: Topics,
    pub stream: SmolStr,
    pub wire: Wire,
}

/// Every frame under some topics in a stretch of the log, whoever may see it.
pub struct Page<V: Streams> {
    pub key: PageKey,
    /// The position that the page continues.
    pub from: Cursor,
    pub run: Run<V>,
    /// Nothing else under its topics lies between `from` and here.
    pub to: Cursor,
}

impl<V: Streams> Page<V> {
    /// The check values show that `cursor` is of the same history.
    fn leads_on_from(&self, cursor: Cursor) -> bool {
        let before = self.run.after(cursor.seq()).checked_sub(1);
        cursor.seq() < self.to.seq() && before.map_or(self.from, |at| self.run.entries[at].cursor) == cursor
    }
}

pub struct PageCache<V: Streams> {
    pages: VecDeque<(Arc<Page<V>>, OwnedSemaphorePermit)>,
    /// Counts the times it was cleared. A page whose read began before then is neither kept nor sent.
    pub clearings: u32,
    reading: Weak<Mutex<()>>,
}

impl<V: Streams> Default for PageCache<V> {
    fn default() -> Self {
        Self { pages: VecDeque::new(), clearings: 0, reading: Weak::new() }
    }
}

impl<V: Streams> PageCache<V> {
    /// The lock that is held while a page is read, so that those who want the same one find it here.
    pub fn reading(&mut self) -> Arc<Mutex<()>> {
        let lock = self.reading.upgrade().unwrap_or_default();
        self.reading = Arc::downgrade(&lock);
        lock
    }

    /// The page that goes furthest from `cursor`.
    pub fn find(&self, key: &PageKey, cursor: Cursor) -> Option<Arc<Page<V>>> {
        let fitting = self.pages.iter().filter(|(page, _)| page.leads_on_from(cursor) && page.key == *key);
        fitting.map(|(page, _)| page).max_by_key(|page| page.to.seq()).cloned()
    }

    /// Keeps a page if there is room to spare: half of the node's buffers are for live events alone.
    pub fn keep(&mut self, page: &Arc<Page<V>>, pools: &Pools) {
        let (weight, share) = (page.run.weight(), pools.lane_bytes / CACHES_PER_LANE);
        let mut bytes = weight + self.pages.iter().map(|(_, charge)| charge.num_permits()).sum::<usize>();
        while (bytes > share || self.pages.len() >= MAX_PAGES)
            && let Some((_, charge)) = self.pages.pop_front()
        {
            bytes -= charge.num_permits();
        }
        if bytes <= share && pools.buffers.available_permits() > pools.buffer_bytes / 2 {
            self.pages.extend(pools.charge(weight).map(|charge| (page.clone(), charge)));
        }
    }

    /// Drops the pages that end at `to`.
    pub fn remove(&mut self, to: Cursor) {
        self.pages.retain(|(page, _)| page.to != to);
    }

    pub fn clear(&mut self) {
        self.pages.clear();
        self.clearings += 1;
    }
}
