//! The hub's channels, spoken to as any client would.

pub mod answers;
pub mod doomed;
mod posts;
pub mod rooms;
mod store;
pub mod tokens;

use std::{fmt, net::SocketAddr};

pub use self::{
    posts::Posts,
    store::{fill, head, place, read_pages},
};
use super::{
    Endpoint, IdempotencyKey, Message, Outgoing, Protocol, Transport,
    protocol::{append, sse_data},
    tidewire::{ADMIN_TOKEN, interpret_other, socket},
};
use crate::{
    fault::Fault,
    generator::{Caller, LARGE_BYTES, PAYLOAD_BYTES, Payload, Role, SMALL_BYTES, Seat},
};

const DATA_KEY: &str = r#","data":"#;
/// For setting up and reading back.
const CALLS_IN_FLIGHT: usize = 64;

/// Public channels, which the admin publishes to.
pub struct Channels {
    /// What subscribers follow on. A publisher always has a socket.
    transport: Transport,
    /// What an event has before its payload, from [`DATA_KEY`] on, and after it.
    lead: String,
    trail: &'static str,
    /// Where a latecomer begins.
    cursor: String,
}

impl Channels {
    pub fn on(transport: Transport) -> Self {
        Self { transport, lead: DATA_KEY.into(), trail: "}", cursor: "start".into() }
    }

