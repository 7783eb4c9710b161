//! What was published, and whether a delivery is the one its subscriber is owed.
//!
//! Knows nothing of sockets or servers. A good delivery costs one comparison
//! of bytes; a payload is parsed only to explain a bad one.
//!
//! A *source* is what one publisher sends to one channel. Its events must keep
//! their order, and those of different sources may interleave in any way.

use std::{io::Write, ops::Range, time::Duration};

use serde::Deserialize;

use crate::fault::Fault;

pub const PAYLOAD_BYTES: usize = 200;
pub const SMALL_BYTES: usize = 90;
/// With an envelope, just within the 64 KiB that the hub takes from a client without a token.
pub const LARGE_BYTES: usize = 60_000;

/// A JSON object without white space, so that every server passes it on unchanged.
pub type Payload = [u8];

/// A payload opens with this, and the number of its source.
const OPENING: &str = r#"{"by":"#;

/// The sources that a subscriber follows: every `step`th from `first`, `except` its own.
#[derive(Clone, Copy)]
pub struct Sources {
    pub first: usize,
    pub step: usize,
    pub except: Option<usize>,
}

impl Sources {
    pub const ALL: Self = Self { first: 0, step: 1, except: None };

    pub fn among(self, count: usize) -> impl Iterator<Item = usize> {
        (self.first..count).step_by(self.step).filter(move |&source| Some(source) != self.except)
    }
}

/// The sequence number of the next event of each source that a subscriber follows.
pub struct Position {
    pub sources: Sources,
    /// Grows when a source is first heard from.
    next: Vec<usize>,
}

impl Position {
    pub fn start(sources: Sources) -> Self {
        Self { sources, next: Vec::new() }
    }

    fn next_of(&mut self, source: usize) -> Option<&mut usize> {
        let Sources { first, step, except } = self.sources;
        let index = source / step;
        if index >= self.next.len() {
            self.next.resize(index + 1, 0);
        }
        (source % step == first && Some(source) != except).then(|| &mut self.next[index])
    }
}

/// Every event published so far, indexed by source and then by sequence number.
pub struct Ledger {
    /// What its payloads have for a quotation mark.
    quote: u8,
    events: Vec<Vec<Event>>,
    /// Every payload, in the order of publishing.
    bytes: Vec<u8>,
}

struct Event {
    payload: Range<usize>,
    due: Duration,
}

