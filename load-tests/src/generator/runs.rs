//! The loads that a generator applies. Each lasts until all that is owed has arrived, or is overdue.

use std::{iter, mem, time::Duration};

use anyhow::{Context, Result, bail};

use super::{Generator, HANDSHAKES_AT_ONCE, LARGE_BYTES, PATIENCE, Plan, Role, Schedule, Tally};
use crate::{fault::Fault, server::Outgoing};

impl Generator<'_> {
    /// Publishes on `schedule`, from each publisher in turn, and waits until every reader has every event.
    pub fn publish(&mut self, schedule: Schedule) -> Result<&Tally> {
        self.begin(schedule, None)?;
        self.finish(schedule.interval * schedule.events as u32 + self.patience)
    }

    /// Keeps `window` events in flight from every publisher until they have sent `events` between
    /// them, so that one which is answered sooner sends more. Then waits as [`Self::publish`] does.
    pub fn saturate(&mut self, events: usize, window: usize) -> Result<&Tally> {
        self.begin(Schedule::at_once(events), Some(window))?;
        while !self.plan.is_done() {
            let before = self.tally.receipts();
            self.run_until(self.now() + self.patience, |this| this.plan.is_done())?;
            if !self.plan.is_done() && self.tally.receipts() == before {
                return self.finish_or_fail();
            }
        }
        self.finish(self.patience)
    }

    /// Saturates until every channel has had at least `events_each`.
    pub fn fill(&mut self, events_each: usize, window: usize) -> Result<()> {
        loop {
            let ledger = &self.tally.ledger;
            let fewest = (0..self.channels).map(|channel| ledger.payloads(channel).len()).min().unwrap_or(0);
            if fewest >= events_each {
                return Ok(());
            }
            self.saturate((events_each - fewest) * self.channels, window)?;
        }
    }

    /// Has every reader send `request` and be answered, and then be sent one large event.
    pub fn exchange_large(&mut self, request: &str) -> Result<()> {
        for index in 0..self.clients.len() {
            if self.clients[index].seat.role == Role::Reader {
                self.await_answers(HANDSHAKES_AT_ONCE - 1)?;
                self.ask(index, request)?;
            }
        }
        self.await_answers(0)?;
        let usual = mem::replace(&mut self.payload_bytes, LARGE_BYTES);
        self.begin(Schedule::at_once(1), None)?;
        self.payload_bytes = usual;
        self.finish(PATIENCE).map(drop)
    }

    /// Connects `followers` to `node`. All at once, they then ask for all that was ever published.
    pub fn catch_up(&mut self, node: usize, followers: usize) -> Result<()> {
        let first = self.clients.len();
        self.join_node(node, iter::repeat_n(Role::Latecomer, followers))?;
        self.tally.reset(self.now());
        self.tally.owed = followers * self.tally.ledger.len();
        for index in first..self.clients.len() {
            let subscription = self.clients[index].opening.pop().context("this server has no replay")?;
            self.ask(index, &subscription)?;
        }
        self.finish(2 * PATIENCE).map(drop)
    }

    pub(super) fn begin(&mut self, schedule: Schedule, window: Option<usize>) -> Result<()> {
        let sources = self.publishers.len().max(self.channels);
        self.audiences = vec![0; sources];
        for client in self.clients.iter().filter(|client| client.seat.role.is_owed_events()) {
            client.position.sources.among(sources).for_each(|source| self.audiences[source] += 1);
        }
        let now = self.now();
        self.tally.reset(now);
        self.plan = Plan::new(schedule, now, self.publishers.len(), window);
        self.publish_due(now)
    }

    pub(super) fn finish(&mut self, within: Duration) -> Result<&Tally> {
        self.run_until(self.now() + within, |this| this.plan.is_done() && this.tally.missing() == (0, 0))?;
        self.finish_or_fail()
    }

    fn finish_or_fail(&self) -> Result<&Tally> {
        let (deliveries, receipts) = self.tally.missing();
        if deliveries + receipts > 0 || !self.plan.is_done() {
            let missing = format!("{deliveries} of {} deliveries and {receipts} receipts", self.tally.owed);
            bail!(Fault::Overdue { missing, waited: self.now() - self.tally.started });
        }
        Ok(&self.tally)
    }

    pub(super) fn publish_due(&mut self, now: Duration) -> Result<()> {
        while let Some((publisher, due)) = self.plan.take(now) {
            let (index, stride) = (self.publishers[publisher], self.publishers.len());
            let client = &mut self.clients[index];
            // Where there are more channels than publishers, each goes round its share of them.
            let share = (self.audiences.len().div_ceil(self.publish_step) - publisher).div_ceil(stride);
            let source = (publisher + stride * (client.sent % share)) * self.publish_step;
            let payload = self.tally.ledger.issue(source, due, self.payload_bytes);
            let event = Outgoing { publisher, id: client.sent, channel: source % self.channels, payload };
            self.server.preamble(publisher).into_iter().for_each(|request| client.send(request.as_bytes()));
            self.message.clear();
            self.server.write_publish(&event, &mut self.message);
            client.send(&self.message);
            client.sent += 1;
            self.tally.owed += self.audiences[source];
            if self.server.sends_receipts() {
                client.in_flight += 1;
                self.tally.unanswered += 1;
            }
            self.senders.push(index);
        }
        if self.senders.is_empty() {
            return Ok(());
        }
        // Only now, so that all of a publisher's events go in one write.
        for turn in 0..self.senders.len() {
            self.flush(self.senders[turn])?;
        }
        self.senders.clear();
        match self.plan.next_due() {
            Some(due) => self.alarm.ring_after(due.saturating_sub(self.now())),
            None => Ok(()),
        }
    }
}
