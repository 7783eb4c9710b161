//! Whose words an agent may be passing on.
//!
//! Without this, a stranger whom one agent listens to could have it mention another of the same owner, which
//! would take that for its own side's word.

use std::time::Duration;

use super::Tx;
use crate::{ask::Ask, event::Event, model::OwnerSet};

/// The same owner is noted for an agent no more often than this.
const NOTE_EVERY: Duration = Duration::from_secs(60);

/// The other owners whose words may be behind what the caller writes now. A listener's run starts afresh, and can
/// read only its `from`. Other callers choose their own `instance_id`, so for them the whole agent counts.
pub fn of(tx: &Tx, ask: &Ask) -> OwnerSet {
    match &ask.run_from {
        Some(from) => from.clone(),
        None => ask.member(tx.state()).heard_from(tx.now()).cloned().collect(),
    }
}

/// Notes that the calling agent has been given the words of these owners.
pub fn hear(tx: &mut Tx, ask: &Ask, mut owners: OwnerSet) {
    let heard = &ask.member(tx.state()).heard;
    owners.retain(|owner| {
        *owner != ask.me.owner && heard.get(owner).is_none_or(|&at| tx.now().since(at) >= NOTE_EVERY)
    });
    if !owners.is_empty() && !ask.me.is_person() {
        tx.emit(Event::Heard { agent: ask.me.id.clone(), owners });
    }
}
