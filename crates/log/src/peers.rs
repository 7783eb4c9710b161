//! What the nodes of a shared store know of each other, outside any log.
//!
//! Each node holds a lease, which lapses unless it is renewed. With its lease it keeps a set of claims, such as "this
//! user is connected to me". A node that dies thus gives up all its claims at once, and one that lives renews them all
//! with one request.

use std::time::Duration;

use async_trait::async_trait;

use crate::Result;

/// A hash of whatever a node claims.
pub type Claim = [u8; 16];

/// The other nodes of a shared store.
#[async_trait]
pub trait Peers: Send + Sync {
    /// Renews this node's lease, and changes its claims.
    async fn renew(&self, renewal: &Renewal) -> Result<Renewed>;

    /// For each of `claims`, whether another node whose lease runs has it.
    async fn claimed_elsewhere(&self, claims: &[Claim]) -> Result<Vec<bool>>;
}

/// One renewal of a lease.
#[derive(Default)]
pub struct Renewal {
    /// For how long the lease is to last.
    pub term: Duration,
    /// One word for the other nodes to read.
    pub note: String,
    /// One more than that of the last renewal. Otherwise the store drops the node's claims, and does not add these.
    /// Number 1 always starts afresh.
    pub number: u64,
    /// The claims that the node gains.
    pub added: Vec<Claim>,
    /// The claims that it gives up.
    pub removed: Vec<Claim>,
}

/// What came of a renewal.
#[derive(Debug, PartialEq)]
pub struct Renewed {
    /// False if the lease had lapsed, or the store had missed a renewal. The node must then start afresh.
    pub is_unbroken: bool,
    /// The note of each other node whose lease runs.
    pub notes: Vec<String>,
}
