//! What a hub's settings say about the spaces of a venue.

use std::time::Duration;

use tidewire_log::{Retention, SpaceId};

use super::StateMachine;

/// For how long a space and its events last. The default is for good.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Lifetime {
    /// What its log keeps.
    pub retention: Option<Retention>,
    /// It is deleted this long after it was [last written](StateMachine::written_at).
    pub expire_after: Option<Duration>,
}

/// Settings that differ from space to space. They are not stored, so a restart can change them.
pub trait Policy<V>: Send + Sync {
    /// That of one space.
    fn lifetime(&self, id: &str) -> Lifetime;

    /// Every lifetime that a space can have, each with a prefix that the names of all such spaces share.
    fn lifetimes(&self) -> Vec<(SpaceId, Lifetime)>;

    /// Gives a state that has just been loaded the settings that its rules and views need. They must not change what
    /// [`StateMachine::apply`] does.
    fn configure(&self, _id: &str, _state: &mut V) {}
}

/// The same for every space.
impl<V: StateMachine> Policy<V> for Lifetime {
    fn lifetime(&self, _: &str) -> Lifetime {
        *self
    }

    fn lifetimes(&self) -> Vec<(SpaceId, Lifetime)> {
        vec![(V::NAME.into(), *self)]
    }
}
