//! Letting a command use what was fetched for it beforehand.
//!
//! A rule does no I/O, so a route fetches the old event that a request names. By the time that the rule runs,
//! the log may have been rewound, and the state know nothing of that event.

use tidewire_protocol::Cursor;

use super::{Space, Stamped, Tx, Venue, Version};
use crate::refusal::Refusal;

/// The code of the refusal that asks for a request to be prepared and decided again.
pub const OVERTAKEN: &str = "overtaken";

/// The history that something was fetched from. The default is for when nothing was.
#[derive(Clone, Copy, Default)]
pub struct Footing {
    loads: Option<u32>,
}

impl Footing {
    pub fn on<V>(version: &Version<V>) -> Self {
        Self { loads: Some(version.loads) }
    }

    /// Refuses a command if the state has been loaded afresh since.
    pub fn holds_in<V: Venue>(self, tx: &Tx<V>) -> Result<(), Refusal> {
        match self.loads {
            Some(loads) if loads != tx.base.loads => {
                Err(Refusal::unavailable(OVERTAKEN, "the history changed while this was read; try again"))
            }
            _ => Ok(()),
        }
    }
}

impl<V: Venue> Space<V> {
    /// The event at `cursor`, if the log has it, and this node's state has it too.
    pub async fn recall(&self, cursor: Option<Cursor>) -> Result<(Option<Stamped<V>>, Footing), Refusal> {
        let Some(cursor) = cursor else { return Ok((None, Footing::default())) };
        self.refresh().await?;
        let version = self.version();
        let event = self.event_at(cursor).await?.filter(|_| cursor.seq() <= version.head.cursor.seq());
        Ok((event, Footing::on(&version)))
    }
}
