//! Has each caller wait behind its own work, so that it cannot fill a queue that others use too.

use std::sync::Arc;

use dashmap::DashMap;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::Holder;

pub struct Throttle {
    per_caller: u32,
    by_holder: DashMap<Holder, Arc<Semaphore>>,
}

impl Throttle {
    pub fn new(per_caller: u32) -> Self {
        Self { per_caller: per_caller.max(1), by_holder: DashMap::new() }
    }

    /// Waits until the caller has room for `amount` more, in the order asked. The operator never waits.
    pub async fn acquire(&self, holder: Holder, amount: u32) -> Option<OwnedSemaphorePermit> {
        if holder == Holder::OPERATOR {
            return None;
        }
        let new = || Arc::new(Semaphore::new(self.per_caller as usize));
        let room = self.by_holder.entry(holder).or_insert_with(new).clone();
        room.acquire_many_owned(amount.min(self.per_caller)).await.ok()
    }

    pub fn forget_idle(&self) {
        self.by_holder.retain(|_, room| Arc::strong_count(room) > 1);
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_caller_waits_for_its_own_work_and_for_nobody_else_s() {
        let throttle = Throttle::new(2);
        let first = throttle.acquire(Holder(1), 9).await;
        throttle.forget_idle();
        let mut second = Box::pin(throttle.acquire(Holder(1), 1));
        assert!((&mut second).now_or_never().is_none());
        assert!(throttle.acquire(Holder(2), 2).now_or_never().is_some());
        drop(first);
        assert!(second.now_or_never().is_some());
        throttle.forget_idle();
        assert!(throttle.by_holder.is_empty());
    }
}
