//! The followers of one connection, and which of them have something to send.
//!
//! Each has a waker that puts its slot on a ready list, so an event costs the same however many streams the socket
//! follows. Slot 0 is the exception: its waker is the connection's own, and it is asked at every turn. Most sockets
//! follow one stream, and so need no list.

use std::{
    collections::VecDeque,
    mem,
    sync::Arc,
    task::{Wake, Waker},
};

use bytes::Buf;
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::{Fault, Follow, Outbox, Pulled, Room, WRITE_BYTES};

#[derive(Default)]
pub struct Followers {
    slots: SmallVec<[Option<Box<dyn Follow>>; 1]>,
    /// Absent until a second slot is used.
    schedule: Option<Box<Schedule>>,
}

/// A slot that is empty. Followers open one at a time, so it stays so until it is given to [`Followers::insert`].
pub struct Vacancy(usize);

#[derive(Default)]
struct Schedule {
    ready: Arc<Mutex<SlotQueue>>,
    /// The slot that last asked for a page of the log. A connection reads one page at a time.
    fetcher: usize,
    waiting_to_fetch: SlotQueue,
}

/// Slots in the order in which they were pushed, each at most once.
#[derive(Default)]
struct SlotQueue {
    order: VecDeque<usize>,
    is_queued: Vec<bool>,
}

impl SlotQueue {
    fn push(&mut self, slot: usize) {
        self.is_queued.resize(self.is_queued.len().max(slot + 1), false);
        if !mem::replace(&mut self.is_queued[slot], true) {
            self.order.push_back(slot);
        }
    }

    fn pop(&mut self) -> Option<usize> {
        self.order.pop_front().inspect(|&slot| self.is_queued[slot] = false)
    }
}

struct SlotWaker {
    slot: usize,
    ready: Arc<Mutex<SlotQueue>>,
    connection: Waker,
}

impl Wake for SlotWaker {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.ready.lock().push(self.slot);
        self.connection.wake_by_ref();
    }
}

/// What one turn came to.
#[derive(Default)]
pub struct Gathered {
    /// The followers may have more.
    pub more: bool,
    /// One of them has ended.
    pub ended: bool,
}

impl Followers {
    /// A slot for the next follower, and the waker that it must use.
    pub fn vacancy(&mut self, connection: Waker) -> (Vacancy, Waker) {
        let slot = self.slots.iter().position(Option::is_none).unwrap_or(self.slots.len());
        if slot == 0 {
            return (Vacancy(slot), connection);
        }
        let ready = self.schedule.get_or_insert_default().ready.clone();
        (Vacancy(slot), Arc::new(SlotWaker { slot, ready, connection }).into())
    }

    pub fn insert(&mut self, Vacancy(slot): Vacancy, follower: Box<dyn Follow>) {
        self.slots.resize_with(self.slots.len().max(slot + 1), || None);
        self.slots[slot] = Some(follower);
        self.schedule.iter().for_each(|schedule| schedule.ready.lock().push(slot));
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Box<dyn Follow>> {
        self.slots.iter_mut().flatten()
    }

    /// Ends the followers for which `keep` is false.
    pub fn retain(&mut self, mut keep: impl FnMut(&mut dyn Follow) -> bool) {
        self.slots.iter_mut().for_each(|slot| drop(slot.take_if(|follower| !keep(&mut **follower))));
    }

    /// Has the next turn ask every follower, woken or not.
    pub fn make_all_ready(&mut self) {
        if let Some(schedule) = &self.schedule {
            let ready = &mut *schedule.ready.lock();
            (0..self.slots.len()).for_each(|slot| ready.push(slot));
        }
    }

    /// Fills the outbox from the followers that are ready. One that has more goes to the back of the list, so a busy
    /// stream cannot starve the others.
    pub fn gather(&mut self, out: &mut Outbox) -> Result<Gathered, Fault> {
        let Self { slots, schedule } = self;
        if out.remaining() >= WRITE_BYTES {
            return Ok(Gathered { more: true, ended: false });
        }
        let Some(Schedule { ready, fetcher, waiting_to_fetch }) = schedule.as_deref_mut() else {
            let pulled = pull(slots.first_mut(), out, true)?;
            return Ok(Gathered { more: pulled == Pulled::More, ended: pulled == Pulled::Ended });
        };
        let mut due = {
            let ready = &mut *ready.lock();
            ready.push(0);
            ready.order.len()
        };
        let mut ended = false;
        while due > 0 && out.remaining() < WRITE_BYTES {
            let slot = ready.lock().pop().expect("nothing else takes from the list");
            let may_fetch = !is_fetching(slots.get(*fetcher));
            let pulled = pull(slots.get_mut(slot), out, may_fetch)?;
            match pulled {
                Pulled::Fetching if may_fetch => *fetcher = slot,
                Pulled::Fetching if slot != *fetcher => waiting_to_fetch.push(slot),
                Pulled::Ended => ended = true,
                _ => {}
            }
            let next_to_fetch = if is_fetching(slots.get(*fetcher)) { None } else { waiting_to_fetch.pop() };
            for slot in next_to_fetch.into_iter().chain((pulled == Pulled::More).then_some(slot)) {
                ready.lock().push(slot);
            }
            due -= 1;
        }
        Ok(Gathered { more: !ready.lock().order.is_empty(), ended })
    }
}

fn is_fetching(slot: Option<&Option<Box<dyn Follow>>>) -> bool {
    matches!(slot, Some(Some(follower)) if follower.is_fetching())
}

/// Pulls the follower in a slot, if there is one, and empties the slot if that ends it.
fn pull(
    slot: Option<&mut Option<Box<dyn Follow>>>,
    out: &mut Outbox,
    may_fetch: bool,
) -> Result<Pulled, Fault> {
    let Some(slot) = slot else { return Ok(Pulled::CaughtUp) };
    let Some(follower) = slot else { return Ok(Pulled::CaughtUp) };
    let room = Room { bytes: WRITE_BYTES, may_fetch };
    match follower.pull(out, room).map_err(|error| Fault::Store((follower.stream().into(), error).into()))? {
        Pulled::Revoked => Err(Fault::Revoked),
        Pulled::Ended => {
            *slot = None;
            Ok(Pulled::Ended)
        }
        pulled => Ok(pulled),
    }
}
