//! The load generator: one thread that publishes on schedule and checks every delivery.
//!
//! The loop is open: an event is due when the schedule says so, whatever the
//! server is doing, and its latency counts from then. Only
//! [`Generator::saturate`] waits for the server. The generator sees a server
//! only as the addresses of its nodes and a [`Protocol`], never as a process.

mod alarm;
mod caller;
mod client;
mod ledger;
mod scanner;
mod socket;
mod tally;
mod waiters;
mod websocket;

use std::{
    io::ErrorKind,
    net::SocketAddr,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};
use mio::{Events, Poll, Token, event::Event};

use self::{alarm::Alarm, client::Client, ledger::Ledger, socket::Socket};
pub use self::{
    caller::Caller,
    client::Role,
    ledger::{PAYLOAD_BYTES, Payload},
    tally::Tally,
    waiters::Waiters,
};
use crate::{fault::Fault, server::Protocol};

/// How long a server may keep clients waiting to join, or for what is due to them.
const PATIENCE: Duration = Duration::from_secs(30);
/// How often a loop with nothing to do looks at its deadline.
const TICK: Duration = Duration::from_millis(20);
const HANDSHAKES_AT_ONCE: usize = 64;
const READY_SOCKETS_AT_ONCE: usize = 1024;
/// Larger than any frame, and small enough to stay in the processor's cache.
const READ_BUFFER_BYTES: usize = 256 * 1024;

/// A client's token is its index, so this one is free.
const ALARM: Token = Token(usize::MAX);

/// A run of evenly spaced events. With no interval, they are all due at once.
#[derive(Clone, Copy, Default)]
pub struct Schedule {
    pub events: usize,
    pub interval: Duration,
}

pub struct Generator<'a> {
    server: &'a dyn Protocol,
    nodes: Vec<SocketAddr>,
    poll: Poll,
    alarm: Alarm,
    buffer: Vec<u8>,
    clients: Vec<Client>,
    /// The indices of the clients that publish.
    publishers: Vec<usize>,
    /// How many events one publisher may have in flight, if there is a limit.
    window: Option<usize>,
    /// How many of the clients have yet to finish their handshake.
    joining: usize,
    /// What is left to publish, starting at `next_due`.
    unsent: Schedule,
    next_due: Duration,
    /// Every point in time is kept as the time since this one.
    epoch: Instant,
    tally: Tally,
}

impl<'a> Generator<'a> {
    /// Connects a publisher to the first of `nodes`.
    pub fn connect(server: &'a dyn Protocol, nodes: Vec<SocketAddr>) -> Result<Self> {
        let poll = Poll::new()?;
        let mut generator = Self {
            server,
            alarm: Alarm::new(poll.registry(), ALARM)?,
            poll,
            buffer: vec![0; READ_BUFFER_BYTES],
            clients: Vec::new(),
            publishers: Vec::new(),
            window: None,
            joining: 0,
            unsent: Schedule::default(),
            next_due: Duration::ZERO,
            epoch: Instant::now(),
            tally: Tally::new(nodes.len(), Ledger::new(server.quote())),
            nodes,
        };
        generator.join([Role::Publisher])?;
        Ok(generator)
    }

    /// Connects a client for each role to the first node, and waits until all of them have joined.
    pub fn join(&mut self, roles: impl IntoIterator<Item = Role>) -> Result<()> {
        self.join_node(0, roles)
    }

    pub fn join_node(&mut self, node: usize, roles: impl IntoIterator<Item = Role>) -> Result<()> {
        let deadline = self.now() + PATIENCE;
        for role in roles {
            self.await_handshakes(HANDSHAKES_AT_ONCE - 1, deadline)?;
            self.open(node, role).with_context(|| format!("connecting client {}", self.clients.len()))?;
        }
        self.await_handshakes(0, deadline)
    }

    /// Publishes on `schedule`, and waits until every reader has every event.
    pub fn publish(&mut self, schedule: Schedule) -> Result<&Tally> {
        self.window = None;
        self.run_schedule(schedule)
    }

    /// Keeps `window` events in flight from every publisher until they have sent `events` between
    /// them, so that one which is answered sooner sends more. Then waits as [`Self::publish`] does.
    pub fn saturate(&mut self, events: usize, window: usize) -> Result<&Tally> {
        self.window = Some(window);
        self.run_schedule(Schedule { events, interval: Duration::ZERO })
    }

    /// Checks that what `node` reads back from the store is all that was ever published, and no more.
    pub fn audit(&mut self, node: usize) -> Result<()> {
        let (auditor, head) = (self.clients.len(), self.tally.ledger.head());
        self.join_node(node, [Role::Auditor])?;
        self.run_until(self.now() + PATIENCE, |this| this.clients[auditor].behind(head) == 0)?;
        match self.clients[auditor].behind(head) {
            0 => Ok(()),
            events => bail!(Fault::Overdue { missing: format!("{events} stored events"), waited: PATIENCE }),
        }
    }

