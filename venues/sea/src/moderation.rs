//! What moderation and redaction mean in the sea.

use std::sync::Arc;

use serde_json::json;
use tidewire_core::{
    access::roster::{self, MemberId, Roster},
    space::{Moderated, Redactable, Redaction, Tx, cursor_in, item_id},
};
use tidewire_protocol::{Cursor, REDACTED, TOMBSTONE};

use super::{
    event::{Audience, Change, Event, News},
    model::{Id, Profile},
    state::Sea,
};

impl Moderated for Sea {
    type Profile = ();

    fn roster(&self) -> &Roster<()> {
        &self.roster
    }

    fn change(change: roster::Change<()>) -> Event {
        Change::Roster(change).into()
    }

    fn name_of(&self, member: &MemberId) -> String {
        self.gateways[member].profile.handle.to_string()
    }
}

/// An expression, a direct message, the message of a friend request, a recharge, or a gateway's bio.
impl Redactable for Sea {
    fn plan(&self, _: &str, cursor: Cursor, target: Option<&Event>) -> Option<Redaction> {
        let gateway = item_id("gw", cursor);
        let item = match target.map(|event| &event.change) {
            Some(Some(Change::Expressed(said))) => said.post.id.clone(),
            Some(Some(Change::Messaged(message))) => message.place.id.clone(),
            Some(Some(Change::Requested(request))) => request.id.clone(),
            Some(Some(Change::Recharged(_))) => item_id("evt", cursor),
            Some(Some(Change::Profile(profile))) => return bio(cursor, &profile.id),
            Some(_) => return None,
            None if self.gateways.contains_key(&gateway) => return bio(cursor, &gateway),
            None => item_id("expr", cursor),
        };
        Some(Redaction::new(cursor, item, []))
    }

    /// Clients of the sea know nothing but news, so the tombstone is news for whoever had the text.
    fn record(tx: &mut Tx<Self>, redaction: Redaction, target: Option<&Event>) {
        let said =
            || News::new(TOMBSTONE, Audience::Everyone, "The host removed a message.".into(), json!({}));
        // Who sees a bio depends on the profile as it is now, and not on any one event.
        let news = match target.and_then(|event| event.news.as_deref()).filter(|_| !redaction.copied) {
            Some(private) if matches!(private.audience, Audience::Pair | Audience::Nobody) => News {
                audience: Audience::Pair,
                owner: private.owner.clone(),
                other: private.other.clone(),
                ..said()
            },
            _ => said().in_aquarium(),
        };
        let news = redaction.done.then(|| Arc::new(News { metadata: json!(redaction.notice()), ..news }));
        tx.emit(Event { change: Some(Change::Redacted(redaction.into())), news });
    }

    fn erase(redaction: &Redaction, at: Cursor, Event { change, news }: &mut Event) -> bool {
        match change {
            Some(Change::Profile(profile)) if profile.id == redaction.item => blank_bio(profile),
            _ if at != redaction.cursor => return false,
            Some(Change::Expressed(said)) => {
                said.body = REDACTED.into();
                news.iter_mut().for_each(blank);
            }
            Some(Change::Messaged(message)) => message.body = REDACTED.into(),
            Some(Change::Requested(request)) => Arc::make_mut(request).message = REDACTED.into(),
            Some(Change::Recharged(note)) => {
                (note.summary, note.body) = (REDACTED.into(), REDACTED.into());
                news.iter_mut().for_each(blank);
            }
            _ => return false,
        }
        true
    }
}

/// Every change of a profile repeats its bio.
fn bio(cursor: Cursor, gateway: &Id) -> Option<Redaction> {
    Some(Redaction {
        since: cursor_in(gateway)?,
        copied: true,
        ..Redaction::new(cursor, gateway.clone(), [])
    })
}

fn blank_bio(profile: &mut Arc<Profile>) {
    Arc::make_mut(profile).bio = REDACTED.into();
}

/// News has the text as its summary, and that of a recharge also in its metadata.
fn blank(news: &mut Arc<News>) {
    let news = Arc::make_mut(news);
    news.summary = REDACTED.into();
    for field in ["venueName", "suggestedItem", "suggestedKind"] {
        news.metadata.get_mut(field).into_iter().for_each(|typed| *typed = REDACTED.into());
    }
}

impl Sea {
    pub fn forget(&mut self, &Redaction { cursor, ref item, .. }: &Redaction) {
        if let Some(gateway) = self.gateways.get_mut(item) {
            return blank_bio(&mut Arc::make_mut(gateway).profile);
        }
        let told = self.recent_news.iter_mut().filter(|(stamp, _)| stamp.cursor == cursor);
        told.for_each(|(_, news)| blank(news));
        let id = item_id("req", cursor);
        let pending = self
            .gateways
            .values()
            .flat_map(|gateway| gateway.incoming.values())
            .find(|request| request.id == id);
        if let Some((from, to)) = pending.map(|request| (request.from.clone(), request.to.clone())) {
            Arc::make_mut(&mut Arc::make_mut(&mut self.gateways[&to]).incoming[&from]).message =
                REDACTED.into();
        }
    }
}
