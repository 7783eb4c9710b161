//! The client's side of the WebSocket wire format, as little of it as the benchmark needs.
//!
//! Does no I/O. A library would copy each message and keep a buffer for each
//! socket, which would make the generator slower than the servers it measures.
//! Fragments and extensions are refused: no scenario calls for them.

use super::scanner::Incoming;
use crate::fault::Fault;

// A frame's first byte: the FIN bit and the opcode.
pub const TEXT: u8 = 0x81;
pub const BINARY: u8 = 0x82;
pub const PONG: u8 = 0x8A;
const CLOSE: u8 = 0x88;
const PING: u8 = 0x89;

// Its second: the mask bit, and either the length or a sign that the length follows.
const MASKED: u8 = 0x80;
const LENGTH_FOLLOWS: u8 = 126;
const LONG_LENGTH_FOLLOWS: u8 = 127;

const CLOSED_WITHOUT_CODE: u16 = 1005;

pub const REQUEST_HEADERS: &str = "Connection: Upgrade\r\n\
                                   Upgrade: websocket\r\n\
                                   Sec-WebSocket-Version: 13\r\n\
                                   Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n";

/// Appends a client's frame to `out`.
pub fn encode(kind: u8, body: &[u8], out: &mut Vec<u8>) {
    // Masks defend proxies, and loopback has none. Not zero, so that servers still have to unmask.
    const MASK: [u8; 4] = *b"tide";

    if body.len() < LENGTH_FOLLOWS.into() {
        out.extend([kind, MASKED | body.len() as u8]);
    } else if let Ok(length) = u16::try_from(body.len()) {
        out.extend([kind, MASKED | LENGTH_FOLLOWS]);
        out.extend(length.to_be_bytes());
    } else {
        out.extend([kind, MASKED | LONG_LENGTH_FOLLOWS]);
        out.extend((body.len() as u64).to_be_bytes());
    }
    out.extend(MASK);
    let start = out.len();
    out.extend_from_slice(body);
    let (words, rest) = out[start..].as_chunks_mut();
    for word in words {
        *word = (u32::from_ne_bytes(*word) ^ u32::from_ne_bytes(MASK)).to_ne_bytes();
    }
    rest.iter_mut().zip(MASK).for_each(|(byte, mask)| *byte ^= mask);
}

/// The first frame in `bytes`, if it is complete, and the bytes after it.
pub fn next_frame(bytes: &[u8]) -> Result<Option<(Incoming<'_>, &[u8])>, Fault> {
    let Some((kind, length, rest)) = split_header(bytes)? else { return Ok(None) };
    rest.split_at_checked(length).map(|(body, rest)| Ok((interpret(kind, body)?, rest))).transpose()
}

/// A frame's kind, its length, and the bytes after its header.
type Split<'a> = (u8, usize, &'a [u8]);

pub fn split_header(bytes: &[u8]) -> Result<Option<Split<'_>>, Fault> {
    Ok(match *bytes {
        [kind, length @ ..LENGTH_FOLLOWS, ref rest @ ..] => Some((kind, length.into(), rest)),
        [kind, LENGTH_FOLLOWS, ref rest @ ..] => {
            rest.split_first_chunk().map(|(length, rest)| (kind, u16::from_be_bytes(*length).into(), rest))
        }
        [kind, LONG_LENGTH_FOLLOWS, ref rest @ ..] => {
            rest.split_first_chunk().map(|(length, rest)| (kind, u64::from_be_bytes(*length) as usize, rest))
        }
        [] | [_] => None,
        _ => return Err(Fault::Unexpected("a masked frame".into())),
    })
}

fn interpret(kind: u8, body: &[u8]) -> Result<Incoming<'_>, Fault> {
    match (kind, body) {
        (TEXT, _) => Ok(Incoming::Text(body)),
        (PING, _) => Ok(Incoming::Ping(body)),
        (CLOSE, &[high, low, ..]) => Err(Fault::Closed(u16::from_be_bytes([high, low]))),
        (CLOSE, _) => Err(Fault::Closed(CLOSED_WITHOUT_CODE)),
        _ => Err(Fault::Unexpected(format!("a frame that starts with {kind:#04x}"))),
    }
}
