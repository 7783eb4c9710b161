//! Publishing with one HTTP POST for each event, and reading back what a server has stored.

use std::{fmt::Display, net::SocketAddr};

use anyhow::Result;

use super::{Protocol, protocol::append};
use crate::generator::Payload;

/// Every server is sent the same body: a payload, in the object that the hub asks for.
pub const BODY_BYTES: usize = 256;
pub const PAYLOAD_BYTES: usize = BODY_BYTES - BODY_OPENING.len() - BODY_CLOSING.len();
const BODY_OPENING: &[u8] = br#"{"data":"#;
const BODY_CLOSING: &[u8] = b"}";

pub trait Appends: Protocol {
    /// Makes this many channels, on a server that does not make them at their first write.
    fn create(&self, _address: SocketAddr, _channels: usize) -> Result<()> {
        Ok(())
    }

    /// The payloads that a channel holds, oldest first.
    fn stored(&self, address: SocketAddr, channel: usize) -> Result<Vec<Vec<u8>>>;
}

/// Appends a request to `out`. Each of the `headers` ends with its line break.
pub fn write_post(path: impl Display, headers: impl Display, payload: &Payload, out: &mut Vec<u8>) {
    let length = BODY_OPENING.len() + payload.len() + BODY_CLOSING.len();
    append(
        out,
        format_args!("POST {path} HTTP/1.1\r\nHost: localhost\r\n{headers}Content-Length: {length}\r\n\r\n"),
    );
    [BODY_OPENING, payload, BODY_CLOSING].iter().for_each(|part| out.extend_from_slice(part));
}

pub fn payload_of(body: &[u8]) -> Option<&Payload> {
    body.strip_prefix(BODY_OPENING)?.strip_suffix(BODY_CLOSING)
}
