//! Reaches the open connections of a key, whatever they follow, when that key is revoked.

use std::sync::{Arc, Weak};

use dashmap::DashMap;
use tokio_util::sync::{CancellationToken, WaitForCancellationFutureOwned};

use super::{Credential, Digest};

/// A principal, and whether what it showed was made from the admin token, as sessions and tickets are.
type Holder = (Digest, bool);
type Watched = DashMap<Holder, Weak<Revocation>>;

#[derive(Default)]
pub struct Revocations(Arc<Watched>);

/// Shared by all of one holder's requests and connections on this node.
pub struct Revocation {
    holder: Holder,
    revoked: CancellationToken,
    watched: Arc<Watched>,
}

impl Revocation {
    pub fn revoked(&self) -> WaitForCancellationFutureOwned {
        self.revoked.clone().cancelled_owned()
    }
}

impl Drop for Revocation {
    fn drop(&mut self) {
        self.watched.remove_if(&self.holder, |_, revocation| revocation.strong_count() == 0);
    }
}

impl Revocations {
    /// Take it before checking the credential, so that nothing can slip between the two. A grant
    /// gets none: only time ends one.
    pub fn watch(&self, who: &Credential, from_admin: bool) -> Option<Arc<Revocation>> {
        let holder = matches!(who, Credential::Admin | Credential::Member { .. })
            .then(|| (who.principal(), from_admin))?;
        let mut slot = self.0.entry(holder).or_default();
        slot.upgrade().or_else(|| {
            let revocation =
                Arc::new(Revocation { holder, revoked: CancellationToken::new(), watched: self.0.clone() });
            *slot = Arc::downgrade(&revocation);
            Some(revocation)
        })
    }

    pub fn revoke(&self, key: Digest) {
        [false, true].into_iter().for_each(|from_admin| self.revoke_holder((key, from_admin)));
    }

    pub fn revoke_all_from_admin(&self) {
        let holders: Vec<_> =
            self.0.iter().map(|each| *each.key()).filter(|&(_, from_admin)| from_admin).collect();
        holders.into_iter().for_each(|holder| self.revoke_holder(holder));
    }

    fn revoke_holder(&self, holder: Holder) {
        if let Some(revocation) = self.0.remove(&holder).and_then(|(_, revocation)| revocation.upgrade()) {
            revocation.revoked.cancel();
        }
    }
}
