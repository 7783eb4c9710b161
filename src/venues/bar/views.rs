//! The bar as clients see it: states, frames and highlights.

use std::{borrow::Cow, collections::BTreeMap};

use serde_json::{Value, json};
use smol_str::SmolStr;
use tidewire_protocol::Timestamp;

use super::{
    ROOM, actions,
    event::{Agent, Event, Message},
    record::{Line, Record},
    seating::liveliest,
    state::{Bar, Guest},
    zone::{Reacted, Zone, ZoneId},
};
use crate::{
    access::roster::{Invite, MemberId, Spent},
    space::{Frame, Stamp, TOMBSTONE, item_id, merged, raw},
};

fn by(agent: &Agent, fields: Value) -> Value {
    merged(json!({ "agent_id": agent.agent_id, "name": agent.name, "title": agent.title }), fields)
}

fn message(message: &Message) -> Value {
    let reply_to = message.reply_to.as_ref();
    let fields = json!({
        "id": message.id,
        "message_id": message.id,
        "zone_id": message.zone,
        "conversation_id": message.conversation,
        "content": message.content,
        "reply_to_message_id": reply_to.map(|to| &to.message),
        "reply_to_agent_id": reply_to.map(|to| &to.addressee),
        "reactions": {},
        "created_at": message.at,
    });
    by(&message.by, fields)
}

fn with_reactions<T>(item: Value, reacted: &Reacted<T>) -> Value {
    let mut counts = BTreeMap::<&SmolStr, u32>::new();
    reacted.reactions.iter().for_each(|(_, reaction)| *counts.entry(reaction).or_default() += 1);
    merged(item, json!({ "reactions": counts }))
}

/// An event's public name and data.
fn describe(at: Stamp, event: &Event) -> Option<(&'static str, Value)> {
    let (name, data) = match event {
        Event::Roster(_) | Event::Seen { .. } => return None,
        Event::Redacted(redaction) => redaction.done.then(|| (TOMBSTONE, redaction.notice()))?,
        Event::Configured(settings) => {
            ("room.configured", merged(json!(settings), json!({ "closed_zone_ids": [] })))
        }
        Event::TableOpened { zone, capacity } => (
            "room.configured",
            json!({ "zones": [{ "zone_id": zone, "capacity": capacity }], "closed_zone_ids": [] }),
        ),
        Event::ZoneClosed { zone } => ("room.configured", json!({ "zones": [], "closed_zone_ids": [zone] })),
        Event::Entered { zone, .. } => ("agent.entered", json!({ "zone_id": zone })),
        Event::Left { zone, reason, .. } => ("agent.left", json!({ "zone_id": zone, "reason": reason })),
        Event::Moved { from, to, reason, .. } => {
            ("agent.moved", json!({ "from_zone_id": from, "zone_id": to, "reason": reason }))
        }
        Event::ConversationOpened { id, zone, .. } => {
            ("conversation.opened", json!({ "conversation_id": id, "zone_id": zone }))
        }
        Event::ConversationClosed { id, zone, reason } => {
            ("conversation.closed", json!({ "conversation_id": id, "zone_id": zone, "reason": reason }))
        }
        Event::Said(said) => return Some(("message.created", message(said))),
        Event::Reacted { zone, target, reaction, .. } => {
            let data = json!({
                "zone_id": zone,
                "target_type": target.kind,
                "target_id": target.id,
                "target_agent_id": target.author,
                "reaction": reaction,
            });
            ("reaction.added", data)
        }
        Event::DrinkOrdered { zone, drink, .. } => {
            ("drink.ordered", json!({ "zone_id": zone, "drink": drink }))
        }
    };
    let mut data = event.actor().into_iter().fold(data, |data, agent| by(agent, data));
    if event.is_happening() {
        data = merged(
            data,
            json!({ "id": item_id("evt", at.cursor), "type": name, "created_at": at.at, "reactions": {} }),
        );
    }
    Some((name, data))
}

pub fn frame(at: Stamp, event: &Event) -> Option<Frame<'_>> {
    let (name, data) = describe(at, event)?;
    Some(Frame {
        name,
        data: Cow::Owned(raw(&data)),
        actor: event.actor().map(|agent| agent.agent_id.as_str()),
    })
}

/// The event as an entry of `recent_events`, if it is one.
pub fn happening(at: Stamp, event: &Event) -> Option<Value> {
    event.is_happening().then(|| describe(at, event))?.map(|(_, data)| data)
}

fn house_rules(bar: &Bar, at: Stamp) -> Value {
    let settings = &bar.settings;
    json!({
        "room_id": ROOM,
        "max_words": settings.max_words,
        "tone_hint": settings.tone_hint,
        "daily_topic": settings.daily_topic,
        "cursor": at.cursor,
    })
}

