//! Shares of the things that callers can hold: connections, bytes, loaded spaces, uploads.
//!
//! One rule divides them all. A caller may take more only while it holds less than is left for everyone else.
//! So a greedy caller stops at half, two stop at a third each, and a newcomer always finds room.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use bytes::Bytes;
use dashmap::DashMap;

use crate::Refusal;

/// A body or an answer up to this size is in no budget of bytes. The number of connections bounds those, and
/// the operator can still act when the budget is used up.
pub const SMALL_BYTES: usize = 64 << 10;

/// Whom a share belongs to. It is a hash, since every idle socket keeps a few.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Holder(pub(super) u64);

impl Holder {
    /// The admin, and the hub itself. It has no share to exceed, and may use a budget's reserve.
    pub const OPERATOR: Self = Self(0);
}

/// What a caller does when a limit is in its way.
#[derive(Clone, Copy, PartialEq)]
pub enum WhenBusy {
    /// It is slowed down.
    Wait,
    /// It is told to come back later.
    Refuse,
}

/// The size of a budget, and the words for it.
pub struct Capacity {
    /// What it counts, to follow a number: "uploads at once", say.
    pub of: &'static str,
    /// What all callers together may hold.
    pub total: usize,
    /// What the operator may use beyond the total.
    pub reserve: usize,
    /// What one caller may hold, however much is left.
    pub per_caller: usize,
    /// This much of each item is not counted.
    pub uncounted: usize,
    /// The code of the refusal for a caller that is over its share.
    pub code: &'static str,
}

impl Capacity {
    /// A base for the fields that a budget has no use for.
    pub const UNLIMITED: Self = Self {
        of: "",
        total: usize::MAX,
        reserve: 0,
        per_caller: usize::MAX,
        uncounted: 0,
        code: "share_exceeded",
    };
}

/// Something limited, of which a caller may take more only while it holds less than is left.
pub struct Budget {
    capacity: Capacity,
    used: AtomicUsize,
    /// The operator is not in it.
    held: DashMap<Holder, usize>,
}

/// A part of a budget, which goes back when this is dropped. The default holds nothing.
#[derive(Default)]
pub struct Hold(Option<Held>);

struct Held {
    budget: Arc<Budget>,
    holder: Holder,
    amount: usize,
}

impl Budget {
    /// One of which nothing is taken.
    pub fn new(capacity: Capacity) -> Arc<Self> {
        Arc::new(Self { capacity, used: AtomicUsize::new(0), held: DashMap::new() })
    }

    /// How much all callers hold.
    pub fn used(&self) -> usize {
        self.used.load(Relaxed)
    }

    /// Takes `amount` for `holder`, or says which limit is in the way.
    pub fn take(self: &Arc<Self>, holder: Holder, amount: usize) -> Result<Hold, Refusal> {
        let mut hold = Hold::default();
        self.resize(&mut hold, holder, amount).map(|()| hold)
    }

    /// Counts what exists already and cannot be refused. [`Self::check`] then stops the caller's next request.
    pub fn charge(self: &Arc<Self>, holder: Holder, amount: usize) -> Hold {
        match amount.saturating_sub(self.capacity.uncounted) {
            0 => Hold::default(),
            amount => Hold(Some(self.add(holder, amount).0)),
        }
    }

    /// The same bytes, charged to `holder` for as long as they are in memory.
    pub fn charge_bytes(self: &Arc<Self>, holder: Holder, bytes: Bytes) -> Bytes {
        self.charge(holder, bytes.len()).attach_to(bytes)
    }

    /// Refuses a caller that has used up its share.
    pub fn check(&self, holder: Holder) -> Result<(), Refusal> {
        let held = self.held.get(&holder).map_or(0, |held| *held);
        self.within_share(held, 1, self.used())
    }

    /// Makes `hold` stand for `amount`, and be `holder`'s. After a refusal it is as it was.
    pub fn resize(self: &Arc<Self>, hold: &mut Hold, holder: Holder, amount: usize) -> Result<(), Refusal> {
        let Capacity { total, reserve, uncounted, of, .. } = self.capacity;
        let amount = amount.saturating_sub(uncounted).min(total);
        let (before, was_theirs) =
            hold.0.as_ref().map_or((0, false), |old| (old.amount, old.holder == holder));
        if amount == 0 {
            *hold = Hold::default();
            return Ok(());
        }
        if was_theirs && amount == before {
            return Ok(());
        }

        // Counting it first lets two attempts at once see each other. Dropping `new` takes it back.
        let (new, held, used) = self.add(holder, amount);
        let (own, used) = (if was_theirs { before } else { 0 }, used - before);
        if amount > own && holder != Holder::OPERATOR {
            self.within_share(held - amount - own, amount, used)?;
        }
        let limit = if holder == Holder::OPERATOR { total.saturating_add(reserve) } else { total };
        if amount > before && used > limit {
            return Err(Refusal::unavailable("overloaded", format!("the limit is {total} {of}")));
        }
        hold.0 = Some(new);
        Ok(())
    }

