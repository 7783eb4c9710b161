//! Makes one socket's frames take effect in the order sent, without each write waiting for the last.
//!
//! One frame at a time holds the turn. A write passes it on once it is queued on its space; anything that
//! reads first waits for the writes before it. All of this happens inside the socket's one task.

use std::sync::{
    Arc,
    atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed},
};

use tidewire_log::SpaceId;
use tokio::sync::Notify;

use super::fence::{Fences, Fingerprint, Write};
use crate::{Refusal, space::Gate};

#[derive(Default)]
pub struct Order {
    /// Turns given out and turns passed on; one is held while they differ.
    given: AtomicU64,
    passed: AtomicU64,
    writes: AtomicUsize,
    written: Notify,
    pub fences: Fences,
}

#[derive(Clone)]
pub struct Turn {
    order: Arc<Order>,
    number: u64,
    frame: Fingerprint,
}

/// A write that is queued and not yet answered.
pub struct Writing(Arc<Order>);

impl Order {
    pub fn is_free(&self) -> bool {
        self.given.load(Relaxed) == self.passed.load(Relaxed)
    }

    pub fn next_turn(self: &Arc<Self>, frame: Fingerprint) -> Turn {
        Turn { order: self.clone(), number: self.given.fetch_add(1, Relaxed) + 1, frame }
    }

    pub fn is_writing(&self) -> bool {
        self.writes.load(Relaxed) > 0
    }
}

impl Turn {
    /// Lets the next frame begin. Passing again does nothing.
    pub fn pass(&self) {
        self.order.passed.fetch_max(self.number, Relaxed);
    }

    pub fn pass_while_writing(&self) -> Writing {
        self.order.writes.fetch_add(1, Relaxed);
        self.pass();
        Writing(self.order.clone())
    }

    pub async fn after_earlier_writes(&self) {
        loop {
            let written = self.order.written.notified();
            if !self.order.is_writing() {
                return;
            }
            written.await;
        }
    }

    pub fn is_passed(&self) -> bool {
        self.order.passed.load(Relaxed) >= self.number
    }

    pub fn fences(&self) -> &Fences {
        &self.order.fences
    }

    /// This frame's write was refused for load, so later ones must not get ahead of it.
    pub fn raise_fence(&self, space: Option<&SpaceId>) {
        self.fences().raise(space, Write { number: self.number, fingerprint: self.frame });
    }

    /// Refuses a write that would land ahead of one that was refused.
    pub async fn pass_fences(&self, space: &SpaceId) -> Result<(), Refusal> {
        if self.fences().cover(space) {
            self.after_earlier_writes().await;
            self.fences().lower_for(space, self.frame);
        }
        self.check(space)
    }
}

impl Gate for Turn {
    fn check(&self, space: &SpaceId) -> Result<(), Refusal> {
        self.fences().check(space, self.number)
    }

    fn failed(&self, space: &SpaceId) {
        self.raise_fence(Some(space));
    }
}

impl Drop for Writing {
    fn drop(&mut self) {
        if self.0.writes.fetch_sub(1, Relaxed) == 1 {
            self.0.written.notify_waiters();
        }
    }
}
