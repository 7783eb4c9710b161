//! This node's lease on a shared store, by which the other nodes know who is connected to it, and which rules it has.

use std::{collections::BTreeSet, mem, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tidewire_core::space::Store;
use tidewire_log::{Claim, LogError, Renewal, Renewed};
use tokio::{
    sync::Notify,
    time::{Instant, sleep, timeout},
};

/// For how long the others take a node that has gone silent to be alive.
pub const TERM: Duration = Duration::from_secs(20);
const RENEW_EVERY: Duration = Duration::from_secs(3);
/// A change of claims waits this long for others to share its renewal.
const GATHERING: Duration = Duration::from_millis(200);
/// Whatever broke this node's lease may have broken the others' too. By then each has made its claims again.
const RECOVERY: Duration = RENEW_EVERY.saturating_mul(2);
/// The store serves nobody else during a renewal, so more changes take several.
const CHANGES_AT_ONCE: usize = 2000;

/// On a store that no other node shares, it does nothing.
pub struct Lease {
    store: Arc<Store>,
    /// The fingerprint of this node's rules.
    rules: String,
    claims: Mutex<Claims>,
    has_changed: Notify,
    /// The number of the last renewal, or 0 if the store may not have what this node takes it to.
    renewals: tokio::sync::Mutex<u64>,
    broken_at: Mutex<Option<Instant>>,
}

#[derive(Default)]
struct Claims {
    held: BTreeSet<Claim>,
    /// Those that the store has yet to be told of, whether gained or given up.
    changed: BTreeSet<Claim>,
}

impl Lease {
    pub fn start(store: &Arc<Store>, rules: String) -> Arc<Self> {
        let (claims, has_changed, renewals, broken_at) = Default::default();
        let lease = Arc::new(Self { store: store.clone(), rules, claims, has_changed, renewals, broken_at });
        let report =
            store.gauge("nodes_with_other_rules", "Other nodes whose channel rules differ from this one's");
        if store.log.is_shared() {
            store.spawn_until_closed(lease.clone().renew_forever(report));
        }
        lease
    }

    pub fn set(&self, claim: Claim, is_held: bool) {
        if self.store.log.is_shared() {
            let Claims { held, changed } = &mut *self.claims.lock();
            if is_held {
                held.insert(claim)
            } else {
                held.remove(&claim)
            };
            changed.insert(claim);
            self.has_changed.notify_one();
        }
    }

    /// For each claim, whether another node has it. None if that cannot be told just now.
    ///
    /// The store first hears what this node has given up. Of two nodes that give up one claim at once, at least one
    /// then finds that nobody has it.
    pub async fn held_elsewhere(&self, claims: &[Claim]) -> Option<Vec<bool>> {
        let Some(peers) = self.store.log.peers() else { return Some(vec![false; claims.len()]) };
        self.renew().await.ok()?;
        if self.broken_at.lock().is_some_and(|at| at.elapsed() < RECOVERY) {
            return None;
        }
        peers.claimed_elsewhere(claims).await.ok()
    }

    async fn renew_forever(self: Arc<Self>, report: impl Fn(usize)) {
        let mut differing = 0;
        loop {
            if let Ok(notes) = self.renew().await {
                let before =
                    mem::replace(&mut differing, notes.iter().filter(|note| **note != self.rules).count());
                report(differing);
                match (before, differing) {
                    (0, 1..) => tracing::warn!(
                        nodes = differing,
                        "this node's channel rules differ from those of other nodes"
                    ),
                    (1.., 0) => tracing::info!("all nodes have the same channel rules again"),
                    _ => {}
                }
            }
            timeout(RENEW_EVERY - GATHERING, self.has_changed.notified()).await.ok();
            sleep(GATHERING).await;
        }
    }

    /// Tells the store of every change so far. Returns the other nodes' notes.
    async fn renew(&self) -> Result<Vec<String>, LogError> {
        let (peers, mut renewals) =
            (self.store.log.peers().expect("it is shared"), self.renewals.lock().await);
        loop {
            // It is 0 until the answer has come, also if this is dropped meanwhile.
            let (renewal, is_last) = self.next_renewal(mem::take(&mut *renewals) + 1);
            match peers.renew(&renewal).await {
                Ok(Renewed { is_unbroken: true, notes }) => {
                    *renewals = renewal.number;
                    if is_last {
                        return Ok(notes);
                    }
                }
                broken => {
                    *self.broken_at.lock() = Some(Instant::now());
                    broken?;
                }
            }
        }
    }

    fn next_renewal(&self, number: u64) -> (Renewal, bool) {
        let Claims { held, changed } = &mut *self.claims.lock();
        if number == 1 {
            *changed = held.clone();
        }
        let changes = std::iter::from_fn(|| changed.pop_first()).take(CHANGES_AT_ONCE);
        let (added, removed) = changes.partition(|claim| held.contains(claim));
        (Renewal { term: TERM, note: self.rules.clone(), number, added, removed }, changed.is_empty())
    }
}
