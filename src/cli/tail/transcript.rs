//! What a person is shown of a stream's frames.

use std::collections::HashMap;

use anyhow::Result;
use serde_json::value::RawValue;
use tidewire_cli::output::notice;
use tidewire_client::{ChannelState, Entry, Member};
use tidewire_protocol::{Event, HubFrame, Op, ResyncReason, ResyncRequired, Status, Subscribed, json};

use super::screen::Screen;
use crate::cli::event_line::{event_line, sender};

#[derive(Default)]
pub struct Transcript {
    pub screen: Screen,
    /// How many bytes have been shown of each text that is still growing, by key.
    shown: HashMap<String, usize>,
}

impl Transcript {
    pub fn show(&mut self, frame: &HubFrame) -> Result<()> {
        match frame {
            HubFrame::Subscribed(Subscribed { stream, cursor, snapshot, .. }) => {
                notice(&format!("following {stream} from {cursor}"));
                snapshot.map_or(Ok(()), |snapshot| self.state(stream, snapshot))
            }
            HubFrame::Event(event) => self.event(event),
            HubFrame::ResyncRequired(ResyncRequired { stream, reason, cursor, snapshot, .. }) => {
                let why = in_words(*reason);
                self.screen.line(&format!("-- resync: {why}. The state at {cursor} is {snapshot}"))?;
                self.state(stream, snapshot)
            }
            _ => Ok(()),
        }
    }

    fn event(&mut self, event: &Event) -> Result<()> {
        let string = |raw: &RawValue| json::parse::<String>(raw.get()).ok();
        let by = event.by.as_deref();
        match (event.key.as_deref(), event.op) {
            (Some(key), Some(Op::Append)) => {
                let Some(text) = string(event.data) else { return self.screen.line(&event_line(event)) };
                // The sender is told once, at the start.
                if !self.shown.contains_key(key) {
                    let Event { at, cursor, name, .. } = event;
                    self.screen.line(&format!("{at}  {cursor}  {name}  append {key}{}", sender(by)))?;
                }
                return self.grow(key, &text);
            }
            (Some(key), Some(Op::End)) => {
                let shown = self.shown.remove(key).unwrap_or(0);
                // It began before this follower's cursor, or was redacted.
                if let Some(whole) = event.text.and_then(string).filter(|whole| whole.len() != shown) {
                    self.screen.settle()?;
                    self.screen.text(key, &whole)?;
                }
            }
            (Some(key), Some(Op::Remove)) => drop(self.shown.remove(key)),
            _ => {}
        }
        self.screen.line(&event_line(event))
    }

    fn grow(&mut self, key: &str, text: &str) -> Result<()> {
        *self.shown.entry(key.into()).or_default() += text.len();
        self.screen.text(key, text)
    }

    /// Shows a channel's presence and entries. Those that changed last come last, where a text goes on growing.
    fn state(&mut self, stream: &str, snapshot: &RawValue) -> Result<()> {
        self.shown.clear();
        if !stream.starts_with("channel:") {
            return Ok(());
        }
        // A state that this version cannot read is no reason to keep the events back.
        let ChannelState { entries, presence, closed, closed_reason } =
            ChannelState::from_snapshot(snapshot).unwrap_or_default();
        for (sub, Member { data, .. }) in presence {
            self.screen.line(&format!("-- present: {sub}  {data}"))?;
        }
        let mut entries = Vec::from_iter(entries);
        entries.sort_by_key(|(_, entry)| entry.cursor.seq());
        for (key, Entry { data, text, status, by, .. }) in entries {
            let progress = status.map(|status| format!("  {}", status.as_str())).unwrap_or_default();
            self.screen.line(&format!("-- entry: {key}{progress}  {data}{}", sender(by.as_deref())))?;
            match (text, status) {
                (Some(text), Some(Status::Streaming)) => self.grow(&key, &text)?,
                (Some(text), _) => self.screen.text(&key, &text)?,
                (None, _) => {}
            }
        }
        if closed {
            let reason = closed_reason.map(|reason| format!(": {reason}")).unwrap_or_default();
            self.screen.line(&format!("-- closed{reason}"))?;
        }
        Ok(())
    }
}

fn in_words(reason: ResyncReason) -> &'static str {
    match reason {
        ResyncReason::InvalidCursor => "that is not a cursor",
        ResyncReason::CursorExpired => "the events after that cursor are no longer kept",
        ResyncReason::HistoryRewritten => "this stream's history has no such cursor",
        ResyncReason::TooFarBehind => "more events were due than --max-replay allows",
        ResyncReason::ViewChanged => "the stream now shows something else",
        ResyncReason::Deleted => "the channel was deleted",
        ResyncReason::Expired => "the channel has expired",
        _ => "events may have been skipped",
    }
}
