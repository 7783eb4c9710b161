//! Content types, and how a stream's messages become a channel's events and back.

use std::{borrow::Cow, fmt};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use smol_str::{SmolStr, StrExt};
use tidewire_core::{json, transport::PayloadFormat};
use tidewire_protocol::{Encoding, Event, Op, Status};

use crate::event::RESERVED;

const MAX_BYTES: usize = 255;

/// A media type as its creator wrote it. Two are the same if they differ only in letter case and parameters.
#[derive(Clone, Serialize, Deserialize)]
pub struct ContentType(SmolStr);

/// How messages are sent.
#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Json,
    Text,
    Binary,
}

impl ContentType {
    pub const JSON: Self = Self(SmolStr::new_static("application/json"));
    pub const BYTES: Self = Self(SmolStr::new_static("application/octet-stream"));

    pub fn new(header: &str) -> Option<Self> {
        let (this, is_visible) = (Self(header.into()), |byte: u8| byte == b' ' || byte.is_ascii_graphic());
        let has_two_parts = this.essence().split_once('/').is_some_and(|(kind, subtype)| {
            [kind, subtype].iter().all(|part| !part.is_empty() && !part.contains([' ', '/', ',']))
        });
        (has_two_parts && header.len() <= MAX_BYTES && header.bytes().all(is_visible)).then_some(this)
    }

    fn essence(&self) -> SmolStr {
        self.0.split(';').next().unwrap_or_default().trim().to_ascii_lowercase_smolstr()
    }

    pub fn mode(&self) -> Mode {
        match self.essence().as_str() {
            "application/json" => Mode::Json,
            other if other.starts_with("text/") => Mode::Text,
            _ => Mode::Binary,
        }
    }
}

impl Default for ContentType {
    fn default() -> Self {
        Self::JSON
    }
}

impl PartialEq for ContentType {
    fn eq(&self, other: &Self) -> bool {
        self.essence() == other.essence()
    }
}

impl fmt::Display for ContentType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Mode {
    pub fn format(self) -> &'static PayloadFormat {
        static ELEMENTS: PayloadFormat = PayloadFormat { name: "elements", append: append_element };
        static BYTES: PayloadFormat = PayloadFormat { name: "bytes", append: append_bytes };
        if self == Self::Json { &ELEMENTS } else { &BYTES }
    }

    /// Makes a whole body of what its [format](Self::format) gave.
    pub fn body(self, payloads: Vec<u8>) -> Vec<u8> {
        match self {
            Self::Json => [b"[", payloads.strip_suffix(b",").unwrap_or_default(), b"]"].concat(),
            Self::Text | Self::Binary => payloads,
        }
    }
}

/// The `data` of the event that holds some bytes, and its encoding.
pub fn data_of(bytes: &[u8]) -> (Box<RawValue>, Option<Encoding>) {
    let is_text =
        |text: &&str| !text.contains(|each: char| each.is_ascii_control() && !each.is_ascii_whitespace());
    match str::from_utf8(bytes).ok().filter(is_text) {
        Some(text) => (json::raw(&text), None),
        None => (json::raw(&BASE64_STANDARD.encode(bytes)), Some(Encoding::Base64)),
    }
}

/// An event's `data`, but for one that changes an entry, which would mean nothing without its key. The hub's own events
/// are no messages.
fn message<'a>(
    &Event { ref name, ref key, op, status, text, data, .. }: &Event<'a>,
) -> Option<Cow<'a, RawValue>> {
    #[derive(Serialize)]
    struct Change<'a> {
        key: &'a str,
        op: Option<Op>,
        data: &'a RawValue,
        #[serde(skip_serializing_if = "Option::is_none")]
        status: Option<Status>,
        #[serde(skip_serializing_if = "Option::is_none")]
        text: Option<&'a RawValue>,
    }
    match key {
        Some(key) => Some(Cow::Owned(json::raw(&Change { key, op, data, status, text }))),
        None => (!RESERVED.contains(&&**name)).then_some(Cow::Borrowed(data)),
    }
}

fn append_element(event: &Event, out: &mut Vec<u8>) {
    if let Some(message) = message(event) {
        out.extend_from_slice(message.get().as_bytes());
        out.push(b',');
    }
}

/// A string stands for its own bytes, and any other JSON for its text.
fn append_bytes(event: &Event, out: &mut Vec<u8>) {
    let Some(message) = message(event) else { return };
    let string = message.get().starts_with('"').then(|| json::parse::<String>(message.get()).ok()).flatten();
    match (string, event.encoding) {
        (Some(string), Some(Encoding::Base64)) => {
            BASE64_STANDARD.decode_vec(string, out).expect("it was checked when it was published")
        }
        (Some(string), None) => out.extend_from_slice(string.as_bytes()),
        (None, _) => out.extend_from_slice(message.get().as_bytes()),
    }
}
