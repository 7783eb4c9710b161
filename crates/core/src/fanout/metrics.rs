//! What the fan-out tells the metrics.
//!
//! A delivery only adds to a count under a lock that it holds anyway. That count is handed on when someone
//! asks, or when its feed ends. Lag is worked out on asking, and latency is timed once a chunk.

use std::{cell::Cell, marker::PhantomData, time::Instant};

use slab::Slab;

use super::feed::Feed;
use crate::{
    metrics::{self, FanoutGauges},
    space::{Spaces, Venue},
};

/// The deliveries of one feed that the metrics do not show yet.
pub struct Deliveries<V: Venue>(Cell<u64>, PhantomData<V>);

impl<V: Venue> Deliveries<V> {
    pub fn new() -> Self {
        Self(Cell::new(0), PhantomData)
    }

    pub fn count(&self, sent: u64) {
        self.0.set(self.0.get() + sent);
    }
}

impl<V: Venue> Drop for Deliveries<V> {
    fn drop(&mut self) {
        metrics::delivered(V::NAME, self.0.get());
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

    pub fn reached<V: Venue>(&self, slot: usize) {
        if self.slot.get() == Some(slot) {
            self.slot.set(None);
            metrics::delivery_took(V::NAME, self.started.elapsed());
        }
    }
}

pub fn collect<V: Venue>(spaces: &Spaces<V>) {
    let loaded = spaces.all_loaded();
    let mut gauges = FanoutGauges { spaces: loaded.len(), ..FanoutGauges::default() };
    let mut deliveries = 0;
    for feed in loaded.iter().filter_map(|space| space.observed_by::<Feed<V>>()) {
        let live = feed.live.lock();
        gauges.followers += live.followers;
        gauges.lag = live.lanes.iter().map(|(_, lane)| lane.lag()).fold(gauges.lag, u64::max);
        deliveries += live.deliveries.0.take();
    }
    metrics::delivered(V::NAME, deliveries);
    metrics::surveyed(V::NAME, gauges);
}
