//! Appending groups to the journal.

use std::{fs::File, os::unix::fs::FileExt};

use super::{
    failure::{Failure, Result},
    group::Group,
    segment::{Position, Segments},
};

/// A segment ends with the group that takes it to this size.
pub const SEGMENT_BYTES: u64 = 32 << 20;
/// A sync that must also store a file's new size and blocks takes about twice as long. So a small group at the end of
/// the file is followed by zeros, which the next ones overwrite. For large groups that would only double the bytes.
const SMALL_GROUP_BYTES: usize = 40 << 10;
/// The zeros make room for this many more groups of its size.
const GROUPS_OF_ZEROS: usize = 32;
const PAGE_BYTES: usize = 4 << 10;

pub struct Journal {
    file: File,
    /// Where the next group goes.
    end: Position,
    file_bytes: u64,
    is_marked: bool,
}

impl Journal {
    /// Goes on at `end`. What lies beyond it is cut off, and what lies before it is made durable.
    pub fn resume(segments: &Segments, end: Position) -> Result<Self> {
        let file = segments.open_to_write(end.segment)?.ok_or(Failure::Damaged)?;
        file.set_len(end.offset)?;
        file.sync_all().map_err(Failure::Sync)?;
        Ok(Self { file, end, file_bytes: end.offset, is_marked: false })
    }

    pub fn end(&self) -> Position {
        self.end
    }

    /// The next group, which begins a new segment if this one is full.
    pub fn next_group(&mut self, segments: &Segments) -> Result<Group> {
        if self.end.offset >= SEGMENT_BYTES {
            // A start takes any segment but the last to end with its last group.
            self.file.set_len(self.end.offset)?;
            self.file_bytes = self.end.offset;
            self.file.sync_all().map_err(Failure::Sync)?;
            let next = self.end.next_segment();
            let file = segments.create(next.segment)?;
            segments.set_newest(next.segment)?;
            *self = Self { file, end: next, file_bytes: 0, is_marked: true };
        }
        Ok(Group::new(self.end))
    }

    /// Writes the group and syncs it. After [`Failure::NoRoom`], nothing of it is left.
    pub fn append(&mut self, group: &mut Group) -> Result<()> {
        let bytes = group.seal();
        self.write(&bytes)?;
        if self.end.offset > self.file_bytes {
            self.file_bytes = self.end.offset;
            if bytes.len() < SMALL_GROUP_BYTES {
                self.add_zeros(bytes.len().div_ceil(PAGE_BYTES) * GROUPS_OF_ZEROS);
            }
        }
        self.is_marked = false;
        self.file.sync_data().map_err(Failure::Sync)
    }

    /// Follows the last group with an empty one, which the next group overwrites. It shows a start that the last was
    /// synced whole, so that damage to it is not taken for a write that a power cut tore.
    pub fn mark_synced(&mut self) {
        if !std::mem::replace(&mut self.is_marked, true) {
            self.file.write_all_at(&Group::new(self.end).seal(), self.end.offset).ok();
        }
    }

    /// They only save time, so a disk that is nearly full does without. They go a page at a time, or the kernel would
    /// cache them as one large page, and handle all of that at every sync.
    fn add_zeros(&mut self, pages: usize) {
        for _ in 0..pages {
            let rest_of_page = &[0; PAGE_BYTES][self.file_bytes as usize % PAGE_BYTES..];
            let Ok(written) = self.file.write_at(rest_of_page, self.file_bytes) else { return };
            self.file_bytes += written as u64;
        }
    }

    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        if let Err(error) = self.file.write_all_at(bytes, self.end.offset) {
            self.file.set_len(self.end.offset).map_err(Failure::Io)?;
            (self.file_bytes, self.is_marked) = (self.end.offset, false);
            return Err(error.into());
        }
        self.end.offset += bytes.len() as u64;
        Ok(())
    }
}
