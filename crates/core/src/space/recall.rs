//! Letting a command use what was fetched for it beforehand.
//!
//! A rule does no I/O, so a route fetches the old event that a request names. By the time that the rule runs,
//! the log may have been rewound, and the state know nothing of that event.

use tidewire_protocol::Cursor;

use super::{Space, SpaceError, Stamped, StateMachine, Tx, Version};
use crate::Refusal;

/// Which load of a space's state something was fetched beside. Without it, a rule could act on an event that a
/// rewind has since undone. The default is for when nothing was fetched.
#[derive(Clone, Copy, Default)]
pub struct LoadGeneration {
    loads: Option<u32>,
}

impl LoadGeneration {
    /// The load that `version` descends from.
    pub fn on<V>(version: &Version<V>) -> Self {
        Self { loads: Some(version.loads) }
    }

    /// Refuses a command if the state has been loaded afresh since.
    pub fn holds_in<V: StateMachine>(self, tx: &Tx<V>) -> Result<(), SpaceError> {
        match self.loads {
            Some(loads) if loads != tx.base.loads => {
                Err(SpaceError::Overtaken("the history changed while this was read; try again"))
            }
            _ => Ok(()),
        }
    }
}

impl<V: StateMachine> Space<V> {
    /// The event at `cursor`, if the log has it, and this node's state has it too.
    pub async fn recall(
        &self,
        cursor: Option<Cursor>,
    ) -> Result<(Option<Stamped<V>>, LoadGeneration), Refusal> {
        let Some(cursor) = cursor else { return Ok((None, LoadGeneration::default())) };
        self.refresh().await?;
        let version = self.version();
        let event = self.event_at(cursor).await?.filter(|_| cursor.seq() <= version.head.cursor.seq());
        Ok((event, LoadGeneration::on(&version)))
    }
}
