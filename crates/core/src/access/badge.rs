//! Reaches the open connections of a key, whatever they follow, when that key is turned out.

use std::sync::{Arc, Weak};

use dashmap::DashMap;
use tokio_util::sync::{CancellationToken, WaitForCancellationFutureOwned};

use super::{Credential, Digest};

/// A principal, and whether what it showed was made from the admin token, as sessions and tickets are.
type Holder = (Digest, bool);
type Worn = DashMap<Holder, Weak<Badge>>;

#[derive(Default)]
pub struct Badges(Arc<Worn>);

/// Shared by all of one holder's requests and connections on this node.
pub struct Badge {
    holder: Holder,
    withdrawn: CancellationToken,
    worn: Arc<Worn>,
}

impl Badge {
    pub fn withdrawn(&self) -> WaitForCancellationFutureOwned {
        self.withdrawn.clone().cancelled_owned()
    }
}

impl Drop for Badge {
    fn drop(&mut self) {
        self.worn.remove_if(&self.holder, |_, badge| badge.strong_count() == 0);
    }
}

impl Badges {
    /// Take it before checking the credential, so that nothing can slip between the two. A channel token
    /// gets none: only time ends one.
    pub fn issue(&self, who: &Credential, from_admin: bool) -> Option<Arc<Badge>> {
        let holder = matches!(who, Credential::Admin | Credential::Member { .. })
            .then(|| (who.principal(), from_admin))?;
        let mut slot = self.0.entry(holder).or_default();
        slot.upgrade().or_else(|| {
            let badge = Arc::new(Badge { holder, withdrawn: CancellationToken::new(), worn: self.0.clone() });
            *slot = Arc::downgrade(&badge);
            Some(badge)
        })
    }

    pub fn withdraw(&self, key: Digest) {
        [false, true].into_iter().for_each(|from_admin| self.take_back((key, from_admin)));
    }

    pub fn withdraw_all_from_admin(&self) {
        let holders: Vec<_> =
            self.0.iter().map(|each| *each.key()).filter(|&(_, from_admin)| from_admin).collect();
        holders.into_iter().for_each(|holder| self.take_back(holder));
    }

    fn take_back(&self, holder: Holder) {
        if let Some(badge) = self.0.remove(&holder).and_then(|(_, badge)| badge.upgrade()) {
            badge.withdrawn.cancel();
        }
    }
}
