//! The keys of the index. They sort as bytes, so all rows of one kind of one space lie together.
//!
//! | Table | Key | Value |
//! | --- | --- | --- |
//! | `spaces` | `n` name | [`SpaceRow`](super::rows::SpaceRow) |
//! | `spaces` | `#` number | the name |
//! | `settings` | name | its bytes |
//! | `entries` | 0 `p` | [`Progress`](super::rows::Progress) |
//! | `entries` | 0 `k` tail, last hash | [`ReceiptEntry`](super::rows::ReceiptEntry)s of that tail, by hash |
//! | `entries` | 0 `s` space | the tail in which it was deleted, until it has been scrubbed |
//! | `entries` | space `r` run | the run's [`RecordEntry`](super::rows::RecordEntry)s, in order |
//! | `entries` | space `t` topic, run | nothing: it says that the run has a record under the topic |
//! | `entries` | space `c` | [`CheckpointEntry`](super::rows::CheckpointEntry) |
//! | `entries` | space `b` blob | [`BlobStatus`](super::rows::BlobStatus) |
//! | `entries` | space `h` blob, place | the chunk's [`Location`] |
//! | `entries` | space `g` segment, offset | the [`Location`] of a payload that was replaced or deleted |
//!
//! A space that is deleted has its [marker's name](super::deletion) in place of its own.
//!
//! A number takes eight bytes, high first. A text that something follows comes after its length.

use smallvec::SmallVec;

use super::{rows::SpaceNumber, segment::Location};

/// The spaces' rows are small and often rewritten. In a table of their own, many share each page.
#[derive(Clone, Copy)]
pub enum Table {
    Spaces,
    Settings,
    Entries,
}

/// The byte of a key in [`Table::Entries`] that says what its row holds.
pub mod kind {
    pub const PROGRESS: u8 = b'p';
    pub const RECEIPTS: u8 = b'k';
    pub const UNSCRUBBED: u8 = b's';
    pub const RUN: u8 = b'r';
    pub const FILED: u8 = b't';
    pub const CHECKPOINT: u8 = b'c';
    pub const BLOB: u8 = b'b';
    pub const CHUNK: u8 = b'h';
    pub const GARBAGE: u8 = b'g';
}

/// A key, or the start of some.
#[derive(Clone)]
pub struct Key {
    pub table: Table,
    pub bytes: SmallVec<[u8; 64]>,
}

impl Key {
    pub fn all_of(table: Table) -> Self {
        Self { table, bytes: SmallVec::new() }
    }

    pub fn and(mut self, bytes: impl AsRef<[u8]>) -> Self {
        self.bytes.extend_from_slice(bytes.as_ref());
        self
    }

    pub fn and_number(self, number: impl Into<u64>) -> Self {
        self.and(number.into().to_be_bytes())
    }

    fn and_text(self, text: &str) -> Self {
        self.and_number(text.len() as u64).and(text)
    }

    /// The first key after this one.
    pub fn successor(self) -> Self {
        self.and([0])
    }

    pub fn space(name: &str) -> Self {
        Self::all_of(Table::Spaces).and("n").and(name)
    }

    pub fn names() -> Self {
        Self::all_of(Table::Spaces).and("#")
    }

    pub fn name(space: SpaceNumber) -> Self {
        Self::names().and_number(space)
    }

    pub fn setting(name: &str) -> Self {
        Self::all_of(Table::Settings).and(name)
    }

    pub fn entries_of(space: SpaceNumber) -> Self {
        Self::all_of(Table::Entries).and_number(space)
    }

    pub fn progress() -> Self {
        Self::entries_of(0).and([kind::PROGRESS])
    }

    pub fn receipts() -> Self {
        Self::entries_of(0).and([kind::RECEIPTS])
    }

    pub fn unscrubbed() -> Self {
        Self::entries_of(0).and([kind::UNSCRUBBED])
    }

    pub fn run(space: SpaceNumber, run: u64) -> Self {
        Self::entries_of(space).and([kind::RUN]).and_number(run)
    }

    pub fn filed(space: SpaceNumber, topic: &str) -> Self {
        Self::entries_of(space).and([kind::FILED]).and_text(topic)
    }

    pub fn checkpoint(space: SpaceNumber) -> Self {
        Self::entries_of(space).and([kind::CHECKPOINT])
    }

    pub fn blob(space: SpaceNumber, blob: &str) -> Self {
        Self::entries_of(space).and([kind::BLOB]).and(blob)
    }

    pub fn chunks(space: SpaceNumber, blob: &str) -> Self {
        Self::entries_of(space).and([kind::CHUNK]).and_text(blob)
    }

    pub fn garbage(space: SpaceNumber, payload: &Location) -> Self {
        Self::entries_of(space).and([kind::GARBAGE]).and_number(payload.segment).and_number(payload.offset)
    }

    /// The space and the [`kind`] of a whole key in [`Table::Entries`], and the rest of it.
    pub fn parts(&self) -> (SpaceNumber, u8, &[u8]) {
        (first_number(&self.bytes), self.bytes[8], &self.bytes[9..])
    }
}

/// The number that a part of a key begins with.
pub fn first_number(bytes: &[u8]) -> u64 {
    u64::from_be_bytes(*bytes.first_chunk().expect("its checksum shows that the hub wrote this key"))
}

/// The text that is a key's last part.
pub fn text(bytes: &[u8]) -> &str {
    str::from_utf8(bytes).expect("its checksum shows that the hub wrote this key")
}