    /// Makes every frame `bytes` longer, by putting the payload in an array after a string.
    pub fn padded(self, bytes: usize) -> Self {
        let padding = "x".repeat(bytes.saturating_sub(r#"["",]"#.len()));
        Self { lead: format!(r#"{DATA_KEY}["{padding}","#), trail: "]}", ..self }
    }

    pub fn resuming(self, cursor: String) -> Self {
        Self { cursor, ..self }
    }

    /// The hub writes an event's `data` last.
    fn payload<'a>(&self, frame: &'a [u8]) -> Option<&'a Payload> {
        let event = frame.strip_prefix(br#"{"type":"event","stream":"channel:public."#)?;
        let event = event.strip_suffix(self.trail.as_bytes())?;
        [PAYLOAD_BYTES, SMALL_BYTES, LARGE_BYTES].into_iter().find_map(|bytes| {
            let (envelope, payload) = event.split_at(event.len().checked_sub(bytes)?);
            envelope.ends_with(self.lead.as_bytes()).then_some(payload)
        })
    }
}

pub fn stream(channel: usize) -> String {
    format!("channel:public.{channel:05}")
}

/// A socket for the holder of a channel token.
pub fn endpoint(token: &str) -> Endpoint<'_> {
    socket(Some(token))
}

/// What a frame on such a socket means. An event is left whole, with its envelope.
pub fn classify(frame: &[u8]) -> Result<Message<'_>, Fault> {
    if frame.starts_with(br#"{"type":"event","#) { Ok(Message::Event(frame)) } else { interpret_other(frame) }
}

fn admin(address: SocketAddr) -> anyhow::Result<Caller> {
    Caller::connect(address, &endpoint(ADMIN_TOKEN))
}

fn events_path(channel: usize) -> impl fmt::Display {
    fmt::from_fn(move |f| write!(f, "/api/v1/channels/public.{channel:05}/events"))
}

/// Appends a `call` frame that publishes the parts of `body`, joined, under a new idempotency key.
fn write_call(id: usize, channel: usize, body: &[&[u8]], out: &mut Vec<u8>) {
    let (path, key) = (events_path(channel), IdempotencyKey::random());
    append(out, format_args!(r#"{{"type":"call","id":{id},"method":"POST","path":"{path}","body":"#));
    body.iter().for_each(|part| out.extend_from_slice(part));
    append(out, format_args!(r#","idempotency_key":"{key}"}}"#));
}

impl Protocol for Channels {
    fn endpoint(&self, seat: Seat) -> Endpoint<'_> {
        match (seat.role, self.transport) {
            (Role::Publisher, _) => socket(Some(ADMIN_TOKEN)),
            (_, Transport::Sse) => {
                Endpoint::new(Transport::Sse, format!("/sse?stream={}", stream(seat.channel)))
            }
            _ => socket(None),
        }
    }

    fn opening(&self, seat: Seat) -> Option<String> {
        let from = match (seat.role, self.transport) {
            (Role::Publisher, _) | (_, Transport::Sse) => return None,
            (Role::Latecomer, _) => format!(r#","cursor":"{}""#, self.cursor),
            _ => String::new(),
        };
        Some(format!(r#"{{"type":"subscribe","id":1,"stream":"{}"{from}}}"#, stream(seat.channel)))
    }

    fn large_request(&self, filler: &str) -> Option<String> {
        (self.transport == Transport::WebSocket).then(|| format!(r#"{{"type":"ping","pad":"{filler}"}}"#))
    }

    fn write_publish(&self, event: &Outgoing, out: &mut Vec<u8>) {
        let lead = &self.lead.as_bytes()[DATA_KEY.len()..];
        write_call(
            event.id,
            event.channel,
            &[br#"{"data":"#, lead, event.payload, self.trail.as_bytes()],
            out,
        );
    }

    fn sends_receipts(&self) -> bool {
        true
    }

    fn interpret<'a>(&self, text: &'a [u8]) -> Result<Message<'a>, Fault> {
        let on_socket = text.starts_with(b"{");
        let Some(frame) = (if on_socket { Some(text) } else { sse_data(text) }) else {
            return Ok(Message::Aside);
        };
        match self.payload(frame) {
            Some(payload) => Ok(Message::Event(payload)),
            None if on_socket => interpret_other(frame),
            // The hub has subscribed a follower by the time it sends the headers.
            None => interpret_other(frame).map(|_| Message::Aside),
        }
    }
}

#[cfg(test)]
mod tests {
    use tidewire_protocol::ClientFrame;

    use super::*;

    fn interpret(text: &str) -> Result<Message<'_>, Fault> {
        Channels::on(Transport::WebSocket).interpret(text.as_bytes())
    }

    fn event(data: &str) -> String {
        format!(r#"{{"type":"event","stream":"channel:public.bench","cursor":"c","data":{data}}}"#)
    }

    #[test]
    fn payload_is_found_only_at_its_exact_length() {
        let payload = "7".repeat(PAYLOAD_BYTES);
        assert_eq!(interpret(&event(&payload)), Ok(Message::Event(payload.as_bytes())));
        for length in [PAYLOAD_BYTES - 1, PAYLOAD_BYTES + 1] {
            assert!(matches!(interpret(&event(&"7".repeat(length))), Err(Fault::Corrupted(_))));
        }
    }

    #[test]
    fn sender_and_caught_up_disturb_no_reader() {
        let payload = "7".repeat(PAYLOAD_BYTES);
        let with_sender = event(&payload).replace(DATA_KEY, r#","by":"ada","data":"#);
        assert_eq!(interpret(&with_sender), Ok(Message::Event(payload.as_bytes())));
        assert_eq!(
            interpret(r#"{"type":"caught_up","stream":"channel:public.bench","cursor":"c"}"#),
            Ok(Message::Aside)
        );
    }

    #[test]
    fn hub_reads_a_new_key_in_every_publish() {
        let key_of_publish = || {
            let (event, mut frame) =
                (Outgoing { publisher: 0, id: 0, channel: 0, payload: b"{}" }, Vec::new());
            Channels::on(Transport::WebSocket).write_publish(&event, &mut frame);
            match ClientFrame::parse(str::from_utf8(&frame).unwrap()) {
                Ok((_, ClientFrame::Call(call))) => call.idempotency_key.unwrap().into_owned(),
                _ => panic!("not a call"),
            }
        };
        assert_eq!(key_of_publish().len(), 32);
        assert_ne!(key_of_publish(), key_of_publish());
    }

    #[test]
    fn resync_and_refused_publish_are_faults() {
        for frame in [
            r#"{"type":"resync_required","reason":"too_far_behind"}"#,
            r#"{"type":"result","id":4,"status":503}"#,
        ] {
            assert_eq!(interpret(frame), Err(Fault::Unexpected(frame.into())));
        }
    }
}
