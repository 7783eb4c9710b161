//! How records, checkpoints and hints are written, and their checksums.
//!
//! | What | First line | Then |
//! | --- | --- | --- |
//! | A record | `CURSOR AT 0BODY_BYTES TOPIC… %=CRC` | the body |
//! | A checkpoint | `CURSOR CRC` | the state |
//! | A hint | `FROM TO NEXT_WRITER WRITER` | the records between the two cursors, unless they are large |
//!
//! A `CRC` is the CRC-32 of the line before it and of what follows the line.
//!
//! Version 0.1.0 writes no `CRC`, no `WRITER` and no `0` before a size, and can read all of this. It takes a record's
//! `CRC` for one more topic, so it leaves that in place when it replaces the body. But it writes the size anew, without
//! the `0`. That is why the `0`, and not the `CRC`, says that a record has a checksum. A checksum after the body would
//! stop that version from redacting, since it looks for the body at a record's end.

use std::{io::Write, str::FromStr};

use bytes::{Buf, Bytes};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode, utf8_percent_encode};
use tidewire_protocol::{Cursor, Timestamp};

use super::layout::hex_digits;
use crate::{Checkpoint, Hint, LogError, Record, Result, Topic, Topics};

/// No topic starts like this, because its `%` would be encoded.
const CRC_MARK: &[u8] = b" %=";
const CRC_DIGITS: usize = 8;

/// The CRC-32 of some pieces in a row, as it is stored.
pub fn checksum(pieces: &[&[u8]]) -> [u8; CRC_DIGITS] {
    let mut hasher = crc32fast::Hasher::new();
    pieces.iter().for_each(|piece| hasher.update(piece));
    let digits = hasher.finalize().to_be_bytes().map(hex_digits);
    digits.as_flattened().try_into().expect("four bytes have eight digits")
}

/// A topic without spaces or line breaks.
pub fn topic_word(topic: &Topic) -> impl std::fmt::Display {
    const RESERVED: &AsciiSet = &CONTROLS.add(b' ').add(b'%');
    utf8_percent_encode(topic, RESERVED)
}

pub fn write_record(out: &mut Vec<u8>, Record { cursor, at, body }: &Record, topics: &Topics) {
    let start = out.len();
    write!(out, "{cursor} {} 0{}", at.as_millis(), body.len()).expect("a Vec takes any write");
    for topic in topics {
        write!(out, " {}", topic_word(topic)).expect("a Vec takes any write");
    }
    let crc = checksum(&[&out[start..], body]);
    for piece in [CRC_MARK, &crc, b"\n", body] {
        out.extend_from_slice(piece);
    }
}

/// A record that was read, and has passed its checksum if it has one.
pub struct Decoded {
    pub record: Record,
    pub has_checksum: bool,
    /// Its first line, without the checksum.
    line: Bytes,
}

impl Decoded {
    /// What it is filed under.
    pub fn topics(&self) -> Topics {
        words(&self.line).skip(3).map(|word| Topic::from(percent_decode(word).decode_utf8_lossy())).collect()
    }

    pub fn with_topics(self) -> (Record, Topics) {
        let topics = self.topics();
        (self.record, topics)
    }
}

fn take_line(bytes: &mut Bytes) -> Option<Bytes> {
    let line = bytes.split_to(bytes.iter().position(|&byte| byte == b'\n')?);
    bytes.advance(1);
    Some(line)
}

fn words(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    line.split(|&byte| byte == b' ')
}

fn parse<T: FromStr>(word: &[u8]) -> Option<T> {
    str::from_utf8(word).ok()?.parse().ok()
}

/// Takes one record off the front of `bytes`.
fn take_record(bytes: &mut Bytes) -> Option<Decoded> {
    let mut line = take_line(bytes)?;
    let mark = line.len().checked_sub(CRC_MARK.len() + CRC_DIGITS);
    let crc = mark.filter(|&mark| line[mark..].starts_with(CRC_MARK)).map(|mark| line.split_off(mark));
    let (cursor, at, size, next_word) = {
        let mut words = words(&line);
        (parse(words.next()?)?, parse(words.next()?)?, words.next()?, words.next())
    };
    let body = bytes.split_to(parse(size).filter(|&size| size <= bytes.len())?);
    let is_marked_size = |word: &[u8]| word.len() > 1 && word[0] == b'0' && parse(word) == Some(body.len());
    let has_checksum = is_marked_size(size);
    let is_sound = match crc {
        Some(crc) if has_checksum => crc[CRC_MARK.len()..] == checksum(&[&line, &body]),
        // One flipped bit can turn a digit of the time or the size into a space, which hides the `0`.
        Some(_) => !next_word.is_some_and(|word| word.is_empty() || is_marked_size(word)),
        None => !has_checksum,
    };
    if !is_sound {
        return None;
    }
    Some(Decoded { record: Record { cursor, at: Timestamp::from_millis(at), body }, has_checksum, line })
}

