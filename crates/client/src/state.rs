//! A channel's entries and presence, folded from a snapshot and the events after it. It knows no connection.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tidewire_protocol::{Cursor, Event, Op, Status, Timestamp, json};

use super::Error;

/// What the hub's own snapshot would say after the last event applied.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ChannelState {
    /// By key.
    pub entries: BTreeMap<String, Entry>,
    /// By `sub`.
    pub presence: BTreeMap<String, Member>,
    /// Whether it takes no more writes.
    pub closed: bool,
    /// What whoever closed it gave as the reason.
    pub closed_reason: Option<String>,
}

/// What a channel holds under one key.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    /// Null until it is set.
    pub data: Box<RawValue>,
    /// All that has been appended.
    pub text: Option<String>,
    /// None unless it has a text or has ended.
    pub status: Option<Status>,
    /// Who made it, whoever has changed it since.
    pub by: Option<String>,
    /// That of its last event.
    pub cursor: Cursor,
}

/// A user who is present.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Member {
    /// What they are present with.
    pub data: Box<RawValue>,
    /// When they joined.
    pub since: Timestamp,
}

#[derive(Deserialize)]
struct Closing {
    reason: Option<String>,
}

impl ChannelState {
    /// Reads the `snapshot` of a channel's `subscribed` or `resync_required`.
    pub fn from_snapshot(snapshot: &RawValue) -> Result<Self, Error> {
        read(snapshot)
    }

    /// Takes the next event.
    pub fn apply(&mut self, event: &Event) -> Result<(), Error> {
        if let (Some(key), Some(op)) = (&event.key, event.op) {
            return self.change_entry(key, op, event);
        }
        match (&*event.name, event.by.as_deref()) {
            ("presence.joined" | "presence.updated", Some(sub)) => {
                let since = self.presence.get(sub).map_or(event.at, |member| member.since);
                self.presence.insert(sub.into(), Member { data: event.data.to_owned(), since });
            }
            ("presence.left", Some(sub)) => drop(self.presence.remove(sub)),
            ("channel.closed", _) => {
                self.closed = true;
                self.closed_reason = read(event.data).ok().and_then(|Closing { reason }| reason);
            }
            _ => {}
        }
        Ok(())
    }

    fn change_entry(&mut self, key: &str, op: Op, event: &Event) -> Result<(), Error> {
        let entry = self.entries.entry(key.into()).or_insert_with(|| Entry {
            data: RawValue::NULL.to_owned(),
            text: None,
            status: None,
            by: event.by.as_deref().map(Into::into),
            cursor: event.cursor,
        });
        entry.cursor = event.cursor;
        match op {
            Op::Set => entry.data = event.data.to_owned(),
            Op::Append => {
                entry.text.get_or_insert_default().push_str(&read::<String>(event.data)?);
                entry.status = Some(Status::Streaming);
            }
            Op::End => {
                entry.text = event.text.map(read).transpose()?;
                (entry.data, entry.status) = (event.data.to_owned(), event.status);
            }
            Op::Remove => drop(self.entries.remove(key)),
        }
        Ok(())
    }
}

fn read<'a, T: Deserialize<'a>>(raw: &'a RawValue) -> Result<T, Error> {
    json::parse(raw.get()).map_err(Error::Protocol)
}
