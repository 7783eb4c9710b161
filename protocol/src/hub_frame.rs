//! Frames from the hub, the same on WebSocket, SSE and long poll.
//!
//! They borrow, and carry payloads as raw JSON, so that nothing is re-encoded on its way through.

use std::{borrow::Cow, ops::Not};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::{Cursor, Encoding, Op, Status, Timestamp, json};

/// Any frame from the hub.
#[derive(Debug, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's type says what it is")]
pub enum HubFrame<'a> {
    Hello(Hello<'a>),
    Subscribed(Subscribed<'a>),
    Event(Event<'a>),
    ResyncRequired(ResyncRequired<'a>),
    Progress(Progress<'a>),
    CaughtUp(CaughtUp<'a>),
    Unsubscribed(Unsubscribed<'a>),
    Result(CallResult<'a>),
    Error(ErrorFrame<'a>),
    Pong(Pong<'a>),
}

/// The first frame of a connection.
#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub struct Hello<'a> {
    /// The version of these frames.
    pub protocol: u32,
    /// Which process answers, for diagnosis only.
    pub node: Cow<'a, str>,
    /// The hub sends something at least this often; a much longer silence means a dead link.
    pub ping_seconds: u64,
}

/// Delivery starts after `cursor`.
#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub struct Subscribed<'a> {
    /// That of the `subscribe`.
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub id: Option<&'a RawValue>,
    /// Its name as the hub spells it.
    pub stream: Cow<'a, str>,
    /// The client's own cursor, or else the head.
    pub cursor: Cursor,
    /// Whose view this is, on a stream that shows each their own. A cursor passes over what that viewer
    /// could not see, so resuming from it as someone else leaves events out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub viewer: Option<Cow<'a, str>>,
    /// The state at `cursor`, when the client sent no cursor of its own.
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub snapshot: Option<&'a RawValue>,
    /// The client asked for `start`, and the events before `cursor` are no longer kept.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub trimmed: bool,
}

/// One stored event.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub struct Event<'a> {
    /// The stream that it is on.
    pub stream: Cow<'a, str>,
    /// Resume from this to get the events after it.
    pub cursor: Cursor,
    /// Its kind, such as `message`.
    pub name: Cow<'a, str>,
    /// When it was stored.
    pub at: Timestamp,
    /// The `sub` of the token that it was published with, on a channel that shows senders.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<Cow<'a, str>>,
    /// The entry that it changes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<Cow<'a, str>>,
    /// What it does to that entry.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub op: Option<Op>,
    /// With the `op` `end`: how the entry has ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<Status>,
    /// With the `op` `end`: the entry's whole text, if it has one.
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schemars", schemars(with = "Option<String>"))]
    pub text: Option<&'a RawValue>,
    /// Present when `data` is a string that stands for bytes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub encoding: Option<Encoding>,
    /// Its shape goes by the stream and the name.
    #[serde(borrow)]
    pub data: &'a RawValue,
}

/// The hub cannot go on from where the client was. It goes on from `cursor`, where the state is `snapshot`.
#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub struct ResyncRequired<'a> {
    /// That of the `subscribe`, if this is its answer.
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub id: Option<&'a RawValue>,
    /// The stream that starts afresh.
    pub stream: Cow<'a, str>,
    /// What kept the hub from going on.
    pub reason: ResyncReason,
    /// Where the client was.
    pub rejected_cursor: Cow<'a, str>,
    /// Where delivery goes on from.
    pub cursor: Cursor,
    /// It replaces all that the client knew.
    #[serde(borrow)]
    pub snapshot: &'a RawValue,
}

/// Why a follower must start again from a snapshot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ResyncReason {
    /// The cursor is malformed.
    InvalidCursor,
    /// The events after the cursor are no longer kept.
    CursorExpired,
    /// This log has no such event: it was restored, or it is another hub's.
    HistoryRewritten,
    /// More events are due than the client's `max_replay`.
    TooFarBehind,
    /// The stream now shows something else.
    ViewChanged,
    /// The stream was deleted, with all its events.
    Deleted,
    /// The same, because nothing was written to it for too long.
    Expired,
    /// A reason that a newer hub has. No hub of this version sends it.
    #[serde(other)]
    #[cfg_attr(feature = "schemars", schemars(skip))]
    Other,
}

/// Nothing for this follower happened up to `cursor`.
#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub struct Progress<'a> {
    /// The stream that is quiet.
    pub stream: Cow<'a, str>,
    /// A newer place to resume from.
    pub cursor: Cursor,
}

/// The follower has been sent all that was stored when it subscribed. What follows is live.
#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub struct CaughtUp<'a> {
    /// The stream whose replay is over.
    pub stream: Cow<'a, str>,
    /// Where the follower is.
    pub cursor: Cursor,
}

/// No more frames of this stream follow.
#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub struct Unsubscribed<'a> {
    /// That of the `unsubscribe`, if there was one.
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub id: Option<&'a RawValue>,
    /// The stream that has ended.
    pub stream: Cow<'a, str>,
    /// What ended it.
    pub reason: EndReason,
}

/// Why a subscription ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum EndReason {
    /// The client sent `unsubscribe`.
    Requested,
    /// The follower has lost its access.
    Forbidden,
    /// Its token or ticket has run out.
    TokenExpired,
    /// A reason that a newer hub has. No hub of this version sends it.
    #[serde(other)]
    #[cfg_attr(feature = "schemars", schemars(skip))]
    Other,
}