    fn run_schedule(&mut self, schedule: Schedule) -> Result<&Tally> {
        let readers = self.clients.iter().filter(|client| client.role == Role::Reader).count();
        let deliveries = schedule.events * readers;
        let receipts = if self.server.sends_receipts() { schedule.events } else { 0 };

        self.tally.reset(self.now());
        self.unsent = schedule;
        self.next_due = self.now();
        let deadline = self.next_due + schedule.interval * schedule.events as u32 + PATIENCE;
        self.publish_due(self.next_due)?;
        self.run_until(deadline, |this| {
            this.tally.deliveries() >= deliveries && this.tally.receipts() >= receipts
        })?;

        let deliveries = deliveries - self.tally.deliveries();
        let receipts = receipts.saturating_sub(self.tally.receipts());
        if deliveries + receipts > 0 {
            let missing = format!("{deliveries} deliveries and {receipts} receipts");
            bail!(Fault::Overdue { missing, waited: PATIENCE });
        }
        Ok(&self.tally)
    }

    /// Publishes nothing for a while, but still answers pings and catches stray deliveries.
    pub fn linger(&mut self, duration: Duration) -> Result<()> {
        self.run_until(self.now() + duration, |_| false)
    }

    fn now(&self) -> Duration {
        self.epoch.elapsed()
    }

    fn open(&mut self, node: usize, role: Role) -> Result<()> {
        let endpoint = match role {
            Role::Publisher => self.server.publisher_endpoint(),
            Role::Reader | Role::Stalled | Role::Auditor | Role::Bystander => {
                self.server.subscriber_endpoint(self.clients.len() - self.publishers.len())
            }
        };
        let mut socket = Socket::open(self.nodes[node], &endpoint)?;
        socket.register(self.poll.registry(), Token(self.clients.len()))?;
        if role == Role::Publisher {
            self.publishers.push(self.clients.len());
        }
        self.clients.push(Client::new(socket, role, node, self.tally.ledger.head()));
        self.joining += 1;
        Ok(())
    }

    fn await_handshakes(&mut self, at_most: usize, deadline: Duration) -> Result<()> {
        self.run_until(deadline, |this| this.joining <= at_most)?;
        if self.joining > at_most {
            let missing = format!("{} handshakes", self.joining);
            bail!(Fault::Overdue { missing, waited: PATIENCE });
        }
        Ok(())
    }

    /// Runs the event loop until `done` or `deadline`, whichever comes first.
    fn run_until(&mut self, deadline: Duration, done: impl Fn(&Self) -> bool) -> Result<()> {
        let mut events = Events::with_capacity(READY_SOCKETS_AT_ONCE);
        while !done(self) && self.now() < deadline {
            match self.poll.poll(&mut events, Some(TICK)) {
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                polled => polled?,
            }
            for event in &events {
                match event.token() {
                    ALARM => self.publish_due(self.now())?,
                    Token(index) => self.serve(index, event)?,
                }
            }
        }
        Ok(())
    }

    /// Reads all that a client has been sent, and writes what it has to say.
    fn serve(&mut self, index: usize, event: &Event) -> Result<()> {
        let role = self.clients[index].role;
        let name = || name(role, index);
        let was_joining = !self.clients[index].has_joined();
        let mut readable = event.is_readable();
        while readable {
            let client = &mut self.clients[index];
            let read = client.socket.read(&mut self.buffer);
            let Some(bytes) = read.with_context(name)? else { break };
            // A short read emptied the socket. Asking again would double the system calls.
            readable = bytes.len() == READ_BUFFER_BYTES || event.is_read_closed();

            let now = self.epoch.elapsed();
            client.receive(bytes, now, self.server, &mut self.tally).with_context(name)?;
            // A pass over all the ready sockets takes several times the interval between events.
            self.publish_due(now)?;
        }

        let client = &mut self.clients[index];
        client.socket.flush().with_context(name)?;
        if was_joining && client.has_joined() {
            self.joining -= 1;
            if role == Role::Stalled {
                client.socket.deregister(self.poll.registry())?;
            }
        }
        Ok(())
    }

    fn publish_due(&mut self, now: Duration) -> Result<()> {
        if self.ready_publisher(now).is_none() {
            return Ok(());
        }
        while let Some(publisher) = self.ready_publisher(now) {
            let seq = self.tally.ledger.head()[publisher];
            let payload = self.tally.ledger.issue(publisher, self.next_due);
            let client = &mut self.clients[self.publishers[publisher]];
            client.socket.queue(&self.server.publish_message(seq, &payload));
            client.in_flight += 1;
            self.unsent.events -= 1;
            self.next_due += self.unsent.interval;
        }
        for &index in &self.publishers {
            self.clients[index].socket.flush().with_context(|| name(Role::Publisher, index))?;
        }
        self.alarm.ring_after(self.next_due.saturating_sub(self.now()))
    }

    /// The first publisher with room for an event, if one is due.
    fn ready_publisher(&self, now: Duration) -> Option<usize> {
        if self.unsent.events == 0 || self.next_due > now {
            return None;
        }
        let has_room = |client: &Client| self.window.is_none_or(|window| client.in_flight < window);
        self.publishers.iter().position(|&index| has_room(&self.clients[index]))
    }
}

fn name(role: Role, client: usize) -> String {
    format!("client {client} ({role:?})")
}
