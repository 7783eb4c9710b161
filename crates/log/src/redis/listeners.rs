//! Who on this node listens to which space, and the hints that wait for each of them.
//!
//! This knows no connection. A listener that cannot be given a hint is given [`Hint::Missed`].

use std::{
    collections::{HashMap, HashSet, VecDeque},
    mem,
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed},
    },
    task::{Context, Poll, Waker},
};

use bytes::Bytes;
use futures::Stream;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Notify;

use super::encoding;
use crate::{Appended, Hint, Hints, LogError, Result, SpaceId};

/// The spaces are divided into this many groups, each with a lock of its own. The sweep takes one at a time.
pub const GROUPS: usize = 60;
/// The most hints that wait for one listener.
const BACKLOG: usize = 64;
/// The most bytes of hints that wait on the whole node.
const BACKLOG_BYTES: usize = 64 << 20;
/// What a waiting hint costs besides its text.
const HINT_OVERHEAD: usize = 256;

pub struct Listeners {
    node: String,
    /// Nearly every space has one listener, and a slice has no room to spare.
    groups: [Mutex<HashMap<SpaceId, Box<[Queue]>>>; GROUPS],
    next_id: AtomicU32,
    waiting_bytes: AtomicUsize,
    /// The spaces that have gained a listener or lost their last.
    changed: Mutex<HashSet<SpaceId>>,
    has_changed: Notify,
}

#[derive(Default)]
struct Queue {
    id: u32,
    /// Each with the bytes that it counts for.
    hints: VecDeque<(Hint, usize)>,
    waker: Option<Waker>,
    /// The listener learns of this node's appends from their answers, and needs no hint of them.
    knows_own_appends: bool,
    since_asked: Heard,
}

/// The last that was heard of a space since its head was asked for.
#[derive(Clone, Copy, Default)]
enum Heard {
    #[default]
    Nothing,
    OwnAppend,
    Hint,
}

impl Listeners {
    pub fn new(node: &str) -> Arc<Self> {
        let (next_id, waiting_bytes, changed, has_changed) = Default::default();
        let groups = std::array::from_fn(|_| Mutex::default());
        Arc::new(Self { node: node.into(), groups, next_id, waiting_bytes, changed, has_changed })
    }

    fn group_of(&self, space: &str) -> MutexGuard<'_, HashMap<SpaceId, Box<[Queue]>>> {
        self.groups[crc32fast::hash(space.as_bytes()) as usize % GROUPS].lock()
    }

    pub fn listen(self: &Arc<Self>, space: &SpaceId) -> Hints {
        let id = self.next_id.fetch_add(1, Relaxed);
        {
            let mut group = self.group_of(space);
            let queues = group.entry(space.clone()).or_default();
            *queues = mem::take(queues).into_iter().chain([Queue { id, ..Queue::default() }]).collect();
        }
        self.note_change(space);
        Box::pin(Listener { listeners: self.clone(), space: space.clone(), id })
    }

    fn note_change(&self, space: &SpaceId) {
        self.changed.lock().insert(space.clone());
        self.has_changed.notify_one();
    }

    /// Waits for spaces that have gained a listener or lost their last.
    pub async fn changes(&self) -> HashSet<SpaceId> {
        self.has_changed.notified().await;
        mem::take(&mut self.changed.lock())
    }

    pub fn contains(&self, space: &str) -> bool {
        self.group_of(space).contains_key(space)
    }

    pub fn in_group(&self, group: usize) -> Vec<SpaceId> {
        self.groups[group].lock().keys().cloned().collect()
    }

    pub fn all(&self) -> impl Iterator<Item = SpaceId> {
        (0..GROUPS).flat_map(|group| self.in_group(group))
    }

    /// Changes each queue of a space, and then wakes the listeners that have a hint. A waker is foreign code, so it
    /// does not run under the lock.
    fn update(&self, space: &str, change: impl FnOnce(&mut [Queue])) {
        let mut wakers = smallvec::SmallVec::<[Waker; 1]>::new();
        if let Some(queues) = self.group_of(space).get_mut(space) {
            change(queues);
            let due = queues.iter_mut().filter(|queue| !queue.hints.is_empty());
            wakers.extend(due.filter_map(|queue| queue.waker.take()));
        }
        wakers.into_iter().for_each(Waker::wake);
    }

    fn push(&self, queue: &mut Queue, hint: Hint, bytes: usize) {
        if matches!(hint, Hint::Head(_)) && matches!(queue.hints.back(), Some((Hint::Head(_), _))) {
            queue.hints.pop_back();
        }
        let has_room = bytes == 0 || self.waiting_bytes.load(Relaxed) + bytes <= BACKLOG_BYTES;
        if has_room && queue.hints.len() < BACKLOG {
            self.waiting_bytes.fetch_add(bytes, Relaxed);
            queue.hints.push_back((hint, bytes));
        } else {
            self.clear(queue);
            queue.hints.push_back((Hint::Missed, 0));
        }
    }

    fn clear(&self, queue: &mut Queue) {
        let bytes = mem::take(&mut queue.hints).iter().map(|(_, bytes)| bytes).sum();
        self.waiting_bytes.fetch_sub(bytes, Relaxed);
    }

    /// Passes on a message from a space's channel.
    pub fn hear(&self, space: &str, message: Vec<u8>) {
        self.update(space, |queues| {
            if let [only] = queues
                && only.knows_own_appends
                && encoding::is_hint_from(&message, &self.node)
            {
                only.since_asked = Heard::OwnAppend;
                return;
            }
            let bytes = message.len() + HINT_OVERHEAD;
            let hint = encoding::read_hint(Bytes::from(message), &self.node).unwrap_or(Hint::Missed);
            for queue in queues {
                queue.since_asked = Heard::Hint;
                self.push(queue, hint.clone(), bytes);
            }
        });
    }

    /// Notes that a space's head is about to be read.
    pub fn ask_head(&self, space: &str) {
        self.update(space, |queues| queues.iter_mut().for_each(|queue| queue.since_asked = Heard::Nothing));
    }

    /// Passes on what was read after [`Self::ask_head`]. A hint that came in between may be newer than that.
    pub fn tell_head(&self, space: &str, head: &Hint) {
        self.update(space, |queues| {
            for queue in queues {
                match queue.since_asked {
                    Heard::Nothing => self.push(queue, head.clone(), 0),
                    Heard::Hint => self.push(queue, Hint::Missed, 0),
                    // That append needed the listener's head to be right.
                    Heard::OwnAppend => {}
                }
            }
        });
    }

    /// Spares a space's only listener the hint of an append that this node is about to make.
    pub fn begin_append<'a>(&'a self, space: &'a str) -> OwnAppend<'a> {
        if let Some([only]) = self.group_of(space).get_mut(space).map(|queues| &mut **queues) {
            only.knows_own_appends = true;
        }
        OwnAppend { listeners: self, space, outcome: Outcome::Unknown }
    }
}

