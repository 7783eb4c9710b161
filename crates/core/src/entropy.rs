//! The source of every random value that the hub stores, so that a simulation can seed it.

#[cfg(feature = "testing")]
pub use seeded::{draw, seed};

/// Draws from this thread's generator.
#[cfg(not(feature = "testing"))]
pub fn draw<T>(from: impl FnOnce(&mut rand::rngs::ThreadRng) -> T) -> T {
    from(&mut rand::rng())
}

#[cfg(feature = "testing")]
mod seeded {
    use std::cell::RefCell;

    use rand::{SeedableRng, rngs::StdRng};

    thread_local!(static SOURCE: RefCell<StdRng> = RefCell::new(rand::make_rng()));

    /// Fixes all that this thread draws from now on.
    pub fn seed(seed: u64) {
        SOURCE.set(StdRng::seed_from_u64(seed));
    }

    /// Draws from this thread's generator.
    pub fn draw<T>(from: impl FnOnce(&mut StdRng) -> T) -> T {
        SOURCE.with_borrow_mut(from)
    }
}
