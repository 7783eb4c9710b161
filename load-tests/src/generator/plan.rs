//! Whose turn it is to publish, and when. Does no I/O.

use std::{collections::VecDeque, iter, time::Duration};

/// A run of evenly spaced events. With no interval, they are all due at once.
#[derive(Clone, Copy, Default)]
pub struct Schedule {
    pub events: usize,
    pub interval: Duration,
}

impl Schedule {
    pub const fn at_once(events: usize) -> Self {
        Self { events, interval: Duration::ZERO }
    }
}

#[derive(Default)]
pub struct Plan {
    /// What is left to publish, starting at `next_due`.
    unsent: Schedule,
    next_due: Duration,
    /// Publishers, each once for every event that it may send.
    turns: VecDeque<usize>,
    /// Whether a turn comes back with its receipt, and not at once.
    closed: bool,
}

impl Plan {
    /// With a `window`, each publisher has at most that many events in flight.
    pub fn new(schedule: Schedule, start: Duration, publishers: usize, window: Option<usize>) -> Self {
        let turns = (0..publishers).cycle().take(publishers * window.unwrap_or(1)).collect();
        Self { unsent: schedule, next_due: start, turns, closed: window.is_some() }
    }

    pub fn is_done(&self) -> bool {
        self.unsent.events == 0
    }

    /// When the next event is due, if it is the clock that holds it back.
    pub fn next_due(&self) -> Option<Duration> {
        (!self.is_done() && !self.closed).then_some(self.next_due)
    }

    /// The publisher of an event that is to be sent by `now`, and when that was due.
    pub fn take(&mut self, now: Duration) -> Option<(usize, Duration)> {
        if self.is_done() || self.next_due > now {
            return None;
        }
        let (publisher, due) = (self.turns.pop_front()?, self.next_due);
        if !self.closed {
            self.turns.push_back(publisher);
        }
        self.unsent.events -= 1;
        self.next_due += self.unsent.interval;
        Some((publisher, due))
    }

    pub fn acknowledge(&mut self, publisher: usize, receipts: usize) {
        if self.closed {
            self.turns.extend(iter::repeat_n(publisher, receipts));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn take_all(plan: &mut Plan, now_ms: u64) -> Vec<(usize, u128)> {
        let taken = iter::from_fn(|| plan.take(Duration::from_millis(now_ms)));
        taken.map(|(publisher, due)| (publisher, due.as_millis())).collect()
    }

    #[test]
    fn late_events_keep_the_time_at_which_they_were_due() {
        let schedule = Schedule { events: 4, interval: Duration::from_millis(10) };
        let mut plan = Plan::new(schedule, Duration::ZERO, 2, None);
        assert_eq!(take_all(&mut plan, 25), [(0, 0), (1, 10), (0, 20)]);
        assert_eq!(take_all(&mut plan, 99), [(1, 30)]);
    }

    #[test]
    fn window_opens_only_for_the_publisher_that_was_answered() {
        let mut plan = Plan::new(Schedule::at_once(9), Duration::ZERO, 2, Some(2));
        assert_eq!(take_all(&mut plan, 0).len(), 4);
        plan.acknowledge(1, 2);
        assert_eq!(take_all(&mut plan, 0), [(1, 0), (1, 0)]);
    }
}
