//! Redacting an event leaves its name, and a placeholder for its data.

use std::sync::Arc;

use tidewire_core::{
    json,
    space::{Redactable, Redaction, Tx},
};
use tidewire_protocol::{Cursor, REDACTED};

use super::{Channel, Event, Published};

pub fn blank(published: &mut Arc<Published>) {
    *published = Arc::new(Published {
        name: published.name.clone(),
        data: json::raw(&REDACTED),
        by: published.by.clone(),
    });
}

impl Redactable for Channel {
    fn plan(&self, _: &str, cursor: Cursor, target: Option<&Event>) -> Option<Redaction> {
        let item = cursor.to_string().into();
        matches!(target, None | Some(Event::Published(_))).then(|| Redaction::new(cursor, item, []))
    }

    fn record(tx: &mut Tx<Self>, redaction: Redaction, _: Option<&Event>) {
        tx.emit(Event::Redacted(redaction.into()));
    }

    fn erase(redaction: &Redaction, at: Cursor, event: &mut Event) -> bool {
        match event {
            Event::Published(published) if at == redaction.cursor => blank(published),
            _ => return false,
        }
        true
    }
}
