//! What is left of a log that was deleted.
//!
//! If nothing were left, a deleted log would look like one that was never written. A follower from before its first
//! event would then be told that nothing has happened, and an append that was long on its way would land. So the store
//! keeps the log's last checkpoint for a while, under a hash of its name, and a log of that name goes on from there.

use std::{fmt, str::FromStr, time::Duration};

use sha2::{Digest, Sha256};

/// For how long a store keeps a marker, at least.
pub const MARKER_LIFE: Duration = Duration::from_secs(8 * 24 * 3600);

/// How many hash slots a Redis Cluster has.
pub(crate) const SLOTS: u16 = 1 << 14;

/// What a marker is found by. It begins with the name's hash slot, so that a Redis Cluster can keep it beside the
/// log's own keys, also when it comes from another store's backup.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct MarkerId(pub [u8; 16]);

impl MarkerId {
    /// That of the log with this name.
    pub fn of(space: &str) -> Self {
        let (hash, slot) = (Sha256::digest(space), slot_of(space.as_bytes()).to_be_bytes());
        Self(std::array::from_fn(|at| slot.get(at).copied().unwrap_or(hash[at])))
    }

    pub(crate) fn slot(self) -> u16 {
        u16::from_be_bytes([self.0[0], self.0[1]]) % SLOTS
    }
}

pub(crate) fn slot_of(hash_tag: &[u8]) -> u16 {
    crc16::State::<crc16::XMODEM>::calculate(hash_tag) % SLOTS
}

impl fmt::Display for MarkerId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:032x}", u128::from_be_bytes(self.0))
    }
}

impl FromStr for MarkerId {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        u128::from_str_radix(text, 16).map(|id| Self(id.to_be_bytes()))
    }
}
