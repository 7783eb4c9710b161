//! The time that rules run on, and since when the node has been there to run them.

use std::time::Duration;

use parking_lot::Mutex;
use tidewire_protocol::Timestamp;
use tokio::time::Instant;

/// While a space's time is ahead of the clock it runs this much slower, and so meets the clock again.
const SLEW: f64 = 0.99;

/// A space's time. It is the store's clock, unless that is behind an event that the space has stored.
///
/// That happens after a clock that was fast is put right. Waiting for it to catch up would freeze every lease
/// and timeout until then, so time runs on from the stored event.
pub struct SpaceClock {
    /// The time that it runs on from, and when it was there.
    anchor: Mutex<(Timestamp, Instant)>,
}

impl Default for SpaceClock {
    fn default() -> Self {
        Self { anchor: Mutex::new((Timestamp::default(), Instant::now())) }
    }
}

impl SpaceClock {
    pub fn now(&self, store_clock: Timestamp) -> Timestamp {
        let (at, anchored) = *self.anchor.lock();
        store_clock.max(at + anchored.elapsed().mul_f64(SLEW))
    }

    /// From here on its time is no earlier than that of a stored event.
    pub fn pass(&self, stored: Timestamp) {
        if stored > self.now(Timestamp::default()) {
            *self.anchor.lock() = (stored, Instant::now());
        }
    }
}

/// Notices that the node was away without a restart: stopped, swapped out, suspended with its machine, or
/// carried forward by its clock. Nobody could show a sign of life meanwhile, so that time must not count.
pub struct Uptime(Mutex<Checked>);

struct Checked {
    up_since: Instant,
    at: Instant,
    /// A suspended machine's monotonic clock stands still, so only this one shows how long it slept.
    store_clock: Timestamp,
}

impl Uptime {
    /// How often [`Self::up_since`] must be asked.
    pub const CHECK_EVERY: Duration = Duration::from_secs(1);
    const ABSENCE: Duration = Duration::from_millis(2500);

    pub fn new(store_clock: Timestamp) -> Self {
        let now = Instant::now();
        Self(Mutex::new(Checked { up_since: now, at: now, store_clock }))
    }

    /// When the node started, or last came back.
    pub fn up_since(&self, store_clock: Timestamp) -> Instant {
        let (last, now) = (&mut *self.0.lock(), Instant::now());
        if (now - last.at).max(store_clock.since(last.store_clock)) > Self::ABSENCE {
            last.up_since = now;
        }
        (last.at, last.store_clock) = (now, store_clock);
        last.up_since
    }

    /// Takes a jump of the clock for time that the node has lived through.
    #[cfg(any(test, feature = "testing"))]
    pub fn live_through(&self, store_clock: Timestamp) {
        self.0.lock().store_clock = store_clock;
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::advance;

    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);

    #[tokio::test(start_paused = true)]
    async fn time_runs_on_from_a_stored_event_until_the_clock_overtakes_it() {
        let (clock, start) = (SpaceClock::default(), Timestamp::now());
        clock.pass(start + 2 * HOUR);
        clock.pass(start);
        advance(Duration::from_secs(100)).await;
        assert_eq!(clock.now(start), start + 2 * HOUR + Duration::from_secs(99));
        advance(201 * HOUR).await;
        let true_time = start + 201 * HOUR + Duration::from_secs(100);
        assert_eq!(clock.now(true_time), true_time);
    }

    #[tokio::test(start_paused = true)]
    async fn a_gap_on_either_clock_is_an_absence() {
        let (start, started) = (Timestamp::now(), Instant::now());
        let uptime = Uptime::new(start);
        advance(Uptime::CHECK_EVERY).await;
        assert_eq!(uptime.up_since(start + Uptime::CHECK_EVERY), started);
        assert_eq!(uptime.up_since(start + HOUR), Instant::now());
        advance(HOUR).await;
        assert_eq!(uptime.up_since(start + HOUR), Instant::now());
    }
}
