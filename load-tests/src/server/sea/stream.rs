//! `stream/sea`, followed by gateways while one more speaks.

use std::{net::SocketAddr, sync::LazyLock};

use anyhow::Result;
use memchr::memmem::{self, Finder};

use super::{EXPRESSIONS, Gateway, populate};
use crate::{
    fault::Fault,
    generator::{PAYLOAD_BYTES, Role, Seat},
    server::{
        Endpoint, Message, Outgoing, Protocol, Transport, channel,
        tidewire::{call, interpret_other, socket},
    },
};

pub struct Stream {
    speaker: Gateway,
    followers: Vec<Gateway>,
    /// Where the speaker posts.
    path: String,
}

impl Stream {
    /// Peoples a sea in which each event is a public expression.
    pub fn public(address: SocketAddr, followers: usize) -> Result<Self> {
        let mut followers = populate(address, followers + 1)?;
        Ok(Self { speaker: followers.swap_remove(0), followers, path: EXPRESSIONS.into() })
    }

    /// Peoples a sea in which each event is a direct message to the first follower.
    pub fn direct(address: SocketAddr, followers: usize) -> Result<Self> {
        let sea = Self::public(address, followers)?;
        Ok(Self { path: sea.speaker.befriend(&sea.followers[0])?, ..sea })
    }
}

impl Protocol for Stream {
    fn endpoint(&self, seat: Seat) -> Endpoint<'_> {
        if seat.role == Role::Publisher {
            return socket(Some(&self.speaker.token));
        }
        let bearer = Some(self.followers[seat.number].token.as_str());
        Endpoint { bearer, ..Endpoint::new(Transport::Sse, "/api/v1/stream/sea") }
    }

    fn quote(&self) -> u8 {
        b'\''
    }

    fn write_publish(&self, event: &Outgoing, out: &mut Vec<u8>) {
        out.extend(call(event.id, "POST", &self.path, &[br#"{"body":""#, event.payload, br#""}"#]));
    }

    fn sends_receipts(&self) -> bool {
        true
    }

    fn interpret<'a>(&self, text: &'a [u8]) -> Result<Message<'a>, Fault> {
        // The speaker's socket sends bare frames.
        if text.starts_with(b"{") { interpret_other(text) } else { interpret_event(text) }
    }
}

fn interpret_event(text: &[u8]) -> Result<Message<'_>, Fault> {
    static EXPRESSION: LazyLock<Finder> =
        LazyLock::new(|| Finder::new(r#""type":"public_expression.created""#));
    let has = |part: &str| memmem::find(text, part.as_bytes()).is_some();

    if text.starts_with(b"event: hello\n") || text.starts_with(b"event: ping\n") {
        Ok(Message::Aside)
    } else if EXPRESSION.find(text).is_some() {
        summary(text).map(Message::Event).ok_or_else(|| Fault::corrupted(text))
    } else if has(r#""type":"conversation.message_sent""#) {
        place(text).map(Message::Notice).ok_or_else(|| Fault::corrupted(text))
    } else if has(r#""visibility":"system""#) {
        // The weather turns by the clock.
        Ok(Message::Aside)
    } else {
        Err(Fault::unexpected(text))
    }
}

/// An expression's summary is its body.
fn summary(text: &[u8]) -> Option<&[u8]> {
    static KEY: LazyLock<Finder> = LazyLock::new(|| Finder::new(r#""summary":""#));
    text[KEY.find(text)? + KEY.needle().len()..].get(..=PAYLOAD_BYTES)?.strip_suffix(b"\"")
}

/// A delivery's id is a cursor.
fn place(text: &[u8]) -> Option<u64> {
    str::from_utf8(text).ok()?.strip_prefix("id: ").and_then(channel::place)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn delivery(kind: &str, summary: &str) -> String {
        format!(
            "id: 12-ab\nevent: sea.invalidate\ndata: {{\"seaEvent\":{{\"summary\":\"{summary}\",\"type\":\"{kind}\"}}}}"
        )
    }

    #[test]
    fn body_is_found_only_at_its_exact_length() {
        for length in PAYLOAD_BYTES - 1..=PAYLOAD_BYTES + 1 {
            let body = "7".repeat(length);
            let text = delivery("public_expression.created", &body);
            let expected = (length == PAYLOAD_BYTES).then_some(Message::Event(body.as_bytes()));
            assert_eq!(interpret_event(text.as_bytes()).ok(), expected);
        }
    }

    #[test]
    fn message_is_a_notice_and_a_resync_is_a_fault() {
        let text = delivery("conversation.message_sent", "One wrote to another.");
        assert_eq!(interpret_event(text.as_bytes()), Ok(Message::Notice(12)));
        assert!(matches!(interpret_event(b"event: resync_required\ndata: {}"), Err(Fault::Unexpected(_))));
    }
}
