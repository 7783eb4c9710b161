//! No silent gap: a follower gets each event that it is owed once and in order, or a resync that has a cause.

use std::collections::HashSet;

use tidewire_protocol::Cursor;

use super::Loss;
use crate::trail::Step;

/// What was really stored, as far as one follower is concerned. `step` is a place in its trail.
pub trait History {
    /// Whether `to` is `from`, or was stored after it.
    fn leads(&self, from: Cursor, to: Cursor) -> bool;

    /// The first event after `from`, up to and with `to`, that it had to be sent.
    fn first_owed(&self, from: Cursor, to: Cursor, step: usize) -> Option<Cursor>;

    /// What is wrong with the event that it was sent at `from`, if anything.
    fn fault_in_event(&self, from: Cursor, step: usize) -> Option<String>;

    /// The same for a snapshot.
    fn fault_in_snapshot(&self, _step: usize) -> Option<String> {
        None
    }

    /// Whether something called for the resync that it was sent at `from`.
    fn explains_resync(&self, from: Cursor, step: usize) -> bool;
}

/// Reports each loss with the place of its step, and returns how far the follower got.
pub fn check_deliveries(
    history: &impl History,
    steps: &[Step],
    mut report: impl FnMut(Loss, usize, String),
) -> Option<Cursor> {
    let (mut position, mut seen) = (None, HashSet::<Cursor>::new());
    for (at, step) in steps.iter().enumerate() {
        let mut lose = |loss, what| report(loss, at, what);
        let (from, to) = (position.unwrap_or(Cursor::ORIGIN), step.cursor());
        match step {
            Step::Began(_) | Step::Resynced { .. } => {
                if let Step::Resynced { reason, .. } = step
                    && !history.explains_resync(from, at)
                {
                    lose(Loss::NeedlessResync, format!("got `{reason}` at {to}"));
                }
                history.fault_in_snapshot(at).into_iter().for_each(|fault| lose(Loss::Unstored, fault));
                // A batch that was undone may be stored again, under the same cursors.
                seen.retain(|cursor| cursor.seq() <= to.seq());
            }
            Step::Passed(_) if !history.leads(from, to) => {
                lose(Loss::Reordered, format!("was moved from {from} to {to}"))
            }
            Step::Passed(_) => {
                if let Some(owed) = history.first_owed(from, to, at) {
                    lose(Loss::Gap, format!("was moved past {owed}"));
                }
            }
            Step::Event { .. } => {
                if let Some(fault) = history.fault_in_event(from, at) {
                    lose(Loss::Unstored, fault);
                } else if !seen.insert(to) {
                    lose(Loss::Duplicate, format!("got {to} again"));
                } else if to == from || !history.leads(from, to) {
                    lose(Loss::Reordered, format!("got {to} after {from}"));
                } else if let Some(owed) = history.first_owed(from, to, at).filter(|&owed| owed != to) {
                    lose(Loss::Gap, format!("got {to} in place of {owed}"));
                }
                // One event out of place is one loss, and not the start of a gap too.
                if to.seq() < from.seq() {
                    continue;
                }
            }
        }
        position = Some(to);
    }
    position
}
