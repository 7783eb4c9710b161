//! What the core needs of a space's state: how events change it, and what time alone does to it.

use std::time::Duration;

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tidewire_log::{BlobFate, Topics};
use tidewire_protocol::{Cursor, Timestamp};

use super::Tx;
use crate::access::{Credential, MemberKeys, roster::MemberId};

/// The state of one space. The core stores its events in order, and folds them into it on every node.
///
/// No method does I/O or reads a clock. Cloning must be cheap, since each batch is decided on a clone.
pub trait StateMachine: Clone + Default + Serialize + DeserializeOwned + Send + Sync + 'static {
    /// What the log stores.
    type Event: Serialize + DeserializeOwned + Send + Sync;

    /// Its spaces are named `NAME` or `NAME:…`.
    const NAME: &'static str;
    /// The version of the serialized state. A checkpoint of another version stops the space.
    const FORMAT: u32;
    /// No event sets a deadline less than this ahead. The core then asks for [`Self::deadline`] that seldom,
    /// so finding it may take a scan.
    const NOTICE: Duration = Duration::ZERO;
    /// Whether its spaces can be [deleted](crate::transport::Call::delete), or [expire](super::Lifetime::expire_after).
    const IS_DELETABLE: bool = false;

    /// Changes the state by an event that is stored, or about to be. It cannot refuse.
    fn apply(&mut self, at: Stamp, event: &Self::Event);

    /// What the event is filed under, besides [`EVERYTHING`](tidewire_log::EVERYTHING).
    fn topics(_event: &Self::Event) -> Topics {
        Topics::new()
    }

    /// The blobs that storing this event keeps or deletes.
    fn blobs(_event: &Self::Event) -> Vec<BlobFate> {
        Vec::new()
    }

    /// About how many bytes it holds, if callers can make many such states large. It is asked after every command,
    /// and one that would take the node past `max_state_bytes` is refused.
    fn weight(&self) -> usize {
        0
    }

    /// When [`Self::expire`] next has work, on a node that has been up since `up_since`. That may put the work off, and
    /// never makes any.
    fn deadline(&self, _up_since: Timestamp) -> Option<Timestamp> {
        None
    }

    /// Emits the events of every deadline that has passed.
    fn expire(_tx: &mut Tx<Self>, _up_since: Timestamp) {}

    /// Emits the events that take out of the state what retention is about to take out of the log. It ends each batch
    /// that stores anything.
    fn trim(_tx: &mut Tx<Self>) {}

    /// The time that expiry counts from. It must not be before the space's first event.
    fn written_at(&self) -> Option<Timestamp> {
        None
    }

    /// When the space is to be deleted, if its events say so. That overrules its [`Lifetime`](super::Lifetime). File the
    /// event that first says so under [`EXPIRING`](tidewire_log::EXPIRING), and never bring the time forward.
    fn expires_at(&self) -> Option<Timestamp> {
        None
    }

    /// The state that a deletion at `now` leaves. It must hold no name and no text.
    fn after_deletion(&self, _now: Timestamp) -> Self {
        Self::default()
    }

    /// Records that these members showed signs of life in the last few seconds.
    fn seen(_tx: &mut Tx<Self>, _members: &[MemberId]) {}

    /// `Some(self)`, if it issues keys. Otherwise a key that names one of its spaces is refused without loading that.
    fn membership(&self) -> Option<&dyn Membership<Self::Event>> {
        None
    }
}

/// The keys that a space has issued. `Event` is its [`StateMachine::Event`].
pub trait Membership<Event> {
    /// The member that holds the credential.
    fn member(&self, who: &Credential) -> Option<&MemberId>;

    /// The keys of its [`Roster`](crate::access::roster::Roster), if it has one. The core then enforces mutes and
    /// bans, closes the connections of a key that ends, and keeps the space in memory.
    fn roster_keys(&self) -> Option<&MemberKeys> {
        None
    }

    /// Whether a muted member is refused a command that emits this.
    fn is_speech(&self, _event: &Event) -> bool {
        false
    }
}

pub(crate) fn roster_keys<V: StateMachine>(state: &V) -> Option<&MemberKeys> {
    state.membership()?.roster_keys()
}

/// Where and when an event happened.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stamp {
    /// Its place in the log.
    pub cursor: Cursor,
    /// Its time, which never goes back within a space.
    pub at: Timestamp,
}

/// An event with its place in the log.
pub struct Stamped<V: StateMachine> {
    /// Where and when it happened.
    pub stamp: Stamp,
    /// What happened.
    pub event: V::Event,
}
