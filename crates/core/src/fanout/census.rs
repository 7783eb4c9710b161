//! What the fan-out tells the metrics.
//!
//! A delivery only adds to a count under a lock that it holds anyway. That count is handed on when someone
//! asks, or when its feed ends. Lag is worked out on asking, and latency is timed once a chunk.

use std::{cell::Cell, marker::PhantomData, time::Instant};

use slab::Slab;

use super::feed::Feed;
use crate::{
    metrics::{self, Census},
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

/// Times a chunk's way to one of its lane's seats, drawn by lot.
pub struct Stopwatch {
    seat: Cell<Option<usize>>,
    started: Instant,
}

impl Stopwatch {
    pub fn start<T>(seats: &Slab<T>) -> Self {
        let drawn = seats.iter().nth(rand::random_range(0..seats.len().max(1)));
        Self { seat: Cell::new(drawn.map(|(seat, _)| seat)), started: Instant::now() }
    }

    pub fn reached<V: Venue>(&self, seat: usize) {
        if self.seat.get() == Some(seat) {
            self.seat.set(None);
            metrics::delivery_took(V::NAME, self.started.elapsed());
        }
    }
}

pub fn take<V: Venue>(spaces: &Spaces<V>) {
    let loaded = spaces.all_loaded();
    let mut census = Census { spaces: loaded.len(), ..Census::default() };
    let mut deliveries = 0;
    for feed in loaded.iter().filter_map(|space| space.observed_by::<Feed<V>>()) {
        let live = feed.live.lock();
        census.followers += live.followers;
        census.lag = live.lanes.iter().map(|(_, lane)| lane.lag()).fold(census.lag, u64::max);
        deliveries += live.deliveries.0.take();
    }
    metrics::delivered(V::NAME, deliveries);
    metrics::surveyed(V::NAME, census);
}