/// Reads what a space holds under `seq`, which is empty if it holds nothing there.
pub fn read_record(space: &str, seq: u64, stored: &Bytes) -> Result<Decoded> {
    let mut rest = stored.clone();
    match take_record(&mut rest) {
        Some(decoded) if rest.is_empty() && decoded.record.cursor.seq() == seq => Ok(decoded),
        _ => Err(match words(stored).next().and_then(parse::<Cursor>) {
            Some(cursor) if cursor.seq() == seq => LogError::damaged_record(space, cursor),
            _ => LogError::damaged_record(space, seq),
        }),
    }
}

pub fn write_checkpoint(out: &mut Vec<u8>, Checkpoint { cursor, state }: &Checkpoint) {
    let cursor = cursor.to_string();
    for piece in [cursor.as_bytes(), b" ", &checksum(&[cursor.as_bytes(), state]), b"\n", state] {
        out.extend_from_slice(piece);
    }
}

/// The checkpoint, and whether it has a checksum. None if it is damaged.
pub fn read_checkpoint(mut bytes: Bytes) -> Option<(Checkpoint, bool)> {
    let line = take_line(&mut bytes)?;
    let mut parts = line.splitn(2, |&byte| byte == b' ');
    let (cursor, crc) = (parts.next()?, parts.next());
    if crc.is_some_and(|crc| crc != checksum(&[cursor, &bytes])) {
        return None;
    }
    Some((Checkpoint { cursor: parse(cursor)?, state: bytes }, crc.is_some()))
}

/// Whether a hint tells of an append by this node. It reads no further than that.
pub fn is_hint_from(bytes: &[u8], node: &str) -> bool {
    let line = bytes.split(|&byte| byte == b'\n').next().unwrap_or_default();
    words(line).nth(3) == Some(node.as_bytes())
}

/// None if it is damaged.
pub fn read_hint(mut bytes: Bytes, this_node: &str) -> Option<Hint> {
    let line = take_line(&mut bytes)?;
    let mut words = words(&line);
    let (from, to, next): (Cursor, Cursor, _) = (parse(words.next()?)?, parse(words.next()?)?, words.next()?);
    let mut records = Vec::new();
    while !bytes.is_empty() {
        records.push(take_record(&mut bytes)?.record);
    }
    let is_in_order = records.iter().zip(from.seq() + 1..).all(|(record, seq)| record.cursor.seq() == seq);
    if !is_in_order || records.last().is_some_and(|last| last.cursor != to) {
        return None;
    }
    Some(Hint::Appended { from, to, records, may_write: next.is_empty() || next == this_node.as_bytes() })
}

#[cfg(test)]
mod tests {
    use tidewire_testkit::fuzz;

    use super::*;

    fn written(record: &Record, topics: &Topics) -> Vec<u8> {
        let mut bytes = Vec::new();
        write_record(&mut bytes, record, topics);
        bytes
    }

    fn each_flip(bytes: &[u8]) -> impl Iterator<Item = Bytes> {
        (0..bytes.len() * 8).map(|bit| {
            let mut flipped = bytes.to_vec();
            flipped[bit / 8] ^= 1 << (bit % 8);
            flipped.into()
        })
    }

    #[test]
    fn fuzzed_records_print_back() {
        let samples = ["7-00abcdef0123 1800000000000 5 zone:a%20b public\n{\n\"\"}", "1-000000000001 0 0\n"];
        fuzz::bytes(&samples, |bytes| {
            read_hint([b"0-000000000000 1-000000000001 \n", bytes].concat().into(), "me");
            let Some(decoded) = take_record(&mut Bytes::copy_from_slice(bytes)) else { return false };
            let (record, topics) = decoded.with_topics();
            let again = read_record("space", record.cursor.seq(), &written(&record, &topics).into()).unwrap();
            assert!(again.has_checksum);
            assert_eq!(again.with_topics(), (record, topics));
            true
        });
    }

    #[test]
    fn every_flipped_bit_of_a_record_is_noticed_in_the_store_and_in_a_hint() {
        for (body, topics) in [("", ""), ("{\"a\":\n1}", "zone:a 100%"), ("twelve bytes", "")] {
            let (cursor, at) = (Cursor::new(17, 0xab_cdef), Timestamp::from_millis(1_800_000_000_000));
            let topics = topics.split_whitespace().map(Topic::from).collect();
            let bytes = written(&Record { cursor, at, body: body.into() }, &topics);
            let line = format!("16-000000000001 {cursor}  writer\n");
            let hint = |record: &[u8]| read_hint([line.as_bytes(), record].concat().into(), "me");
            assert!(hint(&bytes).is_some());
            for flipped in each_flip(&bytes) {
                assert!(read_record("space", 17, &flipped).is_err(), "{flipped:?}");
                assert!(hint(&flipped).is_none(), "{flipped:?}");
            }
        }
    }

    #[test]
    fn every_flipped_bit_of_a_checkpoint_is_noticed() {
        let (checkpoint, mut bytes) =
            (Checkpoint { cursor: Cursor::new(17, 0xab), state: "{\n}".into() }, vec![]);
        write_checkpoint(&mut bytes, &checkpoint);
        assert_eq!(read_checkpoint(bytes.clone().into()), Some((checkpoint, true)));
        for flipped in each_flip(&bytes) {
            assert_eq!(read_checkpoint(flipped.clone()), None, "{flipped:?}");
        }
    }
}
