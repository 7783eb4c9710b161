//! The stored format: which keys a space has, and how records and hints are written.
//!
//! All keys of a space share its hash tag, so one script can touch them on a cluster too.
//!
//! | Key | Type | Holds |
//! | --- | --- | --- |
//! | `tidewire:{SPACE}:meta` | hash | `head`, `floor`, `bytes`, `oldest`, `checkpoint`, `turns`, `turn_ends`, `last_filing` |
//! | `tidewire:{SPACE}:records` | hash | each record by sequence number; a Redis stream's could not be edited |
//! | `tidewire:{SPACE}:filed` | sorted set | `TOPIC SEQ`, all with score 0, so a topic is a lexical range |
//! | `tidewire:{SPACE}:checkpoint` | string | the cursor, a line break and the state |
//! | `tidewire:{SPACE}:receipt:ID` | string | a sealed reply, until it expires |
//! | `tidewire:{SPACE}:blob:ID` | hash | a file's chunks by place; it expires until a batch keeps it |
//! | `tidewire:{SPACE}:blobs` | sorted set | the ids of kept blobs, for a backup |
//! | `tidewire:settings` | hash | `format`, and the hub's set-once values |
//! | `tidewire:spaces` | sorted set | every space, scored no later than its oldest record |

use std::{fmt::Write, str::FromStr};

use bytes::{Buf, Bytes};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode, utf8_percent_encode};
use tidewire_protocol::Timestamp;

use crate::{Checkpoint, Hint, ReceiptId, Record, Topic, Topics};

/// Raised, with a migration, by any change that a store of this format would not fit.
pub const FORMAT: &str = "1";
/// Stands in for the format until a restore has finished.
pub const RESTORING: &str = "restoring";
pub const SETTINGS: &str = "tidewire:settings";
pub const SPACES: &str = "tidewire:spaces";

pub fn key(space: &str, part: &str) -> String {
    format!("tidewire:{{{space}}}:{part}")
}

pub fn receipt_key(space: &str, id: &ReceiptId) -> String {
    key(space, &format!("receipt:{:032x}", u128::from_be_bytes(*id)))
}

/// The space and the part that [`key`] was given.
pub fn read_key(key: &str) -> Option<(&str, &str)> {
    key.strip_prefix("tidewire:{")?.rsplit_once("}:")
}

pub fn read_receipt_key(key: &str) -> Option<(&str, ReceiptId)> {
    let (space, part) = read_key(key)?;
    Some((space, u128::from_str_radix(part.strip_prefix("receipt:")?, 16).ok()?.to_be_bytes()))
}

pub fn blob_key(space: &str, blob: &str) -> String {
    key(space, &format!("blob:{blob}"))
}

/// Pub/sub ignores database numbers, so the name has one: two hubs on one server must not hear each other.
pub fn hint_channel(space: &str, database: u16) -> String {
    key(space, &format!("hints:{database}"))
}

/// A topic without spaces or line breaks.
pub fn topic_word(topic: &Topic) -> String {
    const RESERVED: &AsciiSet = &CONTROLS.add(b' ').add(b'%');
    utf8_percent_encode(topic, RESERVED).to_string()
}

/// `CURSOR AT BODY_BYTES TOPIC…`, a line break, and the body. Scripts read only that first line.
pub fn write_record(Record { cursor, at, body }: &Record, topics: &Topics) -> Vec<u8> {
    let mut line = format!("{cursor} {} {}", at.as_millis(), body.len());
    topics.iter().for_each(|topic| write!(line, " {}", topic_word(topic)).expect("a String takes any write"));
    [line.as_bytes(), b"\n", body].concat()
}

/// The words of a first line, taken off the front of some bytes.
struct Line(Bytes);

impl Line {
    fn take(bytes: &mut Bytes) -> Option<Self> {
        let line = bytes.split_to(bytes.iter().position(|&byte| byte == b'\n')?);
        bytes.advance(1);
        Some(Self(line))
    }

    fn word<T: FromStr>(&self, place: usize) -> Option<T> {
        str::from_utf8(self.0.split(|&byte| byte == b' ').nth(place)?).ok()?.parse().ok()
    }
}

/// Takes one record off the front of `bytes`.
pub fn read_record(bytes: &mut Bytes) -> Option<Record> {
    let line = Line::take(bytes)?;
    let length = line.word(2).filter(|&length| length <= bytes.len())?;
    Some(Record {
        cursor: line.word(0)?,
        at: Timestamp::from_millis(line.word(1)?),
        body: bytes.split_to(length),
    })
}

/// A stored record, with what it is filed under.
pub fn read_filed(mut bytes: Bytes) -> Option<(Record, Topics)> {
    let Line(line) = Line::take(&mut bytes.clone())?;
    let words = line.split(|&byte| byte == b' ').skip(3);
    let topics = words.map(|word| percent_decode(word).decode_utf8().ok().map(Topic::from));
    read_record(&mut bytes).zip(topics.collect())
}

pub fn write_checkpoint(Checkpoint { cursor, state }: &Checkpoint) -> Vec<u8> {
    [format!("{cursor}\n").as_bytes(), state].concat()
}

pub fn read_checkpoint(mut bytes: Bytes) -> Option<Checkpoint> {
    Some(Checkpoint { cursor: Line::take(&mut bytes)?.word(0)?, state: bytes })
}

/// `FROM TO NEXT_WRITER`, a line break, and the records between the two cursors unless they are large.
pub fn read_hint(mut bytes: Bytes, this_node: &str) -> Option<Hint> {
    let line = Line::take(&mut bytes)?;
    let (from, to, next) = (line.word(0)?, line.word(1)?, line.word::<String>(2)?);
    let mut records = Vec::new();
    while !bytes.is_empty() {
        records.push(read_record(&mut bytes)?);
    }
    Some(Hint::Appended { from, to, records, may_write: next.is_empty() || next == this_node })
}

#[cfg(test)]
mod tests {
    use tidewire_testkit::fuzz;

    use super::*;

    #[test]
    fn fuzzed_records_print_back_and_a_hint_carries_them_unchanged() {
        let samples = ["7-00abcdef0123 1800000000000 5 zone:a%20b public\n{\n\"\"}", "1-000000000001 0 0\n"];
        fuzz::bytes(&samples, |bytes| {
            let hinted = |records: &[u8]| {
                read_hint([b"0-000000000000 1-000000000001 \n", records].concat().into(), "me")
            };
            hinted(bytes);
            let Some((record, topics)) = read_filed(Bytes::copy_from_slice(bytes)) else { return false };
            let written = write_record(&record, &topics);
            let Some(Hint::Appended { records, .. }) = hinted(&written.repeat(2)) else { panic!("no hint") };
            assert_eq!(records, [record.clone(), record.clone()]);
            assert_eq!(read_filed(written.into()), Some((record, topics)));
            true
        });
    }
}
