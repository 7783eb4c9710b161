//! The Rust server of Durable Streams, which syncs each append before it answers. A stream is a channel.

use std::{
    io::{Read, Write},
    net::{SocketAddr, TcpStream},
    path::Path,
    process::Command,
};

use anyhow::Result;

use super::{
    Appends, Endpoint, Message, Outgoing, Package, Probe, Protocol, Server,
    appends::{BODY_BYTES, payload_of, write_post},
};
use crate::{
    fault::Fault,
    generator::{PATIENCE, Seat},
};

const PROGRAM: &str = "durable-streams-server";
/// Its cheapest kind of stream, whose bodies it stores without parsing them.
const CONTENT_TYPE: &str = "Content-Type: application/octet-stream\r\n";

pub struct DurableStreams;

impl DurableStreams {
    pub const PACKAGE: Package =
        Package::Crate { name: "durable-streams", version: "0.1.5", program: PROGRAM };
}

impl Server for DurableStreams {
    fn command(&self, address: SocketAddr, data: &Path) -> Result<Command> {
        let mut command = Command::new(PROGRAM);
        command
            .args(["--host", &address.ip().to_string(), "--port", &address.port().to_string()])
            .args(["--wal-shards", "1", "--worker-threads", "1", "--data-dir"])
            .arg(data);
        Ok(command)
    }

    fn probe(&self) -> Probe {
        Probe::HEALTH
    }

    fn protocol(&self) -> &dyn Protocol {
        self
    }
}

impl Protocol for DurableStreams {
    fn endpoint(&self, _: Seat) -> Endpoint<'_> {
        Endpoint::HTTP
    }

    fn write_publish(&self, event: &Outgoing, out: &mut Vec<u8>) {
        write_post(format_args!("/bench/{}", event.channel), CONTENT_TYPE, event.payload, out);
    }

    fn sends_receipts(&self) -> bool {
        true
    }

    fn interpret<'a>(&self, body: &'a [u8]) -> Result<Message<'a>, Fault> {
        if body.is_empty() { Ok(Message::Receipt) } else { Err(Fault::unexpected(body)) }
    }
}

impl Appends for DurableStreams {
    fn create(&self, address: SocketAddr, channels: usize) -> Result<()> {
        (0..channels).try_for_each(|channel| ask(address, "PUT", channel).map(drop))
    }

    /// A stream is its bodies, joined.
    fn stored(&self, address: SocketAddr, channel: usize) -> Result<Vec<Vec<u8>>> {
        let payload = |body| Ok(payload_of(body).ok_or_else(|| Fault::corrupted(body))?.to_vec());
        let stream = ask(address, "GET", channel)?;
        stream.as_bytes().chunks(BODY_BYTES).map(payload).collect()
    }
}

/// Sends a request without a body, and returns the body of its success.
fn ask(address: SocketAddr, method: &str, channel: usize) -> Result<String> {
    let mut stream = TcpStream::connect_timeout(&address, PATIENCE)?;
    stream.set_read_timeout(Some(PATIENCE))?;
    let request = format!(
        "{method} /bench/{channel} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n{CONTENT_TYPE}\r\n"
    );
    stream.write_all(request.as_bytes())?;
    let mut answer = String::new();
    stream.read_to_string(&mut answer)?;
    match answer.split_once("\r\n\r\n") {
        Some((head, body)) if head.starts_with("HTTP/1.1 2") => Ok(body.into()),
        _ => Err(Fault::unexpected(answer.as_bytes()).into()),
    }
}
