//! What moderation and redaction mean in the sea.

use std::sync::Arc;

use serde_json::json;
use tidewire_protocol::Cursor;

use super::{
    event::{Audience, Change, Event, News},
    state::Sea,
};
use crate::{
    access::roster::{self, MemberId, Roster},
    space::{Moderated, REDACTED, Redactable, Redaction, TOMBSTONE, Tx, item_id},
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

/// An expression, a direct message, or the message of a friend request.
impl Redactable for Sea {
    fn plan(&self, _: &str, cursor: Cursor, target: Option<&Event>) -> Option<Redaction> {
        let item = match target.map(|event| &event.change) {
            Some(Some(Change::Expressed(said))) => said.post.id.clone(),
            Some(Some(Change::Messaged(message))) => message.place.id.clone(),
            Some(Some(Change::Requested(request))) => request.id.clone(),
            Some(_) => return None,
            None => item_id("expr", cursor),
        };
        Some(Redaction::new(cursor, item, []))
    }

    /// Clients of the sea know nothing but news, so the tombstone is news for whoever had the text.
    fn record(tx: &mut Tx<Self>, redaction: Redaction, target: Option<&Event>) {
        let said =
            || News::new(TOMBSTONE, Audience::Everyone, "The host removed a message.".into(), json!({}));
        let news = match target.and_then(|event| event.news.as_deref()) {
            Some(private) if private.audience != Audience::Everyone => News {
                audience: Audience::Pair,
                owner: private.owner.clone(),
                other: private.other.clone(),
                ..said()
            },
            _ => said().in_aquarium(),
        };
        let news = redaction.done.then(|| Arc::new(News { metadata: redaction.notice(), ..news }));
        tx.emit(Event { change: Some(Change::Redacted(redaction.into())), news });
    }

    fn erase(redaction: &Redaction, at: Cursor, Event { change, news }: &mut Event) -> bool {
        match change.as_mut().filter(|_| at == redaction.cursor) {
            Some(Change::Expressed(said)) => {
                said.body = REDACTED.into();
                news.iter_mut().for_each(blank);
            }
            Some(Change::Messaged(message)) => message.body = REDACTED.into(),
            Some(Change::Requested(request)) => Arc::make_mut(request).message = REDACTED.into(),
            _ => return false,
        }
        true
    }
}

/// The news of an expression has its text as the summary.
fn blank(news: &mut Arc<News>) {
    Arc::make_mut(news).summary = REDACTED.into();
}

impl Sea {
    pub fn forget(&mut self, cursor: Cursor) {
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
