//! Timing a fan-out without taking a core: the generator sleeps, and the kernel notes when bytes arrive.

use std::{
    thread,
    time::{Duration, SystemTime},
};

use anyhow::{Result, ensure};

use super::{Generator, Role, Schedule};
use crate::fault::Fault;

/// Longer than most fan-outs, so that the generator seldom wakes during one.
const NAP: Duration = Duration::from_millis(150);

impl Generator<'_> {
    pub fn stamp_arrivals(&mut self) -> Result<()> {
        self.clients.iter().try_for_each(|client| client.socket.stamp_arrivals())?;
        // The kernel takes a moment to begin.
        self.linger(NAP)
    }

    /// Publishes one event, and returns how long it took to reach the last reader's socket. Only then
    /// is it read and checked.
    pub fn publish_asleep(&mut self) -> Result<Duration> {
        self.begin(Schedule::at_once(1), None)?;
        let sent = SystemTime::now() - (self.now() - self.tally.started);
        let mut last = sent;
        thread::sleep(NAP);
        for reader in self.clients.iter().filter(|client| client.seat.role == Role::Reader) {
            loop {
                if let Some(arrival) = reader.socket.arrival()? {
                    last = last.max(arrival);
                    break;
                }
                let waited = self.now() - self.tally.started;
                ensure!(waited < self.patience, Fault::Overdue { missing: "deliveries".into(), waited });
                thread::sleep(NAP);
            }
        }
        self.finish(self.patience)?;
        Ok(last.duration_since(sent)?)
    }
}
