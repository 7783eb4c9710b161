//! NATS over WebSocket, configured by `peers/nats.conf`: core, or with one JetStream stream on files.

use std::{fs, net::SocketAddr, path::Path, process::Command};

use anyhow::Result;
use memchr::memmem;

use super::{Endpoint, Message, Outgoing, Package, Probe, Protocol, Server, Transport};
use crate::{
    fault::Fault,
    generator::{Role, Seat},
};

const CONNECT: &str = r#"CONNECT {"verbose":false,"pedantic":false,"protocol":1}"#;
const STREAM: &str = r#"{"name":"bench","subjects":["bench.*"],"storage":"file","num_replicas":1}"#;

#[derive(PartialEq)]
pub enum Nats {
    Core,
    /// Subscribers are still core ones, which cost it less than consumers would.
    JetStream,
}

impl Nats {
    pub const PACKAGE: Package = Package { name: "nats-server", file: "/usr/sbin/nats-server" };
}

impl Server for Nats {
    fn command(&self, address: SocketAddr, data: &Path) -> Result<Command> {
        let config = data.join("nats.conf");
        fs::write(&config, include_str!("../../peers/nats.conf").replace("ADDRESS", &address.to_string()))?;
        let mut command = Command::new(Self::PACKAGE.file);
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
                "{CONNECT}\r\nSUB ack.{number} 1\r\nPUB $JS.API.STREAM.CREATE.bench ack.{number} {}\r\n{STREAM}\r\n",
                STREAM.len()
            ),
            _ => format!("{CONNECT}\r\nSUB bench.{channel} 1\r\nPING\r\n"),
        })
    }

    fn publish_message(&self, &Outgoing { publisher, channel, payload, .. }: &Outgoing) -> Vec<u8> {
        let head = match self {
            Self::Core => format!("PUB bench.{channel} {}\r\n", payload.len()),
            Self::JetStream => format!("PUB bench.{channel} ack.{publisher} {}\r\n", payload.len()),
        };
        [head.as_bytes(), payload, b"\r\n"].concat()
    }

    fn sends_receipts(&self) -> bool {
        *self == Self::JetStream
    }

    fn interpret<'a>(&self, text: &'a [u8]) -> Result<Message<'a>, Fault> {
        let payload = memchr::memchr(b'\n', text).map_or(&[][..], |end| &text[end + 1..]);
        let has = |part: &str| memmem::find(payload, part.as_bytes()).is_some();
        match text {
            _ if text.starts_with(b"MSG bench.") => Ok(Message::Event(payload)),
            _ if has(r#""error""#) => Err(Fault::unexpected(text)),
            _ if payload.starts_with(br#"{"stream":"bench""#) => Ok(Message::Receipt),
            _ if text == b"PONG" || has("stream_create_response") => Ok(Message::Confirmed),
            _ if text.starts_with(b"INFO ") => Ok(Message::Aside),
            _ => Err(Fault::unexpected(text)),
        }
    }
}
