//! Backends that stream one answer after another into each of some channels.
//!
//! Each channel has a follower on a socket of its own, and the backends share the channels between them.

use std::{
    mem,
    net::SocketAddr,
    thread,
    time::{Duration, Instant},
};

use anyhow::Result;
use rand::{SeedableRng, rngs::StdRng};

use super::{
    Clients, Schedule,
    followers::{Follower, Followers},
    prose,
    tally::NodeTally,
};
use crate::server::channel::{
    answers::{self, Op, Write},
    tokens,
};

const MOST_BACKENDS: usize = 16;
/// The sleep between two passes over the sockets. Waking for each append and each delivery would fill the generator's
/// core. What it delays counts as the hub's latency.
const PAUSE: Duration = Duration::from_micros(400);
/// A backend has nothing to subscribe to, and learns from the answer to this that its socket is ready.
const PING: &str = r#"{"type":"ping"}"#;

pub struct Answers {
    /// The followers, and then the backends.
    clients: Clients<Followers>,
    /// By channel.
    producers: Vec<Producer>,
    random: StdRng,
}

struct Producer {
    client: usize,
    answer: usize,
    /// How many writes the current answer has had.
    seq: usize,
    /// How many tokens all its answers have had.
    tokens: usize,
}

/// How long after they were due the appends of a run were sent, and were delivered.
pub struct Delays {
    pub sent: NodeTally,
    pub delivered: NodeTally,
}

impl Answers {
    pub fn connect(address: SocketAddr, channels: usize) -> Result<Self> {
        let backends = channels.min(MOST_BACKENDS);
        let mut clients = Clients::new(address, Followers::new(channels))?;
        let followers = tokens::mint(address, channels, answers::follower_claims)?;
        clients.join(followers.into_iter().zip((0..).map(answers::subscription)))?;
        let backend_tokens = tokens::mint(address, backends, answers::backend_claims)?;
        clients.join(backend_tokens.into_iter().map(|token| (token, PING.into())))?;

        let producer =
            |channel| Producer { client: channels + channel % backends, answer: 0, seq: 0, tokens: 0 };
        // Every hub is sent the same texts.
        Ok(Self {
            clients,
            producers: (0..channels).map(producer).collect(),
            random: StdRng::seed_from_u64(0),
        })
    }

    pub fn follower(&self, channel: usize) -> &Follower {
        &self.clients.listener.each[channel]
    }

    /// Appends tokens on `schedule`, to each channel in turn, whatever the hub is doing. An answer ends after
    /// `answer_tokens`, except that first answers are cut short so that the ends are evenly spread.
    pub fn stream(&mut self, schedule: Schedule, answer_tokens: usize) -> Result<Delays> {
        let (start, channels, mut sent) = (Instant::now(), self.producers.len(), NodeTally::new());
        self.clients.listener.latencies = NodeTally::new();
        for number in 0..schedule.events {
            let (channel, due) = (number % channels, start + schedule.interval * number as u32);
            while Instant::now() < due {
                self.clients.serve(Duration::ZERO)?;
                thread::sleep(PAUSE);
            }
            sent.record(due.elapsed());
            self.append_token(channel, due);
            let head_start = channel * answer_tokens / channels;
            if (head_start + self.producers[channel].tokens).is_multiple_of(answer_tokens) {
                self.write(channel, Op::End, due);
            }
        }
        self.settle()?;
        Ok(Delays { sent, delivered: mem::replace(&mut self.clients.listener.latencies, NodeTally::new()) })
    }

    /// Appends this many `tokens` to every answer, each when the one before it has arrived.
    pub fn append_tokens(&mut self, tokens: usize) -> Result<()> {
        (0..tokens).try_for_each(|_| {
            self.in_every_channel(|this, channel| this.append_token(channel, Instant::now()))
        })
    }

    /// Appends a text of about this many `bytes` to every answer, in one write.
    pub fn append_text(&mut self, bytes: usize) -> Result<()> {
        self.in_every_channel(|this, channel| {
            let text = prose::text(&mut this.random, bytes);
            this.write(channel, Op::Append(text.into()), Instant::now());
        })
    }

    /// Removes every answer, so that the next append is to an empty text in an empty channel.
    pub fn remove(&mut self) -> Result<()> {
        self.in_every_channel(|this, channel| this.write(channel, Op::Remove, Instant::now()))
    }

    /// Ends the answers that are under way, which holds the hub's whole text of each against its follower's.
    pub fn end(&mut self) -> Result<()> {
        self.in_every_channel(|this, channel| {
            if this.producers[channel].seq > 0 {
                this.write(channel, Op::End, Instant::now());
            }
        })
    }

    /// Has every follower come back without a cursor. Its snapshot must have the text so far.
    pub fn rejoin(&mut self) -> Result<()> {
        self.clients.reconnect()
    }

    /// Writes nothing for a while, but still answers pings and catches stray deliveries.
    pub fn linger(&mut self, duration: Duration) -> Result<()> {
        self.clients.linger(duration)
    }

    fn in_every_channel(&mut self, write: impl Fn(&mut Self, usize)) -> Result<()> {
        (0..self.producers.len()).for_each(|channel| write(self, channel));
        self.settle()
    }

    fn append_token(&mut self, channel: usize, due: Instant) {
        let token = prose::token(&mut self.random);
        self.producers[channel].tokens += 1;
        self.write(channel, Op::Append(token.into()), due);
    }

    fn write(&mut self, channel: usize, op: Op, due: Instant) {
        let producer = &mut self.producers[channel];
        let write = Write { channel, answer: producer.answer, op };
        self.clients.call(producer.client, &write.call(producer.seq));
        match write.op {
            Op::Append(_) => producer.seq += 1,
            Op::End | Op::Remove => (producer.answer, producer.seq) = (producer.answer + 1, 0),
        }
        self.clients.listener.expect(write, due);
    }

    fn settle(&mut self) -> Result<()> {
        self.clients.settle(|followers| followers.owed)
    }
}