/// An append that is under way. Unless it ends as stored, the listener gets this node's hints again, since an append
/// that was given up on can still land.
pub struct OwnAppend<'a> {
    listeners: &'a Listeners,
    space: &'a str,
    outcome: Outcome,
}

#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    Stored,
    NotStored,
    Unknown,
}

impl OwnAppend<'_> {
    pub fn end(mut self, answer: &Result<Appended>) {
        self.outcome = match answer {
            Ok(Appended::Stored) => Outcome::Stored,
            Err(LogError::Unsure(_)) => Outcome::Unknown,
            _ => Outcome::NotStored,
        };
    }
}

impl Drop for OwnAppend<'_> {
    fn drop(&mut self) {
        if self.outcome == Outcome::Stored {
            return;
        }
        self.listeners.update(self.space, |queues| {
            for queue in queues {
                if mem::take(&mut queue.knows_own_appends) && self.outcome == Outcome::Unknown {
                    self.listeners.push(queue, Hint::Missed, 0);
                }
            }
        });
    }
}

struct Listener {
    listeners: Arc<Listeners>,
    space: SpaceId,
    id: u32,
}

impl Stream for Listener {
    type Item = Hint;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context) -> Poll<Option<Hint>> {
        let mut group = self.listeners.group_of(&self.space);
        let mut queues = group.get_mut(&self.space).into_iter().flatten();
        let queue = queues.find(|queue| queue.id == self.id).expect("a listener has a queue");
        let Some((hint, bytes)) = queue.hints.pop_front() else {
            let replaced = queue.waker.replace(cx.waker().clone());
            drop(group);
            drop(replaced);
            return Poll::Pending;
        };
        if queue.hints.is_empty() {
            // A quiet space holds no buffer.
            queue.hints = VecDeque::new();
        }
        self.listeners.waiting_bytes.fetch_sub(bytes, Relaxed);
        Poll::Ready(Some(hint))
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        let mut group = self.listeners.group_of(&self.space);
        let queues = group.remove(&self.space).unwrap_or_default().into_iter();
        let (mut own, others): (Vec<_>, Vec<_>) = queues.partition(|queue| queue.id == self.id);
        if others.is_empty() {
            self.listeners.note_change(&self.space);
        } else {
            group.insert(self.space.clone(), others.into());
        }
        drop(group);
        own.iter_mut().for_each(|queue| self.listeners.clear(queue));
    }
}
