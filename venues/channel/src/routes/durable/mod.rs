//! The routes of Durable Streams.

mod events;
mod read;
mod write;

use http::{HeaderValue, Response, StatusCode, header, response::Builder};
use tidewire_core::{
    Refusal, Result,
    transport::{
        Call,
        api::{Content, Http, Route, delete, get, post, put},
    },
};
use tidewire_protocol::Cursor;

use super::Shared;
use crate::durable::offset;

const PATH: &str = "/v1/stream/{*name}";
const NEXT_OFFSET: &str = "stream-next-offset";
const CLOSED: &str = "stream-closed";
const TTL: &str = "stream-ttl";
const EXPIRES_AT: &str = "stream-expires-at";

pub fn routes() -> [Route<Shared>; 4] {
    let anything = || Content::media("*/*");
    let closing = "`true` closes the stream after this body";
    [
        put(
            PATH,
            write::create,
            "Durable Streams: create a stream, with its `Content-Type` and any first messages",
        )
        .accepts(anything())
        .header("Stream-TTL", "It is deleted after this many seconds without a read or a write")
        .header("Stream-Expires-At", "It is deleted at this time")
        .header("Stream-Closed", closing)
        .answers(201, Content::empty())
        .answers(200, Content::empty())
        .refuses(409, "It exists, with other settings"),
        post(PATH, write::append, "Durable Streams: append to a stream, or close it")
            .accepts(anything())
            .header("Stream-Closed", closing)
            .header("Stream-Seq", "It must sort after the last one that any writer sent")
            .header("Producer-Id", "As for publishing")
            .header("Producer-Epoch", "As for publishing")
            .header("Producer-Seq", "As for publishing")
            .answers(204, Content::empty())
            .answers(200, Content::empty())
            .refuses(404, "There is no such stream")
            .refuses(409, "It is closed or has another content type, or the write is out of sequence"),
        get(
            PATH,
            read::read,
            "Durable Streams: read a stream, or with HEAD its last offset and its settings",
        )
        .answers(200, anything())
        .answers(204, Content::empty())
        .answers(304, Content::empty())
        .refuses(404, "There is no such stream")
        .refuses(410, "What follows the offset is no longer kept")
        .compressed(),
        delete(PATH, write::delete, "Durable Streams: delete a stream")
            .answers(204, Content::empty())
            .refuses(404, "There is no such stream"),
    ]
}

/// Refuses what asks for a part of the protocol that the hub lacks, and would otherwise pass for something else.
fn require_supported(call: &Call) -> Result<()> {
    let feature = match () {
        () if call.header("stream-forked-from").is_some() => "forks",
        () if call.param("name").split('/').next() == Some("__ds") => "subscriptions",
        () => return Ok(()),
    };
    Err(Refusal::invalid("unsupported", format!("this hub does not have the {feature} of Durable Streams")))
}

fn offset_header(cursor: Cursor) -> HeaderValue {
    offset::spell(cursor).try_into().expect("an offset is ASCII")
}

/// The start of every answer of success.
fn answer(status: StatusCode, next: Option<Cursor>, is_closed: bool) -> Builder {
    let mut answer = Response::builder()
        .status(status)
        .header(header::X_CONTENT_TYPE_OPTIONS, "nosniff")
        .header("cross-origin-resource-policy", "cross-origin")
        // A stream of HTML must not run as a page of the hub's own.
        .header(header::CONTENT_SECURITY_POLICY, "sandbox; default-src 'none'");
    if let Some(next) = next {
        answer = answer.header(NEXT_OFFSET, offset_header(next));
    }
    if is_closed { answer.header(CLOSED, "true") } else { answer }
}

fn finish(answer: Builder, body: Vec<u8>) -> Http {
    Http(answer.body(body.into()).expect("its headers are ASCII"))
}
