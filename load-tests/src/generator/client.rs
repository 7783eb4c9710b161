//! One client of the server under test: how it joins, and what it may receive.

use std::{collections::VecDeque, mem, time::Duration};

use super::{ledger::Position, socket::Socket, tally::Tally};
use crate::{
    fault::Fault,
    server::{Message, Page, Protocol},
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Publisher,
    /// Subscribes to its channels, and checks every delivery.
    Reader,
    /// Subscribes, and never reads again.
    Stalled,
    /// A reader that begins with the first event published. It subscribes only when it is told to.
    Latecomer,
    /// Subscribes, and must be sent none of the events.
    Bystander,
    /// A reader of every channel.
    Observer,
    /// Publishes, and reads its channel on the same connection.
    Member,
    /// Reads a channel by long poll, less the events of the publisher that has its number.
    Poller,
    /// Publishes, and each time fetches its channel's latest events, most of which it has seen.
    Glancer,
}

impl Role {
    pub fn publishes(self) -> bool {
        matches!(self, Self::Publisher | Self::Member | Self::Glancer)
    }

    /// Whether a run lasts until it has been sent every event that it follows.
    pub fn is_owed_events(self) -> bool {
        matches!(self, Self::Reader | Self::Latecomer | Self::Observer | Self::Member | Self::Poller)
    }
}

/// Who a client is.
#[derive(Clone, Copy)]
pub struct Seat {
    pub role: Role,
    /// From 0, in the order of joining. Mere publishers are counted apart from all others.
    pub number: usize,
    /// The first, and usually the only one, that it follows.
    pub channel: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Upgrading,
    /// Has sent this many messages that the server has yet to confirm.
    Asking(usize),
    Joined,
}

pub struct Client {
    pub socket: Socket,
    pub seat: Seat,
    pub position: Position,
    /// How many events it has published.
    pub sent: usize,
    /// How many of them have had no receipt.
    pub in_flight: usize,
    /// What it has yet to send in order to join.
    pub opening: Vec<String>,
    /// A glancer's requests that have had no answer. Only the first has been sent.
    requests: VecDeque<Vec<u8>>,
    node: usize,
    stage: Stage,
    /// The place in the log of the last event that it had a notice of.
    noticed: u64,
}

impl Client {
    pub fn new(socket: Socket, seat: Seat, node: usize, position: Position, opening: Vec<String>) -> Self {
        let (stage, requests) = (Stage::Upgrading, VecDeque::new());
        Self { socket, seat, position, sent: 0, in_flight: 0, opening, requests, node, stage, noticed: 0 }
    }

    pub fn is_waiting(&self) -> bool {
        self.stage != Stage::Joined
    }

    pub fn send(&mut self, message: &[u8]) {
        if self.requests.is_empty() {
            self.socket.queue(message);
        }
        if self.seat.role == Role::Glancer {
            self.requests.push_back(message.to_vec());
        }
    }

    /// Sends `message`, and waits until the server has confirmed it.
    pub fn ask(&mut self, message: &str) {
        self.socket.queue(message.as_bytes());
        self.stage = match self.stage {
            Stage::Asking(unconfirmed) => Stage::Asking(unconfirmed + 1),
            _ => Stage::Asking(1),
        };
    }

    /// Takes the step that follows the handshake, if that has just ended.
    pub fn advance(&mut self) {
        if self.stage == Stage::Upgrading && self.socket.is_upgraded() {
            self.stage = Stage::Joined;
            if self.seat.role != Role::Latecomer {
                mem::take(&mut self.opening).iter().for_each(|message| self.ask(message));
            }
        }
    }

    /// Acts on the `bytes` that were read from the socket at `now`.
    pub fn receive(
        &mut self,
        bytes: &mut [u8],
        now: Duration,
        server: &dyn Protocol,
        tally: &mut Tally,
    ) -> Result<(), Fault> {
        let reads = self.seat.role.is_owed_events();
        let (mut pages, mut answered) = (Vec::new(), false);
        self.socket.scan(bytes, |text| {
            answered = true;
            match (server.interpret(text)?, self.stage) {
                (Message::Event(payload), Stage::Joined) if reads => {
                    let due = tally.ledger.check(&mut self.position, payload)?;
                    tally.deliver(self.node, text.len(), now - due);
                }
                // As many notices as events, at rising places, is each of them once and in order.
                (Message::Notice(place), Stage::Joined) if reads && place > self.noticed => {
                    self.noticed = place;
                    let due = tally.ledger.pass(&mut self.position)?;
                    tally.deliver(self.node, text.len(), now - due);
                }
                (Message::Page, _) => pages.push(server.page(self.seat, text)?),
                (Message::Receipt, _) if self.in_flight > 0 => {
                    self.in_flight -= 1;
                    tally.acknowledge(self.node, now);
                }
                (Message::Confirmed, Stage::Asking(unconfirmed)) => {
                    tally.confirmations += 1;
                    self.stage =
                        if unconfirmed == 1 { Stage::Joined } else { Stage::Asking(unconfirmed - 1) };
                }
                (Message::Aside, _) => {}
                _ => return Err(Fault::unexpected(text)),
            }
            Ok(())
        })?;
        if answered
            && self.requests.pop_front().is_some()
            && let Some(next) = self.requests.front()
        {
            self.socket.queue(next);
        }
        pages.into_iter().try_for_each(|page| self.read_page(page, now, tally))
    }

    fn read_page(&mut self, page: Page, now: Duration, tally: &mut Tally) -> Result<(), Fault> {
        let glances = self.seat.role == Role::Glancer;
        for payload in &page.payloads {
            match tally.ledger.check(&mut self.position, payload.as_bytes()) {
                Ok(_) | Err(Fault::Duplicated(_)) if glances => {}
                due => tally.deliver(self.node, payload.len(), now - due?),
            }
        }
        // All that earlier runs published had been acknowledged when this one began.
        if glances && !tally.ledger.has_all_before(&self.position, tally.started) {
            return Err(Fault::Unexpected("a state without an event that it had acknowledged".into()));
        }
        if let Some(request) = page.next {
            self.socket.queue(request.as_bytes());
        }
        self.stage = Stage::Joined;
        Ok(())
    }
}
