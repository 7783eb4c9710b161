//! Every choice of a run. All of it happens on one thread, so the order of the throws is fixed too.

use std::{ops::Range, time::Duration};

use rand::{RngExt, seq::IndexedRandom};
use tidewire_core::entropy::draw;

pub fn one_in(cases: usize) -> bool {
    number(0..cases) == 0
}

pub fn number(range: Range<usize>) -> usize {
    draw(|rng| rng.random_range(range))
}

pub fn pick<T>(choices: &[T]) -> &T {
    draw(|rng| choices.choose(rng)).expect("something to choose from")
}

pub fn millis(range: Range<usize>) -> Duration {
    Duration::from_millis(number(range) as u64)
}

pub async fn pause(range: Range<usize>) {
    tokio::time::sleep(millis(range)).await;
}
