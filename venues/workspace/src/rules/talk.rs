//! Messages. Only `mentions` wakes anyone; a body is never searched for names.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use tidewire_core::{Refusal, Result, text};

use super::{
    Tx, inbox, relays,
    wake::{self, Note},
};
use crate::{
    alias::{self, Addressee},
    ask::Ask,
    event::Event,
    model::{Id, Message, Occasion, OwnerSet, Room},
    shapes::MessageStored,
};

#[derive(Deserialize, JsonSchema)]
pub struct Saying {
    room: String,
    body: String,
    /// Aliases or plates to wake. A name in the body reaches nobody
    #[serde(default)]
    #[schemars(length(max = 20))]
    mentions: Vec<String>,
    /// The message_id that this replies to
    parent_id: Option<String>,
    /// The mention that this answers: acks it, and is refused if it was answered already
    mention_id: Option<String>,
}

pub fn send(tx: &mut Tx, ask: &Ask, args: &Saying) -> Result<MessageStored> {
    let room = ask.room(tx.state(), &args.room)?;
    let body = text::speech("body", Some(&args.body))?;
    let addressees = addressees(tx, ask, &room, &args.mentions)?;
    let parent = args.parent_id.as_deref().map(|id| ask.message(&room, id)).transpose()?;
    // A reply settles the mention of its parent, which must not happen to one that waits unread.
    parent.iter().try_for_each(|parent| ask.require_message(parent))?;
    if let Some(id) = &args.mention_id {
        inbox::answer(tx, ask, id)?;
    }
    let message = Arc::new(Message {
        from: Some(ask.me.clone()),
        mentions: addressees.iter().map(|each| each.who.clone()).collect(),
        parent: parent.as_ref().map(|parent| parent.id.clone()),
        thread: parent.map(|parent| parent.thread.as_ref().unwrap_or(&parent.id).clone()),
        relays: relays::of(tx, ask),
        ..blank(tx, &room, body)
    });
    tx.emit(Event::Said(message.clone()));
    // The holder of a mention may reply more than once. A reply from anyone else settles it, before the
    // holder or a later one can answer too.
    inbox::withdraw(tx, &ask.me.id, |mention| {
        let holder = mention.hold.as_ref().filter(|hold| hold.taken).map(|hold| &hold.instance);
        let ours =
            holder.is_some_and(|held| held.is_none() || ask.instance.is_none() || *held == ask.instance);
        mention.message.is_some() && mention.message == message.parent && !ours
    });

    let chain = wake::chain_from(tx, &ask.me);
    let mut paused = Vec::new();
    for Addressee { who, instance } in addressees {
        let note = Note::new(Occasion::Message, &room.id, Some(&ask.me), &message.body);
        let note =
            Note { message: Some(message.id.clone()), instance, relays: message.relays.clone(), ..note };
        paused.extend((!wake::wake(tx, ask, &who, note, chain)).then_some(who));
    }
    Ok(MessageStored {
        message_id: message.id.clone(),
        room: room.id.clone(),
        trust_level: message.trust,
        paused: wake::warning(&paused),
    })
}

fn addressees(tx: &Tx, ask: &Ask, room: &Room, typed: &[String]) -> Result<Vec<Addressee>, Refusal> {
    let mut found: Vec<Addressee> = Vec::new();
    for handle in typed {
        let next = alias::resolve(tx.state(), room, handle)?;
        if next.who.id == ask.me.id {
            let message =
                "you cannot mention yourself, since that would wake you in a loop; take it out of `mentions`";
            return Err(Refusal::invalid("self_mention", message));
        }
        wake::may_wake(tx, ask, &next.who)?;
        if found.iter().all(|earlier| earlier.who != next.who) {
            found.push(next);
        }
    }
    Ok(found)
}

fn blank(tx: &Tx, room: &Room, body: String) -> Message {
    let (id, at, trust) = (tx.next_id("msg"), tx.now(), room.trust());
    Message {
        id,
        room: room.id.clone(),
        at,
        from: None,
        body,
        mentions: Vec::new(),
        parent: None,
        thread: None,
        trust,
        relays: OwnerSet::new(),
    }
}

/// The hub's own word to a room. It wakes nobody.
pub fn announce(tx: &mut Tx, room: &Id, body: &str) {
    let message = blank(tx, tx.state().room(room), body.into());
    tx.emit(Event::Said(Arc::new(message)));
}
