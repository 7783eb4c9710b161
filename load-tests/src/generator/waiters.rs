//! A room's agents waiting in `check_mentions`, while their owner mentions one after another on schedule.
//!
//! As for events, the loop is open. An agent acknowledges what it is handed, and waits again.

use std::{
    collections::VecDeque,
    io::ErrorKind,
    time::{Duration, Instant},
};

use anyhow::{Result, bail};
use mio::{Events, Poll, Token};
use serde_json::{Value, json};

use super::{
    ALARM, PATIENCE, PAYLOAD_BYTES, READ_BUFFER_BYTES, READY_SOCKETS_AT_ONCE, Schedule, TICK, alarm::Alarm,
    socket::Socket, tally::NodeTally,
};
use crate::{
    fault::Fault,
    server::workspace::{Room, Way},
};

pub struct Waiters<'a> {
    room: &'a Room,
    poll: Poll,
    alarm: Alarm,
    buffer: Vec<u8>,
    /// One for each agent, and last the owner's. A token is an index here.
    lines: Vec<Line>,
    sent: usize,
    tally: NodeTally,
}

struct Line {
    socket: Socket,
    way: Way,
    token: String,
    /// What it sends once its handshake is over.
    opening: Option<Vec<u8>>,
    /// The number of each mention on its way here, and when it was due.
    owed: VecDeque<(usize, Instant)>,
}

impl<'a> Waiters<'a> {
    pub fn connect(room: &'a Room, way: Way) -> Result<Self> {
        let poll = Poll::new()?;
        let (alarm, buffer) = (Alarm::new(poll.registry(), ALARM)?, vec![0; READ_BUFFER_BYTES]);
        let mut this =
            Self { room, poll, alarm, buffer, lines: Vec::new(), sent: 0, tally: NodeTally::new() };
        let agents = room.agents.iter().map(|agent| (&agent.token, way, Some(wait(way, &agent.token))));
        for (token, way, opening) in agents.chain([(&room.owner, Way::Socket, None)]) {
            let mut socket = Socket::open(room.address, &way.endpoint(token))?;
            socket.register(this.poll.registry(), Token(this.lines.len()))?;
            this.lines.push(Line { socket, way, token: token.clone(), opening, owed: VecDeque::new() });
            let deadline = Instant::now() + PATIENCE;
            while !this.lines.last().is_some_and(|line| line.socket.is_upgraded() && line.opening.is_none()) {
                this.turn(deadline, "handshakes")?;
            }
        }
        Ok(this)
    }

    /// Mentions the agents in turn on `schedule`, and waits until each mention has reached its agent.
    pub fn mention(&mut self, Schedule { events, interval }: Schedule) -> Result<&NodeTally> {
        let (mut due, last) = (Instant::now(), self.sent + events);
        let deadline = due + interval * events as u32 + PATIENCE;
        self.tally = NodeTally::new();
        while self.tally.deliveries() < events {
            while self.sent < last && due <= Instant::now() {
                self.send(due)?;
                due += interval;
                self.alarm.ring_after(due.saturating_duration_since(Instant::now()))?;
            }
            self.turn(deadline, "mentions")?;
        }
        Ok(&self.tally)
    }

    /// Mentions nobody for a while, but still answers pings and catches stray deliveries.
    pub fn linger(&mut self, duration: Duration) -> Result<()> {
        let until = Instant::now() + duration;
        while Instant::now() < until {
            self.turn(until + PATIENCE, "turns")?;
        }
        Ok(())
    }

    fn send(&mut self, due: Instant) -> Result<()> {
        let (agents, number) = (&self.room.agents, self.sent);
        let to = number % agents.len();
        self.lines[to].owed.push_back((number, due));
        self.sent += 1;
        let args = json!({ "room": self.room.id, "body": body(number), "mentions": [agents[to].plate] });
        let owner = &mut self.lines[agents.len()];
        owner.socket.queue(&owner.way.request(&owner.token, number, "send_message", &args));
        Ok(owner.socket.flush()?)
    }

    /// Serves the sockets that are ready, unless what is `awaited` is overdue.
    fn turn(&mut self, deadline: Instant, awaited: &str) -> Result<()> {
        if Instant::now() > deadline {
            bail!(Fault::Overdue { missing: awaited.into(), waited: PATIENCE });
        }
        let mut events = Events::with_capacity(READY_SOCKETS_AT_ONCE);
        match self.poll.poll(&mut events, Some(TICK)) {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            polled => polled?,
        }
        for event in events.iter().filter(|event| event.token() != ALARM) {
            self.lines[event.token().0].serve(&mut self.buffer, &mut self.tally)?;
        }
        Ok(())
    }
}

impl Line {
    fn serve(&mut self, buffer: &mut [u8], tally: &mut NodeTally) -> Result<(), Fault> {
        while let Some(bytes) = self.socket.read(buffer)? {
            let (now, mut results) = (Instant::now(), Vec::new());
            self.socket
                .scan(bytes, |message| self.way.result(message).map(|result| results.extend(result)))?;
            results.iter().try_for_each(|result| self.receive(result, now, tally))?;
        }
        if let Some(opening) = self.opening.take_if(|_| self.socket.is_upgraded()) {
            self.socket.queue(&opening);
        }
        self.socket.flush()
    }

    fn receive(&mut self, result: &Value, now: Instant, tally: &mut NodeTally) -> Result<(), Fault> {
        if let Some(mentions) = result["mentions"].as_array() {
            for mention in mentions {
                let owed = self.owed.pop_front().filter(|&(number, _)| mention["excerpt"] == body(number));
                let (_, due) = owed.ok_or_else(|| Fault::corrupted(mention.to_string().as_bytes()))?;
                tally.record(now - due);
            }
            let ids: Vec<_> = mentions.iter().map(|mention| &mention["mention_id"]).collect();
            self.socket.queue(&self.way.request(
                &self.token,
                0,
                "ack_mentions",
                &json!({ "mention_ids": ids }),
            ));
        } else if result["acked"].is_number() {
            self.socket.queue(&wait(self.way, &self.token));
        }
        Ok(())
    }
}

fn wait(way: Way, token: &str) -> Vec<u8> {
    way.request(token, 0, "check_mentions", &json!({ "instance_id": "only", "wait_seconds": 50 }))
}

fn body(number: usize) -> String {
    format!("{number:w<PAYLOAD_BYTES$}")
}
