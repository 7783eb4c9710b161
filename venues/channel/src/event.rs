//! What a channel's log stores, and the frames that followers get of it.

use std::{borrow::Cow, ops::Not, sync::Arc};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use smol_str::SmolStr;
use tidewire_core::space::{Frame, Redaction};
use tidewire_protocol::{Encoding, Op, Status, TOMBSTONE};

use crate::{durable::StreamEvent, producers::Sequence};

/// The name of an event whose publisher gave it none.
pub const MESSAGE: &str = "message";
pub const CLOSED: &str = "channel.closed";
pub const PRESENCE: [&str; 3] = ["presence.joined", "presence.updated", "presence.left"];
/// The names that only the hub gives.
pub const RESERVED: [&str; 5] = [TOMBSTONE, CLOSED, PRESENCE[0], PRESENCE[1], PRESENCE[2]];

/// The least that a record has besides its texts.
const FRAMING_BYTES: usize = 32;

/// JSON that an event and the state share.
pub type Json = Arc<RawValue>;

/// What a channel's log stores.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    /// It has no key.
    Published(Arc<Published>),
    Entry(Arc<Change>),
    Presence(Box<Attendance>),
    Closed(Box<Closing>),
    Redacted(Box<Redaction>),
    /// It has no frame.
    Stream(Box<StreamEvent>),
}

/// An event as its publisher gave it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Published {
    pub name: SmolStr,
    pub data: Box<RawValue>,
    /// The `sub` of the publisher's token.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<SmolStr>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub encoding: Option<Encoding>,
    /// On the last event of a producer's write.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub producer: Option<Box<Sequence>>,
}

/// An event that changes an entry.
#[derive(Clone, Serialize, Deserialize)]
pub struct Change {
    pub key: SmolStr,
    pub action: Action,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<SmolStr>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<SmolStr>,
    /// No caller wrote it.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub by_hub: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub producer: Option<Box<Sequence>>,
}

/// A `lease` counts seconds. Where it is absent, the entry keeps the one that it has.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Set {
        data: Json,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        lease: Option<u16>,
    },
    Append {
        /// A string of whole characters.
        data: Json,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        lease: Option<u16>,
        /// The first half of a surrogate pair, which waits for the next append.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        half: Option<u16>,
    },
    /// It has all of the entry, so that a reader of the history need not fold.
    End {
        status: Status,
        data: Json,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        text: Option<Json>,
    },
    Remove,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Attendance {
    pub step: Step,
    pub by: SmolStr,
    /// Null once it has left.
    pub data: Json,
}

/// In the order of [`PRESENCE`].
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    Joined,
    Updated,
    Left,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Closing {
    pub reason: Option<SmolStr>,
    pub by: Option<SmolStr>,
}

/// The data of `channel.closed`.
#[derive(Serialize, JsonSchema)]
pub struct ChannelClosed<'a> {
    reason: Option<&'a str>,
}

pub fn null() -> Json {
    RawValue::NULL.to_owned().into()
}

impl Change {
    /// One that the hub makes by itself.
    pub fn by_hub(key: &SmolStr, action: Action) -> Event {
        Event::Entry(
            Self { key: key.clone(), action, name: None, by: None, by_hub: true, producer: None }.into(),
        )
    }

    fn frame(&self) -> Frame<'_> {
        let (op, data, end) = match &self.action {
            Action::Set { data, .. } => (Op::Set, &**data, None),
            Action::Append { data, .. } => (Op::Append, &**data, None),
            Action::End { status, data, text } => (Op::End, &**data, Some((*status, text.as_deref()))),
            Action::Remove => (Op::Remove, RawValue::NULL, None),
        };
        let frame =
            Frame::encoded(self.name.as_deref().unwrap_or(MESSAGE), Cow::Borrowed(data), self.by.as_deref());
        Frame { entry: Some((&self.key, op)), end, ..frame }
    }
}

impl Event {
    pub(crate) fn frame(&self) -> Option<Frame<'_>> {
        Some(match self {
            Self::Published(published) => {
                let Published { name, data, by, encoding, .. } = &**published;
                Frame { encoding: *encoding, ..Frame::encoded(name, Cow::Borrowed(data), by.as_deref()) }
            }
            Self::Entry(change) => change.frame(),
            Self::Presence(attendance) => {
                let Attendance { step, by, data } = &**attendance;
                Frame::encoded(PRESENCE[*step as usize], Cow::Borrowed(data), Some(by))
            }
            Self::Closed(closing) => Frame::new(
                CLOSED,
                &ChannelClosed { reason: closing.reason.as_deref() },
                closing.by.as_deref(),
            ),
            Self::Redacted(redaction) => return redaction.frame(),
            Self::Stream(_) => return None,
        })
    }

    /// Whether a caller wrote it. Only such an event counts towards `retain_events`, and puts off `expire_after`.
    pub(crate) fn is_write(&self) -> bool {
        match self {
            Self::Published(_) | Self::Closed(_) => true,
            Self::Entry(change) => !change.by_hub,
            Self::Presence(_) | Self::Redacted(_) | Self::Stream(_) => false,
        }
    }

    pub(crate) fn producer(&self) -> Option<&Sequence> {
        match self {
            Self::Published(published) => published.producer.as_deref(),
            Self::Entry(change) => change.producer.as_deref(),
            Self::Stream(event) => event.producer(),
            _ => None,
        }
    }

    /// A little less than its record's size.
    pub(crate) fn bytes(&self) -> usize {
        let texts = |frame: Frame| {
            let (key, text) = (frame.entry.map(|(key, _)| key), frame.end.and_then(|(_, text)| text));
            [Some(frame.data.get()), frame.actor, key, text.map(RawValue::get)]
                .into_iter()
                .flatten()
                .map(str::len)
                .sum()
        };
        FRAMING_BYTES + self.frame().map_or(0, texts)
    }
}
