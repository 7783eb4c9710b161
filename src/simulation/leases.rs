//! The leases of the nodes, as a shared store keeps them.

use std::collections::BTreeSet;

use tidewire_log::{Claim, Renewal, Renewed};
use tidewire_protocol::Timestamp;

/// One for each node that was ever started.
#[derive(Default)]
pub struct Leases(Vec<Lease>);

#[derive(Default)]
struct Lease {
    until: Timestamp,
    number: u64,
    note: String,
    claims: BTreeSet<Claim>,
}

impl Leases {
    pub fn add_node(&mut self) -> usize {
        self.0.push(Lease::default());
        self.0.len() - 1
    }

    /// As when a replica that has missed them takes over.
    pub fn lose_all(&mut self) {
        self.0.fill_with(Lease::default);
    }

    pub fn renew(&mut self, node: usize, renewal: &Renewal, now: Timestamp) -> Renewed {
        let (Renewal { term, note, number, added, removed }, lease) = (renewal, &mut self.0[node]);
        let continues = now < lease.until && *number == lease.number + 1;
        if *number == 1 || !continues {
            *lease = Lease::default();
        }
        let is_unbroken = *number == 1 || continues;
        if is_unbroken {
            (lease.until, lease.number, lease.note) = (now + *term, *number, note.clone());
            lease.claims.extend(added);
            lease.claims.retain(|claim| !removed.contains(claim));
        }
        Renewed { is_unbroken, notes: self.others(node, now).map(|other| other.note.clone()).collect() }
    }

    pub fn is_claimed_elsewhere(&self, node: usize, claim: &Claim, now: Timestamp) -> bool {
        self.others(node, now).any(|other| other.claims.contains(claim))
    }

    fn others(&self, node: usize, now: Timestamp) -> impl Iterator<Item = &Lease> {
        let running =
            self.0.iter().enumerate().filter(move |(other, lease)| *other != node && now < lease.until);
        running.map(|(_, lease)| lease)
    }
}
