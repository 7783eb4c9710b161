//! A connection's bytes: the request that opens it, and the messages that come back. Does no I/O.

use std::{net::SocketAddr, sync::LazyLock};

use memchr::memmem::Finder;

use super::{
    nats,
    unframer::{Unframer, chunk_length},
    websocket,
};
use crate::{
    fault::Fault,
    server::{Endpoint, Transport},
};

const OK: &[u8] = b"HTTP/1.1 200";
const NO_CONTENT: &[u8] = b"HTTP/1.1 204";

/// The request with which a connection begins, if there is one.
pub fn handshake(host: SocketAddr, Endpoint { transport, path, bearer }: &Endpoint) -> String {
    let headers = match transport {
        Transport::WebSocket | Transport::Nats => websocket::REQUEST_HEADERS,
        Transport::Sse => "Accept: text/event-stream\r\n",
        Transport::Http => return String::new(),
    };
    let authorization = bearer.map(|token| format!("Authorization: Bearer {token}\r\n")).unwrap_or_default();
    format!("GET {path} HTTP/1.1\r\nHost: {host}\r\n{headers}{authorization}\r\n")
}

#[derive(Debug, PartialEq)]
pub enum Incoming<'a> {
    Text(&'a [u8]),
    Ping(&'a [u8]),
}

/// Cuts one connection's bytes into frames, in a buffer that all connections share.
pub struct Scanner {
    transport: Transport,
    upgraded: bool,
    unfinished: Vec<u8>,
    unframer: Option<Unframer>,
}

impl Scanner {
    pub fn new(transport: Transport) -> Self {
        let upgraded = transport == Transport::Http;
        let unframer = (transport == Transport::Nats).then(|| Unframer::new(nats::frame_length));
        Self { transport, upgraded, unfinished: Vec::new(), unframer }
    }

    /// Whether the HTTP answer is over, and messages follow.
    pub fn is_upgraded(&self) -> bool {
        self.upgraded
    }

    /// Puts what the last scan could not use at the start of `buffer`, and returns its length.
    pub fn restore(&self, buffer: &mut [u8]) -> usize {
        buffer[..self.unfinished.len()].copy_from_slice(&self.unfinished);
        self.unfinished.len()
    }

    /// Hands over each complete frame in `bytes`, which must begin with what was restored.
    pub fn scan(
        &mut self,
        mut bytes: &mut [u8],
        mut handle: impl FnMut(Incoming) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let (transport, mut restored) = (self.transport, self.unfinished.len());
        if !self.upgraded
            && let Some(rest) = skip_response(transport, bytes)?
        {
            let head = bytes.len() - rest.len();
            if String::from_utf8_lossy(&bytes[..head]).to_lowercase().contains("transfer-encoding: chunked") {
                self.unframer = Some(Unframer::new(chunk_length));
            }
            (self.upgraded, restored, bytes) = (true, 0, &mut bytes[head..]);
        }
        let mut end = bytes.len();
        if self.upgraded
            && let Some(unframer) = &mut self.unframer
        {
            end = restored + unframer.strip(&mut bytes[restored..])?;
        }
        let mut bytes = &bytes[..end];
        let next = |bytes| match transport {
            Transport::WebSocket => websocket::next_frame(bytes),
            Transport::Nats => nats::next_operation(bytes),
            Transport::Sse => Ok(next_event(bytes)),
            Transport::Http => next_body(bytes),
        };
        while self.upgraded
            && let Some((incoming, rest)) = next(bytes)?
        {
            handle(incoming)?;
            bytes = rest;
        }
        bytes.clone_into(&mut self.unfinished);
        Ok(())
    }
}

fn skip_response(transport: Transport, bytes: &[u8]) -> Result<Option<&[u8]>, Fault> {
    static END: LazyLock<Finder> = LazyLock::new(|| Finder::new("\r\n\r\n"));
    let accepted = match transport {
        Transport::WebSocket | Transport::Nats => bytes.starts_with(b"HTTP/1.1 101"),
        Transport::Sse => bytes.starts_with(OK),
        Transport::Http => bytes.starts_with(OK) || bytes.starts_with(NO_CONTENT),
    };
    match END.find(bytes) {
        None => Ok(None),
        Some(at) if accepted => Ok(Some(&bytes[at + END.needle().len()..])),
        Some(_) => Err(Fault::unexpected(bytes)),
    }
}

/// The lines of the first server-sent event in `bytes`, if it is complete, and the bytes after it.
fn next_event(bytes: &[u8]) -> Option<(Incoming<'_>, &[u8])> {
    static END: LazyLock<Finder> = LazyLock::new(|| Finder::new("\n\n"));
    END.find(bytes).map(|at| (Incoming::Text(&bytes[..at]), &bytes[at + END.needle().len()..]))
}

/// The body of the first answer in `bytes`, if it is complete, and the bytes after it.
fn next_body(bytes: &[u8]) -> Result<Option<(Incoming<'_>, &[u8])>, Fault> {
    let Some(rest) = skip_response(Transport::Http, bytes)? else { return Ok(None) };
    let head = &bytes[..bytes.len() - rest.len()];
    let length = if head.starts_with(NO_CONTENT) { Some(0) } else { content_length(head) };
    let length = length.ok_or_else(|| Fault::unexpected(bytes))?;
    Ok(rest.split_at_checked(length).map(|(body, rest)| (Incoming::Text(body), rest)))
}

fn content_length(head: &[u8]) -> Option<usize> {
    static NAME: LazyLock<Finder> = LazyLock::new(|| Finder::new("\ncontent-length: "));
    let value = &head[NAME.find(head)? + NAME.needle().len()..];
    str::from_utf8(&value[..memchr::memchr(b'\r', value)?]).ok()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    const UPGRADED: &[u8] = b"HTTP/1.1 101 Switching Protocols\r\n\r\n";

    /// Scans `wire` in reads of `size` bytes, and describes what comes out.
    fn scan(transport: Transport, wire: &[u8], size: usize) -> Result<Vec<String>, Fault> {
        let mut scanner = Scanner::new(transport);
        let mut seen = Vec::new();
        for read in wire.chunks(size) {
            let mut buffer = [0; 1024];
            let start = scanner.restore(&mut buffer);
            let end = start + read.len();
            buffer[start..end].copy_from_slice(read);
            scanner.scan(&mut buffer[..end], |incoming| {
                seen.push(format!("{incoming:?}"));
                Ok(())
            })?;
        }
        Ok(seen)
    }

    #[test]
    fn frames_survive_being_split_across_reads() {
        let long = [b'x'; 300];
        let wire = [UPGRADED, b"\x81\x02hi\x89\x00\x81\x7e\x01\x2c", &long].concat();
        let expected = [Incoming::Text(b"hi"), Incoming::Ping(b""), Incoming::Text(&long)]
            .map(|incoming| format!("{incoming:?}"));
        for size in 1..=wire.len() {
            assert_eq!(scan(Transport::WebSocket, &wire, size).unwrap(), expected, "reads of {size} bytes");
        }
    }

    #[test]
    fn server_sent_events_survive_being_split_across_reads() {
        let plain = "\r\nid: 1\ndata: a\n\n: ping\n\ndata: unfinished\n";
        let chunked =
            "Transfer-Encoding: chunked\r\n\r\nf\r\nid: 1\ndata: a\n\n\r\n7\r\n: ping\n\r\n1\r\n\n\r\n";
        let expected = [&b"id: 1\ndata: a"[..], b": ping"].map(|text| format!("{:?}", Incoming::Text(text)));
        for wire in [plain, chunked].map(|rest| format!("HTTP/1.1 200 OK\r\n{rest}").into_bytes()) {
            for size in 1..=wire.len() {
                assert_eq!(scan(Transport::Sse, &wire, size).unwrap(), expected, "reads of {size} bytes");
            }
        }
    }

    #[test]
    fn answers_to_requests_survive_being_split_across_reads() {
        let wire = b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nhiHTTP/1.1 204 No Content\r\n\r\n".repeat(2);
        let expected = [&b"hi"[..], b"", b"hi", b""].map(|text| format!("{:?}", Incoming::Text(text)));
        for size in 1..=wire.len() {
            assert_eq!(scan(Transport::Http, &wire, size).unwrap(), expected, "reads of {size} bytes");
        }
    }

    #[test]
    fn nats_operations_survive_being_split_across_frames_and_reads() {
        let wire = [UPGRADED, b"\x82\x0fMSG a 1 4\r\nx\r\ny\x82\x04\r\nPI\x82\x0aNG\r\nPONG\r\n"].concat();
        let expected = [Incoming::Text(b"MSG a 1 4\r\nx\r\ny"), Incoming::Ping(b""), Incoming::Text(b"PONG")]
            .map(|incoming| format!("{incoming:?}"));
        for size in 1..=wire.len() {
            assert_eq!(scan(Transport::Nats, &wire, size).unwrap(), expected, "reads of {size} bytes");
        }
    }

    #[test]
    fn close_is_a_fault() {
        let wire = [UPGRADED, b"\x88\x02\x03\xf5"].concat();
        assert_eq!(scan(Transport::WebSocket, &wire, 1), Err(Fault::Closed(1013)));
    }

    #[test]
    fn refused_upgrade_is_a_fault() {
        let outcome = scan(Transport::WebSocket, b"HTTP/1.1 401 Unauthorized\r\n\r\n", 1);
        assert!(matches!(outcome, Err(Fault::Unexpected(_))));
    }
}
