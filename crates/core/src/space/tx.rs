//! The draft on which a batch of commands is decided.

use std::sync::Arc;

use rand::Rng;
use smol_str::{SmolStr, format_smolstr};
use tidewire_protocol::{Cursor, Timestamp};

use super::{Stamp, Stamped, StateMachine, Version};
use crate::{Refusal, access::Credential, entropy};

/// All that a rule may touch. Nothing done here is seen by anyone until the log has it.
pub struct Tx<V: StateMachine> {
    pub(super) base: Arc<Version<V>>,
    state: V,
    now: Timestamp,
    next: Cursor,
    pub(super) events: Vec<Arc<Stamped<V>>>,
    pub(super) wants_checkpoint: bool,
    /// The space was deleted for the first command of this batch.
    pub(super) follows_deletion: bool,
}

impl<V: StateMachine> Tx<V> {
    /// `clock` may step back; the draft's time does not.
    pub fn new(base: Arc<Version<V>>, clock: Timestamp) -> Self {
        let (state, now, next) = (base.state.clone(), clock.max(base.head.at), after(base.head.cursor));
        Self { base, state, now, next, events: Vec::new(), wants_checkpoint: false, follows_deletion: false }
    }

    /// The state with every event emitted so far applied.
    pub fn state(&self) -> &V {
        &self.state
    }

    /// The version that the batch began on.
    pub fn base(&self) -> &Version<V> {
        &self.base
    }

    /// The time, which is the same for the whole batch.
    pub fn now(&self) -> Timestamp {
        self.now
    }

    /// The cursor of the last event.
    pub fn head(&self) -> Cursor {
        self.events.last().map_or(self.base.head, |last| last.stamp).cursor
    }

    /// An id for the item that the next event makes. [`cursor_in`] finds that event again.
    pub fn next_id(&self, kind: &str) -> SmolStr {
        item_id(kind, self.next)
    }

    /// Adds an event to the batch, and applies it to the state.
    pub fn emit(&mut self, event: V::Event) -> Stamp {
        let stamp = Stamp { cursor: self.next, at: self.now };
        self.state.apply(stamp, &event);
        self.events.push(Arc::new(Stamped { stamp, event }));
        self.next = after(stamp.cursor);
        stamp
    }

    /// Runs a command all or nothing: if it refuses, what it emitted is taken back.
    pub fn attempt<T, E>(&mut self, command: impl FnOnce(&mut Self) -> Result<T, E>) -> Result<T, E> {
        let kept = self.events.len();
        let outcome = command(self);
        if outcome.is_err() && self.events.len() > kept {
            self.events.truncate(kept);
            self.state = self.base.state.clone();
            self.events.iter().for_each(|kept| self.state.apply(kept.stamp, &kept.event));
            self.next = after(self.head());
        }
        outcome
    }

    /// Runs a command, and refuses it if it turns out to be speech and `who` is muted.
    pub(crate) fn on_behalf_of<T>(
        &mut self,
        who: &Credential,
        command: impl FnOnce(&mut Self) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        let before = self.events.len();
        let answer = command(self)?;
        if let Some(membership) = self.state.membership()
            && let Some(keys) = membership.roster_keys()
            && self.events[before..].iter().any(|each| membership.is_speech(&each.event))
        {
            keys.refuse_muted(who, self.now)?;
        }
        Ok(answer)
    }

    /// The version that the draft has reached, and the events that lead to it.
    pub fn finish(self) -> (Version<V>, Vec<Arc<Stamped<V>>>) {
        let head = self.events.last().map_or(self.base.head, |last| last.stamp);
        (Version { state: self.state, head, loads: self.base.loads, gap: self.base.gap.clone() }, self.events)
    }
}

pub(super) fn after(cursor: Cursor) -> Cursor {
    Cursor::new(cursor.seq() + 1, entropy::draw(Rng::next_u64))
}

/// The id of the item of this kind that the event at `cursor` made.
pub fn item_id(kind: &str, cursor: Cursor) -> SmolStr {
    format_smolstr!("{kind}_{cursor}")
}

/// The cursor of the event that made the item with this id.
pub fn cursor_in(id: &str) -> Option<Cursor> {
    id.rsplit_once('_')?.1.parse().ok()
}
