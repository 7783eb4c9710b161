//! How the generator publishes to a server and follows it.

use std::{fmt, io::Write};

use crate::{
    fault::Fault,
    generator::{Payload, Seat},
};

pub trait Protocol {
    fn endpoint(&self, seat: Seat) -> Endpoint<'_>;

    /// What a client sends to be told [`Message::Confirmed`], unless connecting is enough.
    fn opening(&self, _seat: Seat) -> Option<String> {
        None
    }

    /// What carries `filler` from a subscriber to the server and no further, and is confirmed.
    fn large_request(&self, _filler: &str) -> Option<String> {
        None
    }

    /// What payloads have for a quotation mark. One that travels inside a JSON string needs another,
    /// or it would come back escaped.
    fn quote(&self) -> u8 {
        b'"'
    }

    /// What a publisher asks before each event, waiting for every answer.
    fn preamble(&self, _publisher: usize) -> Vec<String> {
        Vec::new()
    }

    /// Appends the message that publishes `event` to `out`.
    fn write_publish(&self, event: &Outgoing, out: &mut Vec<u8>);

    /// Whether the publisher gets a [`Message::Receipt`] for each event.
    fn sends_receipts(&self) -> bool;

    /// Called for every delivery, so an event must take no parsing.
    fn interpret<'a>(&self, text: &'a [u8]) -> Result<Message<'a>, Fault>;

    /// What is in a [`Message::Page`].
    fn page(&self, _seat: Seat, text: &[u8]) -> Result<Page, Fault> {
        Err(Fault::unexpected(text))
    }
}

/// Where a client connects, and as whom.
pub struct Endpoint<'a> {
    pub transport: Transport,
    pub path: String,
    pub bearer: Option<&'a str>,
}

impl Endpoint<'_> {
    /// Each request names its own path and bearer.
    pub const HTTP: Self = Self { transport: Transport::Http, path: String::new(), bearer: None };

    pub fn new(transport: Transport, path: impl Into<String>) -> Self {
        Self { transport, path: path.into(), bearer: None }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Transport {
    WebSocket,
    Sse,
    /// A connection that is kept alive. Whole requests go out, and the bodies of their answers come in.
    Http,
    /// NATS's operations, on a WebSocket.
    Nats,
}

/// An event to be published.
pub struct Outgoing<'a> {
    pub publisher: usize,
    /// How many its publisher has sent before it.
    pub id: usize,
    pub channel: usize,
    pub payload: &'a Payload,
}

/// What a message from a server means to the generator.
#[derive(Debug, PartialEq)]
pub enum Message<'a> {
    /// A delivery, without its envelope.
    Event(&'a Payload),
    /// A delivery that tells of an event without its payload, and that event's place in the log.
    Notice(u64),
    /// The answer to a poll, with any number of deliveries.
    Page,
    /// The server has done what a client asked, such as subscribing it.
    Confirmed,
    /// The server accepted an event from the publisher.
    Receipt,
    /// Harmless and of no interest, as a greeting is.
    Aside,
}

pub struct Page {
    /// Oldest first.
    pub payloads: Vec<String>,
    /// The request for the next page, if that follows at once.
    pub next: Option<String>,
}

/// Formats `text` straight into `out`, with no string in between.
pub fn append(out: &mut Vec<u8>, text: fmt::Arguments) {
    out.write_fmt(text).expect("a vector takes any bytes");
}

/// The data of a server-sent event, which may come after an id.
pub fn sse_data(event: &[u8]) -> Option<&[u8]> {
    memchr::memchr(b'\n', event).map_or(event, |end| &event[end + 1..]).strip_prefix(b"data: ")
}
