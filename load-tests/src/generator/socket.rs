//! One non-blocking connection, a WebSocket, a stream of server-sent events, or a run of POSTs.
//!
//! Answers pings by itself. What messages mean is its owner's business.

use std::{
    io::{self, ErrorKind, Read, Write},
    net::{self, SocketAddr},
    time::Duration,
};

use mio::{Interest, Registry, Token, net::TcpStream};

use super::{
    scanner::{self, Incoming, Scanner},
    websocket,
};
use crate::{
    fault::Fault,
    server::{Endpoint, Transport},
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Socket {
    stream: TcpStream,
    scanner: Scanner,
    /// Bytes that the kernel has yet to accept: at worst, every event of a scenario.
    outbox: Vec<u8>,
    /// What begins each request, if messages are POSTed.
    post: Option<String>,
}

impl Socket {
    /// Connects, and sends its request as soon as the socket is flushed.
    pub fn open(address: SocketAddr, endpoint: &Endpoint) -> io::Result<Self> {
        // On loopback the kernel completes this without waiting for the server.
        let stream = net::TcpStream::connect_timeout(&address, CONNECT_TIMEOUT)?;
        stream.set_nodelay(true)?;
        stream.set_nonblocking(true)?;
        let head = scanner::head(address, endpoint);
        let (outbox, post) = match endpoint.transport {
            Transport::WebSocket | Transport::Sse => (format!("GET {head}\r\n").into(), None),
            Transport::Post => (Vec::new(), Some(format!("POST {head}"))),
        };
        Ok(Self {
            stream: TcpStream::from_std(stream),
            scanner: Scanner::new(endpoint.transport),
            outbox,
            post,
        })
    }

    pub fn register(&mut self, registry: &Registry, token: Token) -> io::Result<()> {
        registry.register(&mut self.stream, token, Interest::READABLE | Interest::WRITABLE)
    }

    pub fn deregister(&mut self, registry: &Registry) -> io::Result<()> {
        registry.deregister(&mut self.stream)
    }

    pub fn queue(&mut self, message: &[u8]) {
        match &self.post {
            Some(head) => {
                self.outbox.extend(format!("{head}Content-Length: {}\r\n\r\n", message.len()).bytes());
                self.outbox.extend(message);
            }
            None => websocket::encode(websocket::TEXT, message, &mut self.outbox),
        }
    }

    /// Writes as much of what is queued as the kernel will take.
    pub fn flush(&mut self) -> Result<(), Fault> {
        while !self.outbox.is_empty() {
            match self.stream.write(&self.outbox) {
                Ok(written) => drop(self.outbox.drain(..written)),
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                Err(error) => return Err(Fault::Disconnected(error.kind())),
            }
        }
        Ok(())
    }

    /// Reads once, and returns the bytes to pass to [`Self::scan`], if any were waiting.
    pub fn read<'b>(&mut self, buffer: &'b mut [u8]) -> Result<Option<&'b [u8]>, Fault> {
        let restored = self.scanner.restore(buffer);
        match self.stream.read(&mut buffer[restored..]) {
            Ok(0) => Err(Fault::Disconnected(ErrorKind::UnexpectedEof)),
            Ok(read) => Ok(Some(&buffer[..restored + read])),
            Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
            Err(error) => Err(Fault::Disconnected(error.kind())),
        }
    }

    /// Hands each complete message to `handle`, and queues the answers to pings.
    pub fn scan(
        &mut self,
        bytes: &[u8],
        mut handle: impl FnMut(&[u8]) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        self.scanner.scan(bytes, |incoming| {
            match incoming {
                Incoming::Text(message) => handle(message)?,
                Incoming::Ping(body) => websocket::encode(websocket::PONG, body, &mut self.outbox),
            }
            Ok(())
        })
    }

    pub fn is_upgraded(&self) -> bool {
        self.scanner.is_upgraded()
    }
}
