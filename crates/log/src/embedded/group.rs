//! A group: all that one sync makes durable, as it stands in the journal.
//!
//! It is a header, the payloads, and a directory of [`Update`]s that say what the payloads are. The directory is
//! read only by a start, and only past the index's watermark.

use bytes::{Buf, BufMut};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::{
    rows::{BlobStatus, CheckpointEntry, ReceiptEntry, RecordEntry, SpaceRow},
    segment::{Location, Position},
};
use crate::{BlobId, SpaceId};

/// What one operation did to one space. Applying it needs no knowledge of what was there before.
#[derive(Serialize, Deserialize)]
pub struct Update {
    /// The row as it now is.
    pub row: SpaceRow,
    pub changes: SmallVec<[Change; 2]>,
}

#[derive(Serialize, Deserialize)]
pub enum Change {
    /// The space is new, or was deleted, and this is its name.
    Named(Location),
    /// Adds a record, or replaces the one with its sequence number.
    Record(RecordEntry),
    Receipt(ReceiptEntry),
    Checkpoint(CheckpointEntry),
    Blob(BlobId, BlobStatus),
    Chunk(BlobId, u32, Location),
    /// The space is deleted, so all that it has written must be overwritten.
    Deleted,
}

/// A group that is being put together.
pub struct Group {
    pub start: Position,
    pub updates: Vec<(SpaceId, Update)>,
    /// Room for the header, and the payloads so far.
    bytes: Vec<u8>,
}

impl Group {
    pub fn new(start: Position) -> Self {
        Self { start, updates: Vec::new(), bytes: vec![0; Header::BYTES] }
    }

    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    /// Adds one payload, which is `parts` joined.
    pub fn put(&mut self, parts: &[&[u8]]) -> Location {
        let start = self.bytes.len();
        parts.iter().for_each(|part| self.bytes.extend_from_slice(part));
        let payload = &self.bytes[start..];
        Location {
            segment: self.start.segment,
            offset: self.start.offset + start as u64,
            length: payload.len().try_into().expect("no payload comes near 4 GiB"),
            checksum: crc32fast::hash(payload),
        }
    }

    /// Takes back the payloads that were put since it had this length.
    pub fn truncate(&mut self, length: usize) {
        self.bytes.truncate(length);
    }

    /// Its bytes, after which it takes no more.
    pub fn seal(&mut self) -> Vec<u8> {
        let (payloads_end, mut bytes) = (self.bytes.len(), std::mem::take(&mut self.bytes));
        for (_, update) in &self.updates {
            bytes = postcard::to_extend(update, bytes).expect("a Vec takes any write");
        }
        let (header, rest) = bytes.split_at_mut(Header::BYTES);
        let (payloads, directory) = rest.split_at(payloads_end - Header::BYTES);
        Header::of(payloads, directory).write(self.start, header);
        bytes
    }
}

/// The lengths and the checksums of a group's two parts, and a checksum of its own.
pub struct Header {
    payload_bytes: u64,
    directory_bytes: u32,
    payload_checksum: u32,
    directory_checksum: u32,
}

impl Header {
    pub const BYTES: usize = 24;

    fn of(payloads: &[u8], directory: &[u8]) -> Self {
        Self {
            payload_bytes: payloads.len() as u64,
            directory_bytes: directory.len().try_into().expect("no directory comes near 4 GiB"),
            payload_checksum: crc32fast::hash(payloads),
            directory_checksum: crc32fast::hash(directory),
        }
    }

    fn write(&self, at: Position, into: &mut [u8]) {
        let (fields, mut checksum) = into.split_at_mut(Self::BYTES - 4);
        let mut rest = &mut *fields;
        rest.put_u64_le(self.payload_bytes);
        rest.put_u32_le(self.directory_bytes);
        rest.put_u32_le(self.payload_checksum);
        rest.put_u32_le(self.directory_checksum);
        checksum.put_u32_le(Self::checksum(at, fields));
    }

    /// The header that `bytes` begin with, if they are a sound one that was written at this position.
    pub fn read(at: Position, bytes: &[u8]) -> Option<Self> {
        let (mut fields, mut checksum) = bytes.get(..Self::BYTES)?.split_at(Self::BYTES - 4);
        let stored = checksum.get_u32_le();
        (stored != 0 && stored == Self::checksum(at, fields)).then(|| Self {
            payload_bytes: fields.get_u64_le(),
            directory_bytes: fields.get_u32_le(),
            payload_checksum: fields.get_u32_le(),
            directory_checksum: fields.get_u32_le(),
        })
    }

    /// It covers the position, so that a copy of a journal inside an event is not taken for groups. It is never zero,
    /// so that no run of zeros is a header.
    fn checksum(at: Position, fields: &[u8]) -> u32 {
        let mut hasher = crc32fast::Hasher::new_with_initial(at.segment);
        hasher.update(&at.offset.to_le_bytes());
        hasher.update(fields);
        hasher.finalize().max(1)
    }

    /// Of the whole group.
    pub fn group_bytes(&self) -> u64 {
        (Self::BYTES as u64 + u64::from(self.directory_bytes)).saturating_add(self.payload_bytes)
    }

    /// The updates of the group that `bytes` begin with, if its directory is sound, and whether its payloads are too.
    pub fn updates(&self, bytes: &[u8]) -> Option<(Vec<Update>, bool)> {
        let parts = bytes.get(Self::BYTES..self.group_bytes().try_into().ok()?)?;
        let (payloads, mut directory) = parts.split_at(self.payload_bytes as usize);
        if crc32fast::hash(directory) != self.directory_checksum {
            return None;
        }
        let mut updates = Vec::new();
        while !directory.is_empty() {
            let (update, rest) = postcard::take_from_bytes(directory).ok()?;
            updates.push(update);
            directory = rest;
        }
        Some((updates, crc32fast::hash(payloads) == self.payload_checksum))
    }
}
