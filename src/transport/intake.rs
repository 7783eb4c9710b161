//! One budget for all the bodies and messages that a node is receiving or has yet to answer.

use std::sync::Arc;

use bytes::Bytes;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::{limits::Limits, refusal::Refusal};

/// This much of each is not counted. It is all that a stranger may send, so strangers cannot use the budget
/// up, and all that a ban needs, so the operator can act when others have.
const FREE_BYTES: usize = 64 << 10;

pub struct Intake {
    /// One permit per byte.
    budget: Arc<Semaphore>,
    max_bytes: usize,
}

/// What one body or message holds of the budget, until it is dropped.
#[derive(Default)]
pub struct Share(Option<OwnedSemaphorePermit>);

impl Share {
    /// The same bytes, which keep the share for as long as they are in memory.
    pub fn attach_to(self, bytes: Bytes) -> Bytes {
        if self.0.is_none() { bytes } else { Bytes::from_owner(Counted { bytes, _share: self }) }
    }
}

struct Counted {
    bytes: Bytes,
    _share: Share,
}

impl AsRef<[u8]> for Counted {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Intake {
    pub fn new(limits: &Limits) -> Self {
        let max_bytes = limits.max_incoming_bytes.max(limits.max_request_bytes).min(u32::MAX as usize);
        Self { budget: Arc::new(Semaphore::new(max_bytes)), max_bytes }
    }

    pub fn held_bytes(&self) -> usize {
        self.max_bytes - self.budget.available_permits()
    }

    /// Makes `share` stand for `bytes` that have arrived. An announced length costs its sender nothing, so
    /// it reserves nothing. Nor does this wait: bodies that each lack their end would wait for each other.
    pub fn resize(&self, share: &mut Share, bytes: usize) -> Result<(), Refusal> {
        let due = bytes.saturating_sub(FREE_BYTES);
        let held = share.0.as_ref().map_or(0, OwnedSemaphorePermit::num_permits);
        if due <= held {
            drop(share.0.as_mut().and_then(|permit| permit.split(held - due)));
            return Ok(());
        }
        let more = u32::try_from(due - held).ok();
        let more = more.and_then(|more| self.budget.clone().try_acquire_many_owned(more).ok());
        let more = more.ok_or_else(|| {
            let message = format!("the limit is {} bytes of large requests in flight", self.max_bytes);
            Refusal::unavailable("overloaded", message)
        })?;
        match &mut share.0 {
            Some(permit) => permit.merge(more),
            None => share.0 = Some(more),
        }
        Ok(())
    }
}
