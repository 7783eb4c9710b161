//! The lines of a day file: an event as the hub sent it, an event that a restore undid, or a gap.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tidewire_protocol::{Cursor, Event, ResyncReason, Timestamp, json};

use crate::cli::event_line::event_line;

/// How a gap's line starts, so that gaps are found without parsing events.
const GAP: &str = r#"{"type":"gap""#;
const UNDONE: &str = r#"{"type":"undone""#;

pub enum Record<'a> {
    Event(Event<'a>),
    /// The hub had it, and no longer has since its store was restored.
    Undone(Event<'a>),
    Gap(Gap),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum EventLine<'a> {
    Event(&'a Event<'a>),
    Undone(&'a Event<'a>),
}

impl EventLine<'_> {
    fn text(&self) -> String {
        serde_json::to_string(self).expect("an event is plain data")
    }
}

/// Events after `from`, up to and including `to`, may be missing. After `history_rewritten` they were undone.
#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename = "gap")]
pub struct Gap {
    pub reason: ResyncReason,
    /// None if nothing had been copied yet, or if all of it was undone.
    pub from: Option<Cursor>,
    pub to: Cursor,
    /// Until when the copy was known to be whole.
    pub since: Timestamp,
    /// When the hub told of it.
    pub at: Timestamp,
}

pub fn is_gap(line: &str) -> bool {
    line.starts_with(GAP)
}

pub fn is_undone(line: &str) -> bool {
    line.starts_with(UNDONE)
}

impl<'a> Record<'a> {
    pub fn parse(line: &'a str) -> anyhow::Result<Self> {
        let record = if is_gap(line) {
            json::parse(line).map(Self::Gap)
        } else {
            json::parse(line).map(if is_undone(line) { Self::Undone } else { Self::Event })
        };
        record.map_err(|why| anyhow::anyhow!("a line is no event or gap: {why:.200}"))
    }

    /// The event, undone or not.
    pub fn event(&self) -> Option<&Event<'a>> {
        match self {
            Self::Event(event) | Self::Undone(event) => Some(event),
            Self::Gap(_) => None,
        }
    }

    /// Its line with `data` in the place of its data and of its text. None for a gap.
    pub fn with_data(&self, data: &RawValue) -> Option<String> {
        let old = self.event()?;
        let event = Event { data, text: old.text.and(Some(data)), encoding: None, ..old.clone() };
        let line = if matches!(self, Self::Undone(_)) {
            EventLine::Undone(&event)
        } else {
            EventLine::Event(&event)
        };
        Some(line.text())
    }

    pub fn undone_line(event: &Event) -> String {
        EventLine::Undone(event).text()
    }
}

impl fmt::Display for Record<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Event(event) => f.write_str(&event_line(event)),
            Self::Undone(Event { cursor, .. }) => write!(f, "-- undone: {cursor}"),
            Self::Gap(gap) => write!(f, "-- gap: {gap}"),
        }
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let why = match self.reason {
            ResyncReason::CursorExpired => "the hub no longer kept these events",
            ResyncReason::HistoryRewritten => "the hub's history was rewritten, and these events were undone",
            ResyncReason::ViewChanged => "the stream came to show something else",
            ResyncReason::Deleted => "the channel was deleted, so its copy was erased",
            ResyncReason::Expired => "the channel expired",
            _ => "the hub could not go on",
        };
        let from = self.from.map_or("the start".into(), |from| from.to_string());
        write!(f, "{from} to {}, found {}: {why}", self.to, self.at)
    }
}
