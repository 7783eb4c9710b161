//! What the fan-out tells the metrics.
//!
//! A delivery only adds to a count under a lock that it holds anyway. That count is handed on when someone
//! asks, or when its feed ends. Lag is worked out on asking, and latency is timed once a chunk.

use std::{cell::Cell, sync::Arc, time::Instant};

use slab::Slab;

use super::feed::Feed;
use crate::{
    metrics::FanoutGauges,
    space::{Spaces, Store, Streams},
};

/// The deliveries of one feed.
pub struct Deliveries {
    store: Arc<Store>,
    venue: &'static str,
    unreported: Cell<u64>,
}

impl Deliveries {
    pub fn new(store: Arc<Store>, venue: &'static str) -> Self {
        Self { store, venue, unreported: Cell::new(0) }
    }

    /// Counts events of the chunk that `stopwatch` times, which went to `slot`.
    #[inline]
    pub fn count(&self, sent: u64, stopwatch: &Stopwatch, slot: usize) {
        self.unreported.set(self.unreported.get() + sent);
        if stopwatch.slot.get() == Some(slot) {
            stopwatch.slot.set(None);
            self.store.metrics.delivery_took(self.venue, stopwatch.started.elapsed());
        }
    }
}

impl Drop for Deliveries {
    fn drop(&mut self) {
        self.store.metrics.delivered(self.venue, self.unreported.get());
    }
}

/// Times a chunk's way to one of its lane's slots, drawn by lot.
pub struct Stopwatch {
    slot: Cell<Option<usize>>,
    started: Instant,
}

impl Stopwatch {
    pub fn start<T>(slots: &Slab<T>) -> Self {
        let drawn = slots.iter().nth(rand::random_range(0..slots.len().max(1)));
        Self { slot: Cell::new(drawn.map(|(slot, _)| slot)), started: Instant::now() }
    }
}

pub fn collect<V: Streams>(spaces: &Spaces<V>) {
    let loaded = spaces.all_loaded();
    let mut gauges = FanoutGauges { spaces: loaded.len(), ..FanoutGauges::default() };
    let mut deliveries = 0;
    for feed in loaded.iter().filter_map(|space| space.observed_by::<Feed<V>>()) {
        let live = feed.live.lock();
        gauges.followers += live.followers;
        gauges.lag = live.lanes.iter().map(|(_, lane)| lane.lag()).fold(gauges.lag, u64::max);
        deliveries += live.deliveries.unreported.take();
    }
    spaces.store.metrics.delivered(V::NAME, deliveries);
    spaces.store.metrics.surveyed(V::NAME, gauges);
}
