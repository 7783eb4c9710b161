//! Commands that wait for an event, and then join the very batch that holds it.
//!
//! A caller that reacts to an event with a write would otherwise wait for two commits, one after the other.
//! Standing by is only a shortcut: an event from another node calls nobody, so the caller must also watch.

use std::{collections::HashMap, sync::Arc};

use tidewire_log::Topic;
use tokio::sync::oneshot;

use super::{Command, Job, Outcome, Space, Stamped, StateMachine};
use crate::Refusal;

pub struct Standbys<V: StateMachine> {
    by_topic: HashMap<Topic, Vec<(u64, Job<V>)>>,
    last_number: u64,
}

impl<V: StateMachine> Default for Standbys<V> {
    fn default() -> Self {
        Self { by_topic: HashMap::new(), last_number: 0 }
    }
}

impl<V: StateMachine> Standbys<V> {
    /// Takes out the commands that wait for any of `events`, the longest waiting first.
    pub(super) fn called_by(&mut self, events: &[Arc<Stamped<V>>]) -> Vec<Job<V>> {
        if self.by_topic.is_empty() {
            return Vec::new();
        }
        let topics = events.iter().flat_map(|stamped| V::topics(&stamped.event));
        topics.filter_map(|topic| self.by_topic.remove(&topic)).flatten().map(|(_, job)| job).collect()
    }

    fn withdraw(&mut self, topic: &Topic, number: u64) {
        let Some(waiting) = self.by_topic.get_mut(topic) else { return };
        waiting.retain(|&(each, _)| each != number);
        if waiting.is_empty() {
            self.by_topic.remove(topic);
        }
    }
}

/// Dropping it withdraws the command, unless that has been called already.
pub struct Standby<'a, V: StateMachine> {
    space: &'a Space<V>,
    topic: Topic,
    number: u64,
    answered: oneshot::Receiver<Result<Outcome, Refusal>>,
}

impl<V: StateMachine> Space<V> {
    /// Runs `command` at the end of the next batch of this node's that files an event under `topic`.
    pub fn stand_by(&self, topic: Topic, command: Command<V>) -> Standby<'_, V> {
        let (answer, answered) = oneshot::channel();
        let inbox = &mut *self.inbox.lock();
        let Standbys { by_topic, last_number } = &mut **inbox.standbys.get_or_insert_default();
        *last_number += 1;
        by_topic.entry(topic.clone()).or_default().push((*last_number, Job { command, answer, _room: None }));
        Standby { space: self, topic, number: *last_number, answered }
    }
}

impl<V: StateMachine> Standby<'_, V> {
    /// Stops standing by. Returns the command's answer if it was called.
    pub async fn end(mut self) -> Option<Result<Outcome, Refusal>> {
        self.withdraw();
        (&mut self.answered).await.ok()
    }

    fn withdraw(&self) {
        self.space.inbox.lock().standbys.iter_mut().for_each(|all| all.withdraw(&self.topic, self.number));
    }
}

impl<V: StateMachine> Drop for Standby<'_, V> {
    fn drop(&mut self) {
        self.withdraw();
    }
}
