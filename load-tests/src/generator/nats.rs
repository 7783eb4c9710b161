//! NATS on a WebSocket: a stream of operations that pays no heed to where frames end. Does no I/O.

use super::{
    scanner::Incoming,
    websocket::{self, BINARY},
};
use crate::fault::Fault;

pub const PONG: &[u8] = b"PONG\r\n";
const END: &[u8] = b"\r\n";

pub fn frame_length(header: &[u8]) -> Result<Option<usize>, Fault> {
    match websocket::split_header(header)? {
        Some((BINARY, length, _)) => Ok(Some(length)),
        Some(_) => Err(Fault::unexpected(header)),
        None => Ok(None),
    }
}

/// The first operation in `bytes` with its payload, if it is complete, and the bytes after it.
pub fn next_operation(bytes: &[u8]) -> Result<Option<(Incoming<'_>, &[u8])>, Fault> {
    let Some(line_end) = memchr::memchr(b'\r', bytes) else { return Ok(None) };
    let (line, mut end) = (&bytes[..line_end], line_end);
    if line.starts_with(b"MSG ") {
        let last_word = line.rsplit(|&byte| byte == b' ').next().and_then(|word| str::from_utf8(word).ok());
        let length = last_word.and_then(|word| word.parse::<usize>().ok());
        end += END.len() + length.ok_or_else(|| Fault::unexpected(line))?;
    }
    let Some(rest) = bytes.get(end + END.len()..) else { return Ok(None) };
    Ok(Some((if line == b"PING" { Incoming::Ping(b"") } else { Incoming::Text(&bytes[..end]) }, rest)))
}
