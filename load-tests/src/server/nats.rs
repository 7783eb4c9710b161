//! NATS over WebSocket, configured by `peers/nats.conf`: core, or with one JetStream stream on files.

use std::{fs, net::SocketAddr, path::Path, process::Command};

use anyhow::Result;
use memchr::memmem;

use super::{
    Endpoint, IdempotencyKey, Message, Outgoing, Package, Probe, Protocol, Server, Transport,
    protocol::append,
};
use crate::{
    fault::Fault,
    generator::{Role, Seat},
};

const PROGRAM: &str = "/usr/sbin/nats-server";
const CONNECT: &str = r#"CONNECT {"verbose":false,"pedantic":false,"protocol":1}"#;
/// Only publishers ask for headers, so subscribers are sent the bare payload.
const CONNECT_WITH_HEADERS: &str =
    r#"CONNECT {"verbose":false,"pedantic":false,"protocol":1,"headers":true}"#;
const BEFORE_KEY: &str = "NATS/1.0\r\nNats-Msg-Id: ";
const AFTER_KEY: &str = "\r\n\r\n";
const STREAM: &str = r#"{"name":"bench","subjects":["bench.*"],"storage":"file","num_replicas":1}"#;

#[derive(PartialEq)]
pub enum Nats {
    Core,
    /// Subscribers are still core ones, which cost it less than consumers would.
    JetStream,
}

impl Nats {
    pub const PACKAGE: Package = Package::Debian { name: "nats-server", file: PROGRAM };
}

impl Server for Nats {
    fn command(&self, address: SocketAddr, data: &Path) -> Result<Command> {
        let config = data.join("nats.conf");
        fs::write(&config, include_str!("../../peers/nats.conf").replace("ADDRESS", &address.to_string()))?;
        let mut command = Command::new(PROGRAM);
        command.arg("--config").arg(config);
        if *self == Self::JetStream {
            command.args(["--jetstream", "--store_dir"]).arg(data);
        }
        Ok(command)
    }

    fn probe(&self) -> Probe {
        Probe::WEBSOCKET
    }

    fn protocol(&self) -> &dyn Protocol {
        self
    }
}

impl Protocol for Nats {
    fn endpoint(&self, _: Seat) -> Endpoint<'_> {
        Endpoint::new(Transport::Nats, "/")
    }

    fn opening(&self, Seat { role, number, channel }: Seat) -> Option<String> {
        Some(match (role, self) {
            (Role::Publisher, Self::Core) => format!("{CONNECT}\r\nPING\r\n"),
            // Creating the same stream again changes nothing.
            (Role::Publisher, Self::JetStream) => format!(
                "{CONNECT_WITH_HEADERS}\r\nSUB ack.{number} 1\r\n\
                 PUB $JS.API.STREAM.CREATE.bench ack.{number} {}\r\n{STREAM}\r\n",
                STREAM.len()
            ),
            _ => format!("{CONNECT}\r\nSUB bench.{channel} 1\r\nPING\r\n"),
        })
    }

    fn write_publish(&self, &Outgoing { publisher, channel, payload, .. }: &Outgoing, out: &mut Vec<u8>) {
        match self {
            Self::Core => append(out, format_args!("PUB bench.{channel} {}\r\n", payload.len())),
            Self::JetStream => {
                let headers = BEFORE_KEY.len() + IdempotencyKey::BYTES + AFTER_KEY.len();
                let (total, key) = (headers + payload.len(), IdempotencyKey::random());
                append(out, format_args!("HPUB bench.{channel} ack.{publisher} {headers} {total}\r\n"));
                append(out, format_args!("{BEFORE_KEY}{key}{AFTER_KEY}"));
            }
        }
        out.extend(payload);
        out.extend(b"\r\n");
    }

    fn sends_receipts(&self) -> bool {
        *self == Self::JetStream
    }

    fn interpret<'a>(&self, text: &'a [u8]) -> Result<Message<'a>, Fault> {
        let payload = memchr::memchr(b'\n', text).map_or(&[][..], |end| &text[end + 1..]);
        let has = |part: &str| memmem::find(payload, part.as_bytes()).is_some();
        match text {
            _ if text.starts_with(b"MSG bench.") => Ok(Message::Event(payload)),
            _ if is_stored(payload) => Ok(Message::Receipt),
            _ if has(r#""error""#) => Err(Fault::unexpected(text)),
            _ if text == b"PONG" || has("stream_create_response") => Ok(Message::Confirmed),
            _ if text.starts_with(b"INFO ") => Ok(Message::Aside),
            _ => Err(Fault::unexpected(text)),
        }
    }
}

/// An acknowledgement that ends with the event's number. One that says more tells of a duplicate.
fn is_stored(answer: &[u8]) -> bool {
    let rest = answer.strip_prefix(br#"{"stream":"bench","#).map(<[u8]>::trim_ascii_start);
    let number = rest.and_then(|rest| rest.strip_prefix(br#""seq":"#)?.strip_suffix(b"}"));
    number.is_some_and(|digits| digits.iter().all(u8::is_ascii_digit))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn event_that_was_taken_for_a_duplicate_has_no_receipt() {
        let stored = b"MSG ack.0 1 27\r\n{\"stream\":\"bench\", \"seq\":7}";
        let duplicate = b"MSG ack.0 1 45\r\n{\"stream\":\"bench\", \"seq\":7,\"duplicate\": true}";
        assert_eq!(Nats::JetStream.interpret(stored), Ok(Message::Receipt));
        assert!(matches!(Nats::JetStream.interpret(duplicate), Err(Fault::Unexpected(_))));
    }
}
