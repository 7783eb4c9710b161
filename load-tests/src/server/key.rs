//! Idempotency keys, as the hub's Rust client makes them.

use std::fmt;

/// 128 random bits, written as 32 hexadecimal digits. Keys that counted up would be kinder to a
/// server's index than real ones are.
pub struct IdempotencyKey(u128);

impl IdempotencyKey {
    pub const BYTES: usize = 32;

    pub fn random() -> Self {
        Self(rand::random())
    }
}

impl fmt::Display for IdempotencyKey {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:01$x}", self.0, Self::BYTES)
    }
}
