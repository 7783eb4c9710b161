//! Keeps a socket's writes from landing ahead of an earlier one that was refused for load.
//!
//! A client that pipelines has sent more writes before it hears of a refusal. Storing those would leave a hole
//! in what it wrote, so a refusal raises a fence that refuses them too. The hub pings just before it tells of
//! the refusal, and whatever arrives ahead of the pong was sent unawares.

use std::{collections::HashMap, time::Duration};

use parking_lot::Mutex;
use tidewire_log::SpaceId;
use tokio::time::Instant;

use crate::Refusal;

/// A library answers a ping before its program has looked at the refusal. So a client that is seen to pipeline
/// stays fenced until it sends the refused write again, or for this long.
const PIPELINING: Duration = Duration::from_secs(2);
/// For a client that answers no pings.
const LONGEST: Duration = Duration::from_secs(30);
/// Past this many fences, one more covers the whole socket.
const MAX_FENCES: usize = 1024;
/// How many of the writes that raised a fence are recognised later. The first of them matter most.
const MAX_REMEMBERED: usize = 256;

/// Recognises a write when it is sent again.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Fingerprint {
    pub hash: u64,
    /// The hash is of an idempotency key, which no other write has.
    pub is_unique: bool,
}

/// A write, and its place among the socket's frames.
#[derive(Clone, Copy)]
pub struct Write {
    pub number: u64,
    pub fingerprint: Fingerprint,
}

struct Fence {
    /// The earliest write that was refused.
    refused: Write,
    raised: Instant,
    /// The number of the ping that went ahead of the refusal.
    ping: u64,
    has_stopped_a_write: bool,
}

#[derive(Default)]
pub struct Fences(Mutex<State>);

#[derive(Default)]
struct State {
    /// One without a space covers all of them: its write was refused before it had named one.
    by_space: HashMap<Option<SpaceId>, Fence>,
    /// Writes that are sent a little apart each raise a fence of their own, and look like those of a client that
    /// waits. It may start again from any of them.
    raised_by: Vec<Fingerprint>,
    last_raised: Option<Instant>,
    pinged: u64,
    ponged: u64,
    is_ping_due: bool,
}

impl Fence {
    /// `resent` is the write, if it is one that was refused before.
    fn lets_through(&self, resent: Option<Fingerprint>, ponged: u64) -> bool {
        let age = self.raised.elapsed();
        if ponged >= self.ping {
            !self.has_stopped_a_write || resent.is_some() || age >= PIPELINING
        } else {
            resent.is_some_and(|write| write.is_unique) || age >= LONGEST
        }
    }
}

impl Fences {
    pub fn raise(&self, space: Option<&SpaceId>, refused: Write) {
        let State { by_space, raised_by, last_raised, pinged, is_ping_due, .. } = &mut *self.0.lock();
        let space = space.filter(|_| by_space.len() < MAX_FENCES).cloned();
        let again = |fence: &mut Fence| {
            fence.refused = std::cmp::min_by_key(fence.refused, refused, |write| write.number);
            fence.has_stopped_a_write = true;
        };
        by_space.entry(space).and_modify(again).or_insert_with(|| {
            if last_raised.replace(Instant::now()).is_some_and(|last| last.elapsed() >= PIPELINING) {
                raised_by.clear();
            }
            if raised_by.len() < MAX_REMEMBERED {
                raised_by.push(refused.fingerprint);
            }
            *is_ping_due = true;
            Fence { refused, raised: Instant::now(), ping: *pinged + 1, has_stopped_a_write: false }
        });
    }

    pub fn cover(&self, space: &SpaceId) -> bool {
        let State { by_space, .. } = &*self.0.lock();
        !by_space.is_empty() && keys(space).iter().any(|key| by_space.contains_key(key))
    }

    /// Takes down a space's fences if this write may pass the earliest. No earlier write may still be queued.
    pub fn lower_for(&self, space: &SpaceId, write: Fingerprint) {
        let State { by_space, raised_by, ponged, .. } = &mut *self.0.lock();
        let keys = keys(space);
        let earliest =
            keys.iter().filter_map(|key| by_space.get(key)).min_by_key(|fence| fence.refused.number);
        let Some(earliest) = earliest else { return };
        let is_resent = write == earliest.refused.fingerprint || raised_by.contains(&write);
        if earliest.lets_through(is_resent.then_some(write), *ponged) {
            by_space.retain(|key, _| !keys.contains(key));
        }
    }

    /// Takes down the fences that any write may pass, on the same condition. Returns whether nothing is left to
    /// remember.
    pub fn lower_lapsed(&self) -> bool {
        let State { by_space, last_raised, ponged, .. } = &mut *self.0.lock();
        by_space.retain(|_, fence| !fence.lets_through(None, *ponged));
        by_space.is_empty() && last_raised.is_none_or(|last| last.elapsed() >= PIPELINING)
    }

