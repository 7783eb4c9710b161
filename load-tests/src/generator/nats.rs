//! NATS on a WebSocket: a stream of operations that pays no heed to where frames end. Does no I/O.

use super::{
    scanner::Incoming,
    websocket::{self, BINARY},
};
use crate::fault::Fault;

pub const PONG: &[u8] = b"PONG\r\n";
const END: &[u8] = b"\r\n";

/// Takes the frame headers out of a connection's bytes. A frame can be many reads long.
#[derive(Default)]
pub struct Unframer {
    header: Vec<u8>,
    body_left: usize,
}

impl Unframer {
    /// Moves the bodies in `bytes` to its start, and returns their length.
    pub fn strip(&mut self, bytes: &mut [u8]) -> Result<usize, Fault> {
        let (mut read, mut kept) = (0, 0);
        while read < bytes.len() {
            if self.body_left > 0 {
                let length = self.body_left.min(bytes.len() - read);
                bytes.copy_within(read..read + length, kept);
                (read, kept, self.body_left) = (read + length, kept + length, self.body_left - length);
                continue;
            }
            self.header.push(bytes[read]);
            read += 1;
            match websocket::split_header(&self.header)? {
                Some((BINARY, length, _)) => self.body_left = length,
                Some(_) => return Err(Fault::unexpected(&bytes[read..])),
                None => continue,
            }
            self.header.clear();
        }
        Ok(kept)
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