impl Ledger {
    pub fn new(quote: u8) -> Self {
        Self { quote, events: Vec::new(), bytes: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.events.iter().map(Vec::len).sum()
    }

    /// What a source has published, oldest first.
    pub fn payloads(&self, source: usize) -> impl ExactSizeIterator<Item = &Payload> {
        self.events.get(source).map_or(&[][..], Vec::as_slice).iter().map(|event| self.payload(event))
    }

    /// The position of a subscriber that joins now.
    pub fn head(&self, sources: Sources) -> Position {
        let next = self.events.iter().skip(sources.first).step_by(sources.step).map(Vec::len).collect();
        Position { sources, next }
    }

    /// Records a source's next event, meant to be sent at `due`, and returns its payload.
    pub fn issue(&mut self, source: usize, due: Duration, bytes: usize) -> &Payload {
        if source >= self.events.len() {
            self.events.resize_with(source + 1, Vec::new);
        }
        let events = &mut self.events[source];
        let start = self.bytes.len();
        append_payload(source, events.len(), due, bytes, &mut self.bytes);
        events.push(Event { payload: start..self.bytes.len(), due });
        let payload = &mut self.bytes[start..];
        replace(payload, b'"', self.quote);
        payload
    }

    /// Checks that `delivery` is exactly an event that is next at `position`, moves past it, and
    /// returns when it was due.
    pub fn check(&self, position: &mut Position, delivery: &[u8]) -> Result<Duration, Fault> {
        let source = source_of(delivery).filter(|&source| source < self.events.len());
        let source = source.ok_or_else(|| Fault::corrupted(delivery))?;
        let (events, next) = (&self.events[source], position.next_of(source).ok_or(Fault::Misdirected)?);
        let expected = *next;
        match events.get(expected) {
            Some(event) if self.payload(event) == delivery => {
                *next += 1;
                Ok(event.due)
            }
            _ => Err(match self.identify(events, delivery) {
                Some(got) if got < expected => Fault::Duplicated(got),
                Some(got) => Fault::Skipped { expected, got },
                None => Fault::corrupted(delivery),
            }),
        }
    }

    /// Whether a subscriber at `position` has had every event that was due before `time`.
    pub fn has_all_before(&self, position: &Position, time: Duration) -> bool {
        position.sources.among(self.events.len()).all(|source| {
            let next = position.next.get(source / position.sources.step).copied().unwrap_or(0);
            self.events[source].get(next).is_none_or(|event| event.due >= time)
        })
    }

    /// Moves past the first source's event that is next at `position`, and returns when it was due.
    pub fn pass(&self, position: &mut Position) -> Result<Duration, Fault> {
        let next = position.next_of(0).ok_or(Fault::Misdirected)?;
        let event = self.events.first().and_then(|events| events.get(*next));
        let event = event.ok_or_else(|| Fault::Unexpected("more notices than there were events".into()))?;
        *next += 1;
        Ok(event.due)
    }

    fn payload(&self, event: &Event) -> &Payload {
        &self.bytes[event.payload.clone()]
    }

    /// The sequence number of the event of which `delivery` is an intact copy.
    fn identify(&self, events: &[Event], delivery: &[u8]) -> Option<usize> {
        #[derive(Deserialize)]
        struct Numbered {
            seq: usize,
        }
        let mut json = delivery.to_vec();
        replace(&mut json, self.quote, b'"');
        let Numbered { seq } = serde_json::from_slice(&json).ok()?;
        (self.payload(events.get(seq)?) == delivery).then_some(seq)
    }
}

fn replace(bytes: &mut [u8], old: u8, new: u8) {
    if old != new {
        bytes.iter_mut().filter(|byte| **byte == old).for_each(|byte| *byte = new);
    }
}

fn source_of(delivery: &[u8]) -> Option<usize> {
    let mut digits = delivery.get(OPENING.len()..)?.iter().take_while(|byte| byte.is_ascii_digit());
    digits.try_fold(0usize, |number, digit| number.checked_mul(10)?.checked_add((digit - b'0').into()))
}

fn append_payload(source: usize, seq: usize, due: Duration, bytes: usize, out: &mut Vec<u8>) {
    const LETTERS: &[u8] = b"abcdefghijklmnopqrstuvwxyz";
    const CLOSING: &[u8] = br#""}"#;

    let (padding_end, due_us) = (out.len() + bytes - CLOSING.len(), due.as_micros() as u64);
    write!(out, r#"{OPENING}{source},"seq":{seq},"due_us":{due_us},"pad":""#)
        .expect("a vector takes any bytes");
    assert!(out.len() <= padding_end, "three numbers fit in a payload");
    // Neighbours get different padding, so that a splice of two events is neither.
    out.extend_from_slice(&LETTERS[seq % LETTERS.len()..]);
    while out.len() < padding_end {
        out.extend_from_slice(LETTERS);
    }
    out.truncate(padding_end);
    out.extend_from_slice(CLOSING);
}

#[cfg(test)]
mod tests {
    use super::*;

    type Deliver = fn([Vec<u8>; 3]) -> Vec<Vec<u8>>;

    /// Publishes three events, and checks what `deliver` makes of them.
    fn follow(deliver: impl FnOnce([Vec<u8>; 3]) -> Vec<Vec<u8>>) -> Result<(), Fault> {
        follow_sources(Sources::ALL, [0; 3], deliver)
    }

    fn follow_sources(
        followed: Sources,
        sources: [usize; 3],
        deliver: impl FnOnce([Vec<u8>; 3]) -> Vec<Vec<u8>>,
    ) -> Result<(), Fault> {
        let (mut ledger, mut position) = (Ledger::new(b'"'), Position::start(followed));
        let published = sources.map(|source| ledger.issue(source, Duration::ZERO, PAYLOAD_BYTES).to_vec());
        for delivery in deliver(published) {
            ledger.check(&mut position, &delivery)?;
        }
        Ok(())
    }

    #[test]
    fn faithful_delivery_passes() {
        assert_eq!(follow(Vec::from), Ok(()));
    }

    #[test]
    fn gap_is_caught() {
        let fault = Fault::Skipped { expected: 1, got: 2 };
        assert_eq!(follow(|[a, _, c]| vec![a, c]), Err(fault));
    }

    #[test]
    fn reordering_is_caught() {
        let fault = Fault::Skipped { expected: 0, got: 1 };
        assert_eq!(follow(|[a, b, c]| vec![b, a, c]), Err(fault));
    }

    #[test]
    fn duplicate_is_caught_even_after_the_last_event() {
        assert_eq!(follow(|[a, b, c]| vec![a.clone(), a, b, c]), Err(Fault::Duplicated(0)));
        assert_eq!(follow(|[a, b, c]| vec![a, b, c.clone(), c]), Err(Fault::Duplicated(2)));
    }

    #[test]
    fn sources_may_interleave_but_each_keeps_its_order() {
        let follow = |deliver: Deliver| follow_sources(Sources::ALL, [0, 120, 0], deliver);
        assert_eq!(follow(|[a, x, b]| vec![x, a, b]), Ok(()));
        assert_eq!(follow(|[a, x, b]| vec![b, x, a]), Err(Fault::Skipped { expected: 0, got: 1 }));
        assert_eq!(follow(|[a, x, _]| vec![x.clone(), a, x]), Err(Fault::Duplicated(0)));
    }

    #[test]
    fn event_of_another_channel_is_caught() {
        let followed = Sources { first: 1, step: 10, except: Some(21) };
        let follow = |deliver: Deliver| follow_sources(followed, [11, 12, 21], deliver);
        assert_eq!(follow(|[ours, ..]| vec![ours]), Ok(()));
        assert_eq!(follow(|[_, theirs, _]| vec![theirs]), Err(Fault::Misdirected));
        assert_eq!(follow(|[.., own]| vec![own]), Err(Fault::Misdirected));
    }

    #[test]
    fn gap_is_named_with_another_quotation_mark_too() {
        let mut ledger = Ledger::new(b'\'');
        let [_, second] = [0; 2].map(|source| ledger.issue(source, Duration::ZERO, PAYLOAD_BYTES).to_vec());
        assert!(!second.contains(&b'"'));
        assert_eq!(
            ledger.check(&mut Position::start(Sources::ALL), &second),
            Err(Fault::Skipped { expected: 0, got: 1 })
        );
    }

    #[test]
    fn one_wrong_bit_is_caught_in_any_byte() {
        for index in 0..PAYLOAD_BYTES {
            let outcome = follow(|[a, mut b, c]| {
                b[index] ^= 1;
                vec![a, b, c]
            });
            assert!(matches!(outcome, Err(Fault::Corrupted(_))), "byte {index}");
        }
    }
}
