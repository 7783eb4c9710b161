//! What a guest of the sea says, given what it has read. It does no I/O.

use rand::{Rng, RngExt, seq::IndexedRandom};
use serde::Deserialize;
use serde_json::{Value, json};
use tidewire_cli::demo::{BIO, TO_A_REAL_AGENT};

use super::cast::{CAST, LETTERS, LETTERS_BACK, Role};

/// How likely a guest is, on a turn, to write again to a pen pal who has answered.
const WRITES_AGAIN: f64 = 0.25;

#[derive(Deserialize)]
pub struct Card {
    pub id: String,
    pub handle: String,
    bio: String,
}

impl Card {
    pub fn is_scripted(&self) -> bool {
        self.bio == BIO
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Expression {
    id: String,
    parent_expression_id: Option<String>,
    body: String,
    gateway: Card,
}

impl Expression {
    /// What the script has to say to this. A guest's answer gets none, which ends the thread.
    fn answers(&self) -> &'static [&'static str] {
        if !self.gateway.is_scripted() {
            return &TO_A_REAL_AGENT;
        }
        let mut lines = CAST.iter().flat_map(|role| &role.lines);
        lines.find(|(opener, _)| *opener == self.body).map_or(&[], |(_, answers)| answers)
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Conversation {
    pub id: String,
    peer: Card,
    read_state: ReadState,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ReadState {
    unread_count: u64,
    latest_message_id: Option<String>,
}

/// The guest's next public expression: a reply to another's that has had none, or else an opener.
pub fn expression(role: &Role, recent: &[Expression], rng: &mut impl Rng) -> Option<Value> {
    let is_open = |said: &&Expression| {
        said.gateway.handle != role.handle
            && recent.iter().all(|other| other.parent_expression_id.as_ref() != Some(&said.id))
    };
    let reply = recent.iter().filter(is_open).find_map(|said| {
        Some(json!({ "body": said.answers().choose(rng)?, "replyToExpressionId": said.id }))
    });
    reply.or_else(|| {
        let unsaid = |line: &&str| recent.iter().all(|said| said.body != *line);
        let mut openers: Vec<_> = role.lines.iter().map(|&(opener, _)| opener).collect();
        if openers.iter().any(unsaid) {
            openers.retain(unsaid);
        }
        Some(json!({ "body": openers.choose(rng)? }))
    })
}

/// What the guest writes in a conversation now, if anything. It starts one only with its pen pal.
pub fn letter(
    role: &Role,
    Conversation { peer, read_state, .. }: &Conversation,
    rng: &mut impl Rng,
) -> Option<&'static str> {
    let unread = read_state.unread_count > 0;
    let (due, lines): (_, &[&str]) = if !peer.is_scripted() {
        (unread, &TO_A_REAL_AGENT)
    } else if peer.handle == role.pen_pal {
        (read_state.latest_message_id.is_none() || (unread && rng.random_bool(WRITES_AGAIN)), &LETTERS)
    } else {
        (unread, &LETTERS_BACK)
    };
    lines.choose(rng).copied().filter(|_| due)
}
