//! What the fan-out tells the metrics.
//!
//! A delivery only adds to a count under a lock that it holds anyway. That count is handed on when someone
//! asks, or when its feed ends. Lag is worked out on asking, and latency is timed once a chunk.

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

use slab::Slab;

use super::feed::Feed;
use crate::{
    metrics::FanoutGauges,
    space::{Spaces, Streams},
};

/// The deliveries of one feed that have not been handed on.
#[derive(Default)]
pub struct Deliveries(Cell<u64>);

impl Deliveries {
    #[inline]
    pub fn count(&self, sent: u64) {
        self.0.set(self.0.get() + sent);
    }

    pub fn take(&self) -> u64 {
        self.0.take()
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

    /// How long the chunk took, if `slot` is the one that was drawn.
    #[inline]
    pub fn stop_at(&self, slot: usize) -> Option<Duration> {
        (self.slot.get() == Some(slot)).then(|| {
            self.slot.set(None);
            self.started.elapsed()
        })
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
        deliveries += live.deliveries.take();
    }
    spaces.store.metrics.delivered(V::NAME, deliveries);
    spaces.store.metrics.surveyed(V::NAME, gauges);
}
