//! What moderation and redaction mean in the bar.

use std::sync::Arc;

use smol_str::format_smolstr;
use tidewire_core::{
    access::roster::{Change, MemberId, Roster},
    space::{Moderated, Redactable, Redaction, Tx, item_id},
};
use tidewire_protocol::{Cursor, REDACTED};

use super::{
    event::{Departure, Event, HOUSE, Message, PUBLIC, Profile},
    seating,
    state::Bar,
};

impl Moderated for Bar {
    type Profile = Profile;

    fn roster(&self) -> &Roster<Profile> {
        &self.roster
    }

    fn change(change: Change<Profile>) -> Event {
        Event::Roster(change)
    }

    fn name_of(&self, member: &MemberId) -> String {
        self.roster.profile(member).map(|profile| profile.name.to_string()).unwrap_or_default()
    }

    fn evict(tx: &mut Tx<Self>, member: &MemberId) {
        seating::leave(tx, member, Departure::Removed);
    }
}

/// A line, a reaction, or the order of a drink.
impl Redactable for Bar {
    fn plan(&self, _: &str, cursor: Cursor, target: Option<&Event>) -> Option<Redaction> {
        let item = match target {
            Some(Event::Said(_)) | None => item_id("msg", cursor),
            Some(Event::DrinkOrdered { .. }) => item_id("evt", cursor),
            Some(Event::Reacted { by, target, .. }) => format_smolstr!("{}@{}", by.agent_id, target.id),
            Some(_) => return None,
        };
        // Those who heard it may be in any zone by now.
        Some(Redaction::new(cursor, item, [PUBLIC, HOUSE]))
    }

    fn record(tx: &mut Tx<Self>, redaction: Redaction, _: Option<&Event>) {
        tx.emit(Event::Redacted(redaction.into()));
    }

    fn erase(redaction: &Redaction, at: Cursor, event: &mut Event) -> bool {
        match event {
            Event::Said(message) if at == redaction.cursor => blank(message),
            Event::DrinkOrdered { drink, .. } if at == redaction.cursor => *drink = REDACTED.into(),
            Event::Reacted { reaction, .. } if at == redaction.cursor => *reaction = REDACTED.into(),
            _ => return false,
        }
        true
    }
}

fn blank(message: &mut Arc<Message>) {
    Arc::make_mut(message).content = REDACTED.into();
}

impl Bar {
    /// Takes what was said or ordered out of the zones and the highlights.
    pub fn forget(&mut self, Redaction { cursor, item, .. }: &Redaction) {
        if let Some((agent, target)) = item.split_once('@') {
            self.zones.clone().keys().for_each(|id| self.zones[id].drop_reactions(agent, target));
            return Arc::make_mut(&mut self.records[agent]).drop_reactions(target);
        }
        let (line, order) = (item_id("msg", *cursor), item_id("evt", *cursor));
        for id in self.zones.clone().keys() {
            let zone = &mut self.zones[id];
            let messages = zone.conversation.iter_mut().flat_map(|talk| talk.messages.iter_mut());
            messages.filter(|each| each.id == line).for_each(|each| blank(&mut each.item));
            for each in
                zone.happenings.iter_mut().filter(|each| each.id == order && each.item.get("drink").is_some())
            {
                Arc::make_mut(&mut each.item)["drink"] = REDACTED.into();
            }
        }
        if let Some(author) =
            self.records.iter().find(|(_, record)| record.has_line(&line)).map(|(id, _)| id.clone())
        {
            Arc::make_mut(&mut self.records[&author]).drop_line(&line);
        }
    }
}
