//! What a loaded space takes of the node's budgets, and in whose share.
//!
//! A space is in the share of whoever loaded it or last began to follow it, since that caller keeps it in memory.

use std::sync::Arc;

use super::{Space, StateMachine, store::SMALL_STATE_BYTES};
use crate::{
    Refusal,
    access::{Budget, Hold, Holder},
};

pub struct Footprint {
    /// Among the loaded spaces.
    place: Hold,
    state: Hold,
    /// The [weight](StateMachine::weight) that `state` stands for.
    weight: usize,
}

impl Footprint {
    pub fn new(place: Hold) -> Self {
        Self { place, state: Hold::default(), weight: SMALL_STATE_BYTES }
    }

    pub fn is_heavy(&self) -> bool {
        self.weight > SMALL_STATE_BYTES
    }
}

impl<V: StateMachine> Space<V> {
    /// Moves the space into a follower's share.
    pub(super) fn hand_to(&self, holder: Holder, places: &Arc<Budget>) -> Result<(), Refusal> {
        self.making_room(|Footprint { place, state, weight }| {
            self.store.states.resize(state, holder, *weight)?;
            places.resize(place, holder, 1)
        })
    }

    /// Takes room for a state that has grown. A follower whose share is full must not stop a `writer`, whose own
    /// share is then used.
    pub(super) fn reserve(&self, state: &V, writer: Option<Holder>) -> Result<(), Refusal> {
        let weight = state.weight();
        if weight <= SMALL_STATE_BYTES {
            return Ok(());
        }
        self.making_room(|footprint| {
            if weight > footprint.weight {
                let mut take = |holder| self.store.states.resize(&mut footprint.state, holder, weight);
                let holder = footprint.place.holder().unwrap_or(Holder::OPERATOR);
                take(holder).or_else(|refusal| writer.map_or(Err(refusal), take))?;
                footprint.weight = weight;
            }
            Ok(())
        })
    }

    /// Gives back the room that the current state does not need.
    pub(super) fn release(&self) {
        let footprint = &mut *self.footprint.lock();
        if let Some(holder) = footprint.state.holder() {
            footprint.weight = self.version().state.weight().clamp(SMALL_STATE_BYTES, footprint.weight);
            // Holding less is never refused.
            self.store.states.resize(&mut footprint.state, holder, footprint.weight).ok();
        }
    }

    /// Spaces that nobody uses give way before anyone is refused.
    fn making_room(&self, take: impl Fn(&mut Footprint) -> Result<(), Refusal>) -> Result<(), Refusal> {
        if take(&mut self.footprint.lock()).is_ok() {
            return Ok(());
        }
        self.spaces.upgrade().inspect(|spaces| spaces.unload_heavy());
        take(&mut self.footprint.lock())
    }
}
