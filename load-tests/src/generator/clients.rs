//! Sockets to one hub, each with a token of its own, for loads whose events are not the ledger's.
//!
//! This counts confirmations and receipts. Whether an event is the right one is up to a [`Listener`].

use std::{
    io::ErrorKind,
    mem,
    net::SocketAddr,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};
use mio::{Events, Poll, Token};

use super::{HANDSHAKES_AT_ONCE, PATIENCE, READY_SOCKETS_AT_ONCE, TICK, socket::Socket};
use crate::{
    fault::Fault,
    server::{Message, channel},
};

/// A snapshot or an `end` has a whole text, of up to 1 MiB.
const READ_BUFFER_BYTES: usize = 4 << 20;

/// Is told what each client is sent. Clients are numbered from 0, in the order of joining.
pub trait Listener {
    /// The hub has confirmed a client's opening message with this `frame`.
    fn confirmed(&mut self, _client: usize, _frame: &[u8]) -> Result<(), Fault> {
        Ok(())
    }

    fn event(&mut self, client: usize, frame: &[u8], now: Instant) -> Result<(), Fault>;
}

pub struct Clients<L> {
    pub listener: L,
    address: SocketAddr,
    poll: Poll,
    ready: Events,
    buffer: Vec<u8>,
    connections: Vec<Connection>,
    /// The clients with calls that are queued and not yet written.
    senders: Vec<usize>,
    unconfirmed: usize,
    unanswered: usize,
}

struct Connection {
    socket: Socket,
    token: String,
    opening: String,
    has_opened: bool,
}

impl<L: Listener> Clients<L> {
    pub fn new(address: SocketAddr, listener: L) -> Result<Self> {
        Ok(Self {
            listener,
            address,
            poll: Poll::new()?,
            ready: Events::with_capacity(READY_SOCKETS_AT_ONCE),
            buffer: vec![0; READ_BUFFER_BYTES],
            connections: Vec::new(),
            senders: Vec::new(),
            unconfirmed: 0,
            unanswered: 0,
        })
    }

    /// Connects a client for each token and opening message, and waits until all of those are confirmed.
    pub fn join(&mut self, clients: impl IntoIterator<Item = (String, String)>) -> Result<()> {
        for (token, opening) in clients {
            self.wait_for("handshakes", |this| this.unconfirmed.saturating_sub(HANDSHAKES_AT_ONCE - 1))?;
            let mut socket = Socket::open(self.address, &channel::endpoint(&token))?;
            socket.register(self.poll.registry(), Token(self.connections.len()))?;
            self.connections.push(Connection { socket, token, opening, has_opened: false });
            self.unconfirmed += 1;
        }
        self.wait_for("handshakes", |this| this.unconfirmed)
    }

    /// Cuts every connection at once, and then joins with each client as it did before.
    pub fn reconnect(&mut self) -> Result<()> {
        let connections = mem::take(&mut self.connections).into_iter();
        let clients: Vec<_> = connections.map(|connection| (connection.token, connection.opening)).collect();
        self.join(clients)
    }

    /// Queues a call, which must succeed. It is written when the sockets are next served.
    pub fn call(&mut self, client: usize, frame: &str) {
        self.connections[client].socket.queue(frame.as_bytes());
        self.senders.push(client);
        self.unanswered += 1;
    }

    /// Waits until every call has its answer, and the listener is `owed` no more events.
    pub fn settle(&mut self, owed: impl Fn(&L) -> usize) -> Result<()> {
        self.wait_for("deliveries and receipts", |this| this.unanswered + owed(&this.listener))
    }

    /// Sends nothing new for a while, but still answers pings and hears events.
    pub fn linger(&mut self, duration: Duration) -> Result<()> {
        let until = Instant::now() + duration;
        while Instant::now() < until {
            self.serve(TICK)?;
        }
        Ok(())
    }

    /// Writes what is queued, and reads the sockets that are ready within `timeout`.
    pub fn serve(&mut self, timeout: Duration) -> Result<()> {
        for client in self.senders.drain(..) {
            self.connections[client].socket.flush()?;
        }
        match self.poll.poll(&mut self.ready, Some(timeout)) {
            Err(error) if error.kind() == ErrorKind::Interrupted => return Ok(()),
            polled => polled?,
        }
        let ready = Vec::from_iter(self.ready.iter().map(|event| (event.token().0, event.is_read_closed())));
        for (client, is_closed) in ready {
            self.serve_one(client, is_closed).with_context(|| format!("client {client}"))?;
        }
        Ok(())
    }

    fn serve_one(&mut self, client: usize, is_closed: bool) -> Result<(), Fault> {
        let Connection { socket, opening, has_opened, .. } = &mut self.connections[client];
        while let Some(bytes) = socket.read(&mut self.buffer)? {
            let (now, is_emptied) = (Instant::now(), bytes.len() < READ_BUFFER_BYTES);
            socket.scan(bytes, |frame| match channel::classify(frame)? {
                Message::Event(frame) => self.listener.event(client, frame, now),
                Message::Confirmed if self.unconfirmed > 0 => {
                    self.unconfirmed -= 1;
                    self.listener.confirmed(client, frame)
                }
                Message::Receipt if self.unanswered > 0 => {
                    self.unanswered -= 1;
                    Ok(())
                }
                Message::Aside => Ok(()),
                _ => Err(Fault::unexpected(frame)),
            })?;
            if is_emptied && !is_closed {
                break;
            }
        }
        if socket.is_upgraded() && !mem::replace(has_opened, true) {
            socket.queue(opening.as_bytes());
        }
        socket.flush()
    }

    /// Serves the sockets until nothing is `missing`. A hub that is slow is waited for, and one that has stopped is not.
    fn wait_for(&mut self, what: &str, missing: impl Fn(&Self) -> usize) -> Result<()> {
        let mut deadline = Instant::now() + PATIENCE;
        while let before @ 1.. = missing(self) {
            self.serve(TICK)?;
            if missing(self) < before {
                deadline = Instant::now() + PATIENCE;
            } else if Instant::now() > deadline {
                bail!(Fault::Overdue { missing: format!("{before} {what}"), waited: PATIENCE });
            }
        }
        Ok(())
    }
}
