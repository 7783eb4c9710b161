//! A position in one log.

use std::{borrow::Cow, fmt, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::Timestamp;

const CHECK_DIGITS: usize = 12;
const MAX_TEXT_BYTES: usize = u64::MAX.ilog10() as usize + 2 + CHECK_DIGITS;

/// A sequence number, and the random check value stored with that event.
///
/// The check tells this event from another that took the same number after the log was rewound.
/// Clients treat the text form as opaque; it only ever holds `[a-f0-9-]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cursor {
    seq: u64,
    check: u64,
}

/// The text is not a cursor of any hub.
#[derive(Debug, thiserror::Error)]
#[error("not a cursor; send one exactly as the hub gave it")]
pub struct MalformedCursor;

impl Cursor {
    /// The head of an empty log.
    pub const ORIGIN: Self = Self { seq: 0, check: 0 };

    /// The cursor at `seq`, keeping the low 48 bits of `check`.
    pub const fn new(seq: u64, check: u64) -> Self {
        Self { seq, check: check & ((1 << (4 * CHECK_DIGITS)) - 1) }
    }

    /// How many events the log has taken up to here.
    pub const fn seq(self) -> u64 {
        self.seq
    }

    /// The check value.
    pub const fn check(self) -> u64 {
        self.check
    }

    /// The origin of a log that was still empty at this time. No event has its place, so the time takes that of the
    /// check value.
    pub const fn origin_at(time: Timestamp) -> Self {
        Self::new(0, time.as_millis().unsigned_abs())
    }

    /// The time that an [origin](Self::origin_at) holds.
    pub fn date(self) -> Option<Timestamp> {
        (self.seq == 0).then(|| Timestamp::from_millis(self.check.cast_signed()))
    }

    /// The same place in the log, without the time that an origin may hold.
    pub const fn undated(self) -> Self {
        if self.seq == 0 { Self::ORIGIN } else { self }
    }

    /// Its text. Each event's cursor is written three times, and `write!` is much slower.
    fn spell(self, buffer: &mut [u8; MAX_TEXT_BYTES]) -> &str {
        let mut seq = itoa::Buffer::new();
        let seq = seq.format(self.seq).as_bytes();
        let text = &mut buffer[..seq.len() + 1 + CHECK_DIGITS];
        text[..seq.len()].copy_from_slice(seq);
        text[seq.len()] = b'-';
        for (place, digit) in text.iter_mut().rev().take(CHECK_DIGITS).enumerate() {
            *digit = b"0123456789abcdef"[(self.check >> (4 * place)) as usize & 15];
        }
        str::from_utf8(text).expect("it is ASCII")
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.spell(&mut [0; MAX_TEXT_BYTES]))
    }
}

impl FromStr for Cursor {
    type Err = MalformedCursor;

    fn from_str(text: &str) -> Result<Self, MalformedCursor> {
        let (seq, check) = text.trim().split_once('-').ok_or(MalformedCursor)?;
        if check.len() != CHECK_DIGITS || text.contains('+') {
            return Err(MalformedCursor);
        }
        // Stores count in signed integers, so no log ever reaches the upper half.
        let seq = seq.parse::<i64>().map_err(|_| MalformedCursor)?.unsigned_abs();
        Ok(Self::new(seq, u64::from_str_radix(check, 16).map_err(|_| MalformedCursor)?))
    }
}

impl Serialize for Cursor {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.spell(&mut [0; MAX_TEXT_BYTES]))
    }
}

impl<'de> Deserialize<'de> for Cursor {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Cow::<str>::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cursor_survives_its_text_form_however_it_was_pasted() {
        let cursor = Cursor::new(42, 0xffff_00ab_cdef_0123);
        assert_eq!(cursor.to_string(), "42-00abcdef0123");
        assert_eq!(Cursor::new(u64::MAX, 0).to_string(), "18446744073709551615-000000000000");
        assert_eq!(" 42-00ABCDEF0123\r\n".parse::<Cursor>().unwrap(), cursor);
    }

    #[test]
    fn near_misses_are_malformed() {
        let too_far = format!("{}-00abcdef0123", u64::MAX);
        for text in
            ["", "42", "42-", "-00abcdef0123", "42-00abcdef012", "+4-00abcdef0123", "4-é0abcdef012", &too_far]
        {
            assert!(text.parse::<Cursor>().is_err(), "{text}");
        }
    }
}