    /// Also returns how much the holder, and everyone, then holds.
    fn add(self: &Arc<Self>, holder: Holder, amount: usize) -> (Held, usize, usize) {
        let held = match holder {
            Holder::OPERATOR => 0,
            _ => *self.held.entry(holder).and_modify(|held| *held += amount).or_insert(amount),
        };
        (Held { budget: self.clone(), holder, amount }, held, self.used.fetch_add(amount, Relaxed) + amount)
    }

    /// Whether a caller that holds `held` may add `amount`, which brings the budget's use to `used`.
    fn within_share(&self, held: usize, amount: usize, used: usize) -> Result<(), Refusal> {
        let Capacity { of, total, per_caller, code, .. } = self.capacity;
        let message = match held {
            0 => return Ok(()),
            _ if held + amount > per_caller => format!("the limit is {per_caller} {of}"),
            _ if held > total.saturating_sub(used) => {
                format!("you hold {held} of this node's {total} {of}, which is more than is left for others")
            }
            _ => return Ok(()),
        };
        Err(Refusal::too_soon(code, message, Duration::from_secs(1)))
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.budget.used.fetch_sub(self.amount, Relaxed);
        self.budget.held.remove_if_mut(&self.holder, |_, held| {
            *held -= self.amount;
            *held == 0
        });
    }
}

impl Hold {
    /// Whose it is, unless it holds nothing.
    pub fn holder(&self) -> Option<Holder> {
        self.0.as_ref().map(|held| held.holder)
    }

    /// The same bytes, which keep this hold for as long as they are in memory.
    pub fn attach_to(self, bytes: Bytes) -> Bytes {
        struct Counted {
            bytes: Bytes,
            _hold: Hold,
        }
        impl AsRef<[u8]> for Counted {
            fn as_ref(&self) -> &[u8] {
                &self.bytes
            }
        }
        if self.0.is_none() { bytes } else { Bytes::from_owner(Counted { bytes, _hold: self }) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn take_all(budget: &Arc<Budget>, holder: Holder) -> Vec<Hold> {
        std::iter::from_fn(|| budget.take(holder, 1).ok()).collect()
    }

    #[test]
    fn each_greedy_caller_gets_half_of_what_is_left_and_the_operator_the_rest() {
        let budget = Budget::new(Capacity { total: 64, reserve: 6, ..Capacity::UNLIMITED });
        let holds = [Holder(1), Holder(2), Holder(3), Holder::OPERATOR].map(|each| take_all(&budget, each));
        assert_eq!(holds.each_ref().map(Vec::len), [32, 16, 8, 14]);
        assert_eq!(budget.take(Holder(1), 1).err().unwrap().code, "share_exceeded");
        assert_eq!(budget.take(Holder(4), 1).err().unwrap().code, "overloaded");
        drop(holds);
        assert_eq!((budget.used(), budget.held.len()), (0, 0));
    }

    #[test]
    fn a_first_item_may_be_larger_than_the_share_and_may_grow() {
        let budget =
            Budget::new(Capacity { total: 100, per_caller: 10, uncounted: 5, ..Capacity::UNLIMITED });
        let mut first = budget.take(Holder(1), 50).unwrap();
        budget.resize(&mut first, Holder(1), 105).unwrap();
        assert_eq!(budget.used(), 100);
        assert!(budget.check(Holder(1)).is_err() && budget.check(Holder(2)).is_ok());
        assert!(budget.take(Holder(1), 6).is_err() && budget.take(Holder(1), 5).is_ok());
    }

    #[test]
    fn a_hold_changes_hands_only_within_the_new_holder_s_share() {
        let budget = Budget::new(Capacity { total: 2, per_caller: 1, ..Capacity::UNLIMITED });
        let (mut first, mut second) =
            (budget.take(Holder(1), 1).unwrap(), budget.take(Holder(2), 1).unwrap());
        budget.resize(&mut first, Holder(3), 1).unwrap();
        assert!(budget.resize(&mut second, Holder(3), 1).is_err());
        assert_eq!([first.holder(), second.holder()], [Some(Holder(3)), Some(Holder(2))]);
        assert_eq!(budget.used(), 2);
    }
}
