//! The followers of streamed answers, one for each channel. Each must be sent exactly what was written, in order.
//!
//! Does no I/O.

use std::{collections::VecDeque, time::Instant};

use super::{clients::Listener, tally::NodeTally};
use crate::{
    fault::Fault,
    server::channel::answers::{self, Op, Write},
};

pub struct Followers {
    /// By channel, which is also the number of the client.
    pub each: Vec<Follower>,
    /// How many events are on their way to any of them.
    pub owed: usize,
    /// Of appends, from when each was due.
    pub latencies: NodeTally,
}

#[derive(Default)]
pub struct Follower {
    /// What it has put together of the current answer.
    pub text: String,
    /// The size of all the event frames that it has been sent.
    pub event_bytes: usize,
    /// The size of its latest `subscribed` frame.
    pub snapshot_bytes: usize,
    answer: usize,
    owed: VecDeque<(Write, Instant)>,
}

impl Followers {
    pub fn new(channels: usize) -> Self {
        Self {
            each: (0..channels).map(|_| Follower::default()).collect(),
            owed: 0,
            latencies: NodeTally::new(),
        }
    }

    pub fn expect(&mut self, write: Write, due: Instant) {
        self.each[write.channel].owed.push_back((write, due));
        self.owed += 1;
    }
}

impl Listener for Followers {
    fn confirmed(&mut self, client: usize, frame: &[u8]) -> Result<(), Fault> {
        // The clients after the followers are the backends.
        let Some(follower) = self.each.get_mut(client) else { return Ok(()) };
        if answers::text_in_snapshot(frame, follower.answer)? != follower.text {
            return Err(Fault::corrupted(frame));
        }
        follower.snapshot_bytes = frame.len();
        Ok(())
    }

    fn event(&mut self, client: usize, frame: &[u8], now: Instant) -> Result<(), Fault> {
        let follower = self.each.get_mut(client).ok_or(Fault::Misdirected)?;
        let next =
            follower.owed.pop_front().filter(|(write, _)| write.is_delivered_by(frame, &follower.text));
        let (write, due) = next.ok_or_else(|| Fault::corrupted(frame))?;
        match write.op {
            Op::Append(added) => {
                follower.text.push_str(&added);
                self.latencies.record(now - due);
            }
            Op::End | Op::Remove => {
                follower.text.clear();
                follower.answer += 1;
            }
        }
        follower.event_bytes += frame.len();
        self.owed -= 1;
        Ok(())
    }
}
