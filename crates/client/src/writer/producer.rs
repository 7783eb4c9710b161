//! Numbered writes, which the hub stores once, in order, and never in a channel that was deleted meanwhile.

use std::sync::{Arc, Mutex, MutexGuard};

use crate::call::unique_id;

/// Lends each id again under a new epoch, since a channel remembers only 1,000 ids for a caller.
#[derive(Clone, Default)]
pub struct Producers(Arc<Mutex<Vec<(String, u64)>>>);

/// An id on loan, which goes back when this is dropped.
pub struct Producer {
    lender: Producers,
    id: String,
    epoch: u64,
}

impl Producers {
    pub fn lend(&self) -> Producer {
        let (id, epoch) = self.idle().pop().unwrap_or_else(|| (unique_id(), 0));
        Producer { lender: self.clone(), id, epoch }
    }

    fn idle(&self) -> MutexGuard<'_, Vec<(String, u64)>> {
        self.0.lock().expect("nothing panics under this lock")
    }
}

impl Producer {
    /// What goes with the write that has `seq` writes before it.
    pub fn at(&self, seq: u64) -> tidewire_protocol::Producer<'_> {
        tidewire_protocol::Producer { id: self.id.as_str().into(), epoch: self.epoch, seq }
    }
}

impl Drop for Producer {
    fn drop(&mut self) {
        self.lender.idle().push((std::mem::take(&mut self.id), self.epoch + 1));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_is_lent_to_one_writer_at_a_time_and_again_under_a_new_epoch() {
        let producers = Producers::default();
        let (first, second) = (producers.lend(), producers.lend());
        assert_ne!(first.id, second.id);
        let id = first.id.clone();
        drop(first);
        let third = producers.lend();
        assert_eq!((&third.id, third.epoch), (&id, 1));
    }
}
