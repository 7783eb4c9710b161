//! How long to wait before trying again.

use std::time::Duration;

const FIRST: Duration = Duration::from_millis(200);
const LONGEST: Duration = Duration::from_secs(10);
/// A hub's wish to be left alone is honoured up to this.
const LONGEST_ASKED: Duration = Duration::from_secs(3600);

/// Waits that double, each spread over its upper half so that a hub's clients do not all return at once.
#[derive(Default)]
pub struct Backoff {
    failures: u32,
}

impl Backoff {
    /// The next wait, on top of what the hub `asked` for. `chance` is a random number from 0 to 1.
    pub fn next(&mut self, asked: Duration, chance: f64) -> Duration {
        let ceiling = FIRST.saturating_mul(2u32.saturating_pow(self.failures)).min(LONGEST);
        self.failures = self.failures.saturating_add(1);
        asked.min(LONGEST_ASKED) + ceiling.mul_f64((1.0 + chance) / 2.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn waits(chance: f64) -> Vec<u128> {
        let mut backoff = Backoff::default();
        (0..100).map(|_| backoff.next(Duration::ZERO, chance).as_millis()).collect()
    }

    #[test]
    fn waits_double_up_to_ten_seconds_and_stay_there() {
        assert_eq!(waits(1.0)[..6], [200, 400, 800, 1600, 3200, 6400]);
        assert_eq!(waits(1.0)[6..], [10_000; 94]);
    }

    #[test]
    fn chance_takes_off_at_most_half() {
        assert_eq!(waits(0.0)[..3], [100, 200, 400]);
        assert_eq!((waits(0.0)[99], waits(0.5)[99]), (5000, 7500));
    }

    #[test]
    fn the_wait_that_the_hub_asks_for_comes_on_top_within_reason() {
        assert_eq!(Backoff::default().next(Duration::from_secs(30), 0.0).as_millis(), 30_100);
        assert_eq!(Backoff::default().next(Duration::MAX, 0.0).as_secs(), 3600);
    }
}