/// The answer to `call` or `auth`: what HTTP would have answered.
#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub struct CallResult<'a> {
    /// That of the frame which it answers.
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub id: Option<&'a RawValue>,
    /// The HTTP status.
    pub status: u16,
    /// The `Tidewire-Cursor` header of a write. It is no place to resume from, hence its own name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stored_at: Option<Cursor>,
    /// The `Idempotent-Replayed` header: the write had been stored before, and this call stored nothing.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub replayed: bool,
    /// The `Retry-After` header.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry_after_seconds: Option<u64>,
    /// The answer's JSON, or the error's.
    #[serde(borrow)]
    pub body: &'a RawValue,
}

/// A frame from the client was refused. The socket stays open.
#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub struct ErrorFrame<'a> {
    /// That of the frame which it refuses.
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub id: Option<&'a RawValue>,
    /// The stream that it is about, if any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stream: Option<Cow<'a, str>>,
    /// For programs.
    pub code: Cow<'a, str>,
    /// For people.
    pub message: Cow<'a, str>,
    /// Present when the same frame may work later.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry_after_seconds: Option<u64>,
}

/// The answer to `ping`.
#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub struct Pong<'a> {
    /// That of the `ping`.
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub id: Option<&'a RawValue>,
}

impl<'a> HubFrame<'a> {
    /// Reads one frame. `None` is a frame of a type that this version does not know, which a client ignores.
    pub fn parse(text: &'a str) -> Result<Option<Self>, String> {
        // Serde buffers an internally tagged enum, which raw JSON does not survive: read the tag first.
        #[derive(Deserialize)]
        struct Tag {
            r#type: String,
        }
        Ok(Some(match json::parse::<Tag>(text)?.r#type.as_str() {
            "hello" => Self::Hello(json::parse(text)?),
            "subscribed" => Self::Subscribed(json::parse(text)?),
            "event" => Self::Event(json::parse(text)?),
            "resync_required" => Self::ResyncRequired(json::parse(text)?),
            "progress" => Self::Progress(json::parse(text)?),
            "caught_up" => Self::CaughtUp(json::parse(text)?),
            "unsubscribed" => Self::Unsubscribed(json::parse(text)?),
            "result" => Self::Result(json::parse(text)?),
            "error" => Self::Error(json::parse(text)?),
            "pong" => Self::Pong(json::parse(text)?),
            _ => return Ok(None),
        }))
    }

    /// The cursor to resume from once this frame has been handled, if it moves that.
    pub fn cursor(&self) -> Option<Cursor> {
        match self {
            Self::Subscribed(Subscribed { cursor, .. })
            | Self::Event(Event { cursor, .. })
            | Self::ResyncRequired(ResyncRequired { cursor, .. })
            | Self::CaughtUp(CaughtUp { cursor, .. })
            | Self::Progress(Progress { cursor, .. }) => Some(*cursor),
            _ => None,
        }
    }
}
