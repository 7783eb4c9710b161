//! A follower's way through one stream, across all its connections.
//!
//! It keeps the protocol's one rule: resume from the last cursor that was sent.

use std::hash::{DefaultHasher, Hash, Hasher};

use anyhow::{Result, bail};
use serde_json::Value;
use tidewire_protocol::Cursor;

use crate::feed::{Subscription, Surprise, Transport};

/// Something that moved a follower.
#[derive(Clone, Debug)]
pub enum Step {
    /// It took a snapshot.
    Began(Cursor),
    Event {
        cursor: Cursor,
        digest: u64,
        transport: &'static str,
    },
    /// It was told that there is nothing more for it up to here.
    Passed(Cursor),
    Resynced {
        cursor: Cursor,
        reason: Box<str>,
        asked_for: bool,
    },
}

impl Step {
    pub fn cursor(&self) -> Cursor {
        let (Self::Began(cursor)
        | Self::Event { cursor, .. }
        | Self::Passed(cursor)
        | Self::Resynced { cursor, .. }) = self;
        *cursor
    }
}

#[derive(Clone, Debug, Default)]
pub struct Trail {
    /// What its next connection asks for.
    pub subscription: Subscription,
    pub steps: Vec<Step>,
}

impl Trail {
    /// One that begins with a snapshot.
    pub fn new(stream: &str, max_replay: Option<u64>) -> Self {
        Self {
            subscription: Subscription { stream: stream.into(), max_replay, ..Subscription::default() },
            steps: Vec::new(),
        }
    }

    /// One that is owed the whole history.
    pub fn from_the_start(stream: &str) -> Self {
        let subscription =
            Subscription { stream: stream.into(), cursor: Some("start".into()), ..Subscription::default() };
        Self { subscription, steps: vec![Step::Began(Cursor::ORIGIN)] }
    }

    /// Where it would resume, once it has been sent a cursor.
    pub fn position(&self) -> Option<Cursor> {
        self.subscription.cursor.as_deref().and_then(place)
    }

    /// Notes a frame, and returns whether that was a step. After an error the connection is of no more use.
    pub fn hear(&mut self, frame: &Value, transport: Transport) -> Result<bool> {
        let (text, Subscription { cursor: resumed, max_replay, .. }) =
            (|field| frame[field].as_str(), &self.subscription);
        let step = match (text("type").unwrap_or_default(), text("cursor").and_then(place)) {
            ("hello" | "result", _) => return Ok(false),
            ("error", _) if frame["retry_after_seconds"].is_u64() => bail!("told to come back"),
            ("subscribed", Some(cursor)) if resumed.is_none() => Step::Began(cursor),
            ("subscribed", Some(cursor)) if self.position().is_none_or(|asked| asked == cursor) => {
                Step::Passed(cursor)
            }
            ("progress" | "caught_up", Some(cursor)) => Step::Passed(cursor),
            ("event", Some(cursor)) => {
                Step::Event { cursor, digest: digest(frame), transport: transport.name() }
            }
            ("resync_required", Some(cursor)) if text("rejected_cursor") == resumed.as_deref() => {
                let reason = text("reason").unwrap_or_default();
                Step::Resynced {
                    cursor,
                    reason: reason.into(),
                    asked_for: max_replay.is_some() && reason == "too_far_behind",
                }
            }
            _ => bail!(Surprise(format!("at {resumed:?}, it was sent {frame}"))),
        };
        self.steps.push(step);
        self.subscription.cursor = text("cursor").map(Into::into);
        Ok(true)
    }
}

/// The place in the log that a cursor stands for.
fn place(cursor: &str) -> Option<Cursor> {
    cursor.parse().ok().map(Cursor::undated)
}

/// A hash of an event's name, time and data.
pub fn digest(event: &Value) -> u64 {
    let mut hasher = DefaultHasher::new();
    ["name", "at", "data"].map(|field| &event[field]).hash(&mut hasher);
    hasher.finish()
}
