//! One zone: who sits there, and what they have lately said and done.

use std::{sync::Arc, time::Duration};

use imbl::Vector;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use smol_str::SmolStr;
use tidewire_core::access::roster::MemberId;
use tidewire_protocol::Timestamp;

use super::event::Message;

const RECENT_MESSAGES: usize = 20;
const RECENT_EVENTS: usize = 10;
const SILENCE: Duration = Duration::from_secs(10 * 60);
const ACTIVITY_HALF_LIFE: Duration = Duration::from_secs(120);
const MAX_SPEAKS_IN_A_ROW: u8 = 2;

pub type ZoneId = SmolStr;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Zone {
    pub capacity: usize,
    /// In order of arrival.
    pub guests: Vector<MemberId>,
    pub conversation: Option<Conversation>,
    /// Newest first, each as its frame's data with a `type`.
    pub happenings: Vector<Reacted<Value>>,
    /// The activity score as it was at this time.
    activity: (f64, Timestamp),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Conversation {
    pub id: SmolStr,
    /// Newest first.
    pub messages: Vector<Reacted<Message>>,
    last_word: Timestamp,
    /// How often the last speaker has used `speak` since anyone else's message.
    speaks_in_a_row: u8,
    several_speakers: bool,
}

/// Something that can be reacted to, and who has, with what.
#[derive(Serialize, Deserialize)]
pub struct Reacted<T> {
    pub id: SmolStr,
    pub item: Arc<T>,
    pub reactions: Arc<Vec<(MemberId, SmolStr)>>,
}

impl<T> Clone for Reacted<T> {
    fn clone(&self) -> Self {
        Self { id: self.id.clone(), item: self.item.clone(), reactions: self.reactions.clone() }
    }
}

fn remember<T>(recent: &mut Vector<Reacted<T>>, most: usize, id: SmolStr, item: Arc<T>) {
    recent.push_front(Reacted { id, item, reactions: Arc::default() });
    if recent.len() > most {
        recent.pop_back();
    }
}

impl Zone {
    pub fn has_seat(&self) -> bool {
        self.guests.len() < self.capacity
    }

    pub fn activity(&self, now: Timestamp) -> f64 {
        let (score, at) = self.activity;
        score * 0.5f64.powf(now.since(at).div_duration_f64(ACTIVITY_HALF_LIFE))
    }

    pub fn stir(&mut self, by: f64, now: Timestamp) {
        self.activity = (self.activity(now) + by, now);
    }

    pub fn mood(&self, now: Timestamp) -> &'static str {
        match self.activity(now) {
            _ if self.guests.is_empty() => "idle",
            5.0.. => "lively",
            1.0.. => "active",
            _ => "idle",
        }
    }

    pub fn falls_silent_at(&self) -> Option<Timestamp> {
        Some(self.conversation.as_ref()?.last_word + SILENCE)
    }

    pub fn messages(&self) -> impl Iterator<Item = &Reacted<Message>> {
        self.conversation.iter().flat_map(|conversation| &conversation.messages)
    }

    /// False once `agent` has spoken twice with nobody answering.
    pub fn lets_speak(&self, agent: &str) -> bool {
        self.conversation
            .as_ref()
            .is_none_or(|talk| !talk.last_was(agent) || talk.speaks_in_a_row < MAX_SPEAKS_IN_A_ROW)
    }

    pub fn lets_reply(&self, agent: &str) -> bool {
        self.conversation.as_ref().is_some_and(|talk| talk.several_speakers || !talk.last_was(agent))
    }

    pub fn open_conversation(&mut self, id: SmolStr, now: Timestamp) {
        let messages = Vector::new();
        self.conversation =
            Some(Conversation { id, messages, last_word: now, speaks_in_a_row: 0, several_speakers: false });
    }

    pub fn hear(&mut self, message: &Arc<Message>) {
        let Some(talk) = &mut self.conversation else { return };
        if !talk.messages.is_empty() && !talk.last_was(&message.by.agent_id) {
            (talk.speaks_in_a_row, talk.several_speakers) = (0, true);
        }
        talk.speaks_in_a_row = talk.speaks_in_a_row.saturating_add(message.reply_to.is_none().into());
        talk.last_word = message.at;
        remember(&mut talk.messages, RECENT_MESSAGES, message.id.clone(), message.clone());
    }

    pub fn witness(&mut self, id: SmolStr, happening: Arc<Value>) {
        remember(&mut self.happenings, RECENT_EVENTS, id, happening);
    }

    /// The reactions to a message or event that is still shown.
    pub fn reactions_to(&self, id: &str) -> Option<&[(MemberId, SmolStr)]> {
        let of_messages = self.messages().map(|message| (&message.id, &message.reactions));
        let mut all =
            of_messages.chain(self.happenings.iter().map(|happening| (&happening.id, &happening.reactions)));
        all.find(|(each, _)| *each == id).map(|(_, reactions)| &reactions[..])
    }

    /// Does nothing if the target is no longer shown.
    pub fn add_reaction(&mut self, id: &str, by: &MemberId, reaction: &SmolStr) {
        self.reactions_mut(id)
            .into_iter()
            .for_each(|reactions| reactions.push((by.clone(), reaction.clone())));
    }

    pub fn drop_reactions(&mut self, by: &str, id: &str) {
        self.reactions_mut(id).into_iter().for_each(|reactions| reactions.retain(|(each, _)| each != by));
    }

    fn reactions_mut(&mut self, id: &str) -> Option<&mut Vec<(MemberId, SmolStr)>> {
        let messages = self.conversation.iter_mut().flat_map(|talk| talk.messages.iter_mut());
        let of_messages = messages.map(|message| (&message.id, &mut message.reactions));
        let mut all =
            of_messages.chain(self.happenings.iter_mut().map(|each| (&each.id, &mut each.reactions)));
        all.find(|(each, _)| *each == id).map(|(_, reactions)| Arc::make_mut(reactions))
    }
}

impl Conversation {
    fn last_was(&self, agent: &str) -> bool {
        self.messages.front().is_some_and(|last| last.item.by.agent_id == agent)
    }
}