    /// Refuses the write with this number if the fence of an earlier one covers its space.
    pub fn check(&self, space: &SpaceId, number: u64) -> Result<(), Refusal> {
        if !self.cover(space) {
            return Ok(());
        }
        let (by_space, mut is_stopped) = (&mut self.0.lock().by_space, false);
        for key in keys(space) {
            if let Some(fence) = by_space.get_mut(&key).filter(|fence| fence.refused.number < number) {
                (fence.has_stopped_a_write, is_stopped) = (true, true);
            }
        }
        if !is_stopped {
            return Ok(());
        }
        let message = "an earlier write on this socket was refused, and this one must not land ahead of it; \
                       send them again in order";
        Err(Refusal::unavailable("earlier_write_refused", message))
    }

    /// The payload of the ping that must go out before the next answer, if one must.
    pub fn take_ping(&self) -> Option<[u8; 8]> {
        let State { pinged, is_ping_due, .. } = &mut *self.0.lock();
        std::mem::take(is_ping_due).then(|| {
            *pinged += 1;
            pinged.to_be_bytes()
        })
    }

    /// A client may answer only the latest of several pings, so each ping repeats the last number.
    pub fn last_ping(&self) -> [u8; 8] {
        self.0.lock().pinged.to_be_bytes()
    }

    pub fn hear_pong(&self, payload: &[u8]) {
        let State { pinged, ponged, .. } = &mut *self.0.lock();
        if let Ok(number) = payload.try_into().map(u64::from_be_bytes) {
            *ponged = number.clamp(*ponged, *pinged);
        }
    }
}

fn keys(space: &SpaceId) -> [Option<SpaceId>; 2] {
    [None, Some(space.clone())]
}

#[cfg(test)]
mod tests {
    use tokio::time::advance;

    use super::*;

    const SPACE: &SpaceId = &SpaceId::new_static("a");
    const REFUSED: Fingerprint = Fingerprint { hash: 1, is_unique: false };
    const LATER: Fingerprint = Fingerprint { hash: 2, is_unique: false };

    fn after_refusing(write: Fingerprint) -> (Fences, [u8; 8]) {
        let fences = Fences::default();
        fences.raise(Some(SPACE), Write { number: 5, fingerprint: write });
        let ping = fences.take_ping().unwrap();
        (fences, ping)
    }

    fn passes(fences: &Fences, write: Fingerprint) -> bool {
        fences.lower_for(SPACE, write);
        fences.check(SPACE, 6).is_ok()
    }

    #[tokio::test(start_paused = true)]
    async fn a_client_that_waits_for_each_answer_never_meets_a_fence() {
        let (fences, ping) = after_refusing(REFUSED);
        assert!(fences.check(&"another space".into(), 6).is_ok());
        assert!(fences.check(SPACE, 4).is_ok(), "a write from before the refused one");
        fences.hear_pong(&ping);
        assert!(passes(&fences, LATER));
    }

    #[tokio::test(start_paused = true)]
    async fn a_client_that_pipelines_goes_on_by_sending_the_refused_write_again_or_by_waiting() {
        for waits in [false, true] {
            let (fences, ping) = after_refusing(REFUSED);
            assert!(!passes(&fences, REFUSED), "the same text, sent unawares");
            fences.hear_pong(&ping);
            assert!(!passes(&fences, LATER));
            if waits {
                advance(PIPELINING).await;
            }
            assert!(passes(&fences, if waits { LATER } else { REFUSED }) && passes(&fences, LATER));
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_client_whose_first_writes_were_refused_one_by_one_starts_again_from_the_first() {
        let (fences, ping) = after_refusing(REFUSED);
        fences.hear_pong(&ping);
        assert!(!fences.lower_lapsed() && passes(&fences, LATER));
        fences.raise(Some(SPACE), Write { number: 5, fingerprint: LATER });
        let (ping, third) = (fences.take_ping().unwrap(), Fingerprint { hash: 3, is_unique: false });
        assert!(!passes(&fences, third));
        fences.hear_pong(&ping);
        assert!(!passes(&fences, third) && passes(&fences, REFUSED));
    }

    #[tokio::test(start_paused = true)]
    async fn without_a_pong_only_the_same_key_or_a_long_wait_will_do() {
        let keyed = Fingerprint { hash: 1, is_unique: true };
        assert!(passes(&after_refusing(keyed).0, keyed));
        let (fences, _) = after_refusing(keyed);
        advance(PIPELINING).await;
        assert!(!passes(&fences, LATER));
        advance(LONGEST).await;
        assert!(fences.lower_lapsed());
    }
}