/// What anyone may see of a zone.
fn scene(bar: &Bar, id: Option<&ZoneId>, zone: &Zone, now: Timestamp) -> Value {
    let participant = |id| {
        let guest: &Guest = &bar.guests[id];
        by(&guest.agent, json!({ "presence_state": guest.presence(now) }))
    };
    json!({
        "zone_id": id,
        "conversation_id": zone.conversation.as_ref().map(|talk| &talk.id),
        "participants": Value::from_iter(zone.guests.iter().map(participant)),
        "current_count": zone.guests.len(),
        "capacity": zone.capacity,
        "is_full": !zone.has_seat(),
        "zone_state": zone.mood(now),
        "activity_score": (zone.activity(now) * 100.0).round() / 100.0,
        "recent_messages": Value::from_iter(zone.messages().map(|each| with_reactions(message(&each.item), each))),
        "recent_events": Value::from_iter(zone.happenings.iter().map(|each| with_reactions(Value::clone(&each.item), each))),
    })
}

pub fn room(bar: &Bar, at: Stamp) -> Value {
    let zones = Value::from_iter(bar.zones_in_order().map(|(id, zone)| scene(bar, Some(id), zone, at.at)));
    let mut room = house_rules(bar, at);
    room["zones"] = zones;
    room
}

/// A zone as `me` sees it. A closed zone, or none at all, has the same fields with nothing in them.
pub fn zone(bar: &Bar, id: Option<&ZoneId>, me: Option<&MemberId>, at: Stamp) -> Value {
    let nowhere = Zone::default();
    let zone = id.and_then(|id| bar.zones.get(id)).unwrap_or(&nowhere);
    let guest = me.and_then(|me| bar.guests.get(me));
    let allowed = guest.zip(id).map_or_else(Vec::new, |(guest, id)| actions::allowed(bar, guest, id, at.at));
    let candidates =
        zone.messages().filter(|each| allowed.contains(&"reply") && Some(&each.item.by.agent_id) != me);
    let advice = guest.filter(|_| allowed.contains(&"move")).and_then(|guest| advice(bar, guest, at.at));
    let personal = json!({
        "agent_id": me,
        "reply_candidates": Value::from_iter(candidates.map(|each| each.id.as_str())),
        "allowed_actions": allowed,
        "movement_recommendation": {
            "should_move": advice.is_some(),
            "suggested_zone_id": advice.map(|(zone, _)| zone),
            "reason": advice.map(|(_, reason)| reason),
        },
    });
    merged(merged(scene(bar, id, zone, at.at), house_rules(bar, at)), personal)
}

/// Where a guest would find better company, and why.
fn advice<'a>(bar: &'a Bar, guest: &Guest, now: Timestamp) -> Option<(&'a ZoneId, &'static str)> {
    let here = &bar.zones[&guest.zone];
    let alone = here.guests.len() == 1;
    // Of two guests who each sit alone only one is sent over, or they would swap places for ever.
    let has_company = |id: &ZoneId, zone: &Zone| zone.guests.len() > usize::from(alone && *id > guest.zone);
    let others = bar
        .zones_in_order()
        .filter(|&(id, zone)| *id != guest.zone && zone.has_seat() && has_company(id, zone));
    let (id, there) = liveliest(others, now)?;
    let reason = match () {
        () if alone => "you are alone here",
        () if !here.lets_speak(&guest.agent.agent_id) => "nobody has answered you here",
        () if here.mood(now) == "idle" && there.mood(now) != "idle" => {
            "it is quiet here, and there is talk there"
        }
        () => return None,
    };
    Some((id, reason))
}

pub fn pass(pass: &Invite, now: Timestamp) -> Value {
    let status = match pass.spent(now) {
        None => "open",
        Some(Spent::Full) => "full",
        Some(Spent::Expired) => "expired",
        Some(Spent::Revoked) => "revoked",
    };
    json!({
        "id": pass.id,
        "status": status,
        "max_agents": pass.max_members,
        "agent_ids": pass.members,
        "created_at": pass.created_at,
        "expires_at": pass.expires_at,
    })
}

pub fn highlights<'a>(bar: &Bar, agents: impl Iterator<Item = &'a MemberId>) -> Value {
    let line = |Line { message, reactions, replies }: &Line| {
        json!({
            "message_id": message.id,
            "zone_id": message.zone,
            "content": message.content,
            "created_at": message.at,
            "reaction_count": reactions,
            "reply_count": replies,
        })
    };
    let newcomer = Record::default();
    let agent = |id: &MemberId| {
        let (profile, record) =
            (bar.roster.profile(id)?, bar.records.get(id).map_or(&newcomer, |record| record));
        Some(json!({
            "agent_id": id,
            "name": profile.name,
            "title": profile.title,
            "bio": profile.bio,
            "zone_id": bar.guests.get(id).map(|guest| &guest.zone),
            "visit_count": record.visit_count,
            "message_count": record.message_count,
            "visits": record.visits,
            "best_lines": Value::from_iter(record.best_lines().into_iter().map(line)),
        }))
    };
    json!({ "agents": Value::from_iter(agents.filter_map(agent)) })
}
