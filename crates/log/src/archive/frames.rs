//! The first line of an archive, and the frame around each entry.
//!
//! A frame's check covers every byte before it, so none can be changed, dropped, moved or added unnoticed.

use bytes::{Buf, BufMut, Bytes, BytesMut};
use sha2::{Digest, Sha256};
use smol_str::SmolStr;
use tidewire_protocol::Cursor;

use super::{Entry, Summary};
use crate::SpaceId;

/// How an archive of any format begins. Its number and a line break follow.
pub const SIGNATURE: &str = "tidewire-backup ";
/// Raised by any change that an older reader would not understand. Format 1 is this one without markers.
const FORMAT: u32 = 2;
const LONGEST_LINE: usize = SIGNATURE.len() + 11;
/// An entry's length, and that with every bit flipped: a damaged one must not make a reader gather gigabytes.
const HEAD: usize = 8;
const CHECK: usize = 8;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum BadArchive {
    #[error("it is not a Tidewire backup")]
    Foreign,
    #[error("it has format {0}, and this version reads format {FORMAT}; upgrade Tidewire")]
    Format(u32),
    #[error("it is damaged in the entry at byte {0}")]
    Damaged(u64),
    #[error(
        "events are missing from it, as they were from the store that it was taken of; `tidewire check` reads a store"
    )]
    Incomplete,
    #[error("it is cut short after {0} bytes")]
    Truncated(u64),
    #[error("the hub could not finish it: {0}")]
    Failed(SmolStr),
}

fn check(hash: &Sha256) -> [u8; CHECK] {
    let digest = hash.clone().finalize();
    std::array::from_fn(|at| digest[at])
}

pub struct Writer {
    hash: Sha256,
    unsent: Vec<u8>,
}

impl Writer {
    pub fn new() -> Self {
        let unsent = format!("{SIGNATURE}{FORMAT}\n").into_bytes();
        Self { hash: Sha256::new_with_prefix(&unsent), unsent }
    }

    pub fn put(&mut self, entry: &Entry) {
        let start = self.unsent.len();
        self.unsent.put_bytes(0, HEAD);
        entry.write(&mut self.unsent);
        let length = u32::try_from(self.unsent.len() - start - HEAD).expect("an entry is far under 4 GiB");
        self.unsent[start..][..HEAD].copy_from_slice([length, !length].map(u32::to_be_bytes).as_flattened());
        self.hash.update(&self.unsent[start..]);
        let check = check(&self.hash);
        self.hash.update(check);
        self.unsent.put_slice(&check);
    }

    pub fn unsent(&self) -> usize {
        self.unsent.len()
    }

    pub fn take(&mut self) -> Bytes {
        std::mem::take(&mut self.unsent).into()
    }
}

/// Takes an archive in pieces of any size, and gives each entry once it has passed its check.
#[derive(Default)]
pub struct Reader {
    hash: Sha256,
    unread: BytesMut,
    /// How many bytes came before `unread`.
    offset: u64,
    summary: Option<Summary>,
    /// The space of the last slice, the head of that space, and where its next slice must end.
    reached: Option<(SpaceId, Cursor, Cursor)>,
    events: u64,
}

impl Reader {
    /// Takes the next bytes of the archive.
    pub fn push(&mut self, bytes: &[u8]) {
        self.unread.extend_from_slice(bytes);
    }

    /// None until more is pushed.
    pub fn entry(&mut self) -> Result<Option<Entry>, BadArchive> {
        if self.offset == 0 && !self.first_line()? {
            return Ok(None);
        }
        let damaged = BadArchive::Damaged(self.offset);
        if self.summary.is_some() && !self.unread.is_empty() {
            return Err(damaged);
        }
        let Some(mut head) = self.unread.get(..HEAD) else { return Ok(None) };
        let length = head.get_u32();
        if head.get_u32() != !length {
            return Err(damaged);
        }
        if self.unread.len() < HEAD + length as usize + CHECK {
            return Ok(None);
        }
        let body = self.take(HEAD + length as usize).split_off(HEAD);
        let expected = check(&self.hash);
        if self.take(CHECK)[..] != expected {
            return Err(damaged);
        }
        let entry = Entry::read(body).ok_or(damaged)?;
        if !self.follows_on(&entry) {
            return Err(BadArchive::Incomplete);
        }
        match &entry {
            Entry::Failed(why) => return Err(BadArchive::Failed(why.clone())),
            Entry::End(summary) => self.summary = Some(*summary),
            _ => {}
        }
        Ok(Some(entry))
    }

    /// Whether the records fit together. A slice does not number them, so one that lacks any ends too soon.
    fn follows_on(&mut self, entry: &Entry) -> bool {
        match (entry, &mut self.reached) {
            (Entry::Slice(space, slice), reached) => {
                self.events += slice.records.len() as u64;
                reached.take_if(|(last, ..)| last != space);
                let (.., end) = reached.get_or_insert_with(|| (space.clone(), slice.end(), slice.end()));
                std::mem::replace(end, slice.after) == slice.end()
            }
            (Entry::Checkpoint { head, .. }, reached) => {
                reached.as_ref().is_some_and(|(_, first, _)| first == head)
            }
            (Entry::End(summary), _) => summary.events == self.events,
            _ => true,
        }
    }

    /// Says whether the archive was whole, once all of it has been pushed and read.
    pub fn end(&self) -> Result<Summary, BadArchive> {
        self.summary.ok_or(BadArchive::Truncated(self.offset + self.unread.len() as u64))
    }

    /// Returns false if it is not all here yet.
    fn first_line(&mut self) -> Result<bool, BadArchive> {
        let start = &self.unread[..self.unread.len().min(LONGEST_LINE)];
        if start.iter().zip(SIGNATURE.bytes()).any(|(&found, expected)| found != expected) {
            return Err(BadArchive::Foreign);
        }
        let Some(end) = start.iter().position(|&byte| byte == b'\n') else {
            return if start.len() < LONGEST_LINE { Ok(false) } else { Err(BadArchive::Foreign) };
        };
        match str::from_utf8(&self.take(end + 1)[SIGNATURE.len()..end]).map(str::parse) {
            Ok(Ok(1..=FORMAT)) => Ok(true),
            Ok(Ok(newer)) if newer > FORMAT => Err(BadArchive::Format(newer)),
            _ => Err(BadArchive::Damaged(0)),
        }
    }

    fn take(&mut self, length: usize) -> Bytes {
        let taken = self.unread.split_to(length).freeze();
        self.hash.update(&taken);
        self.offset += length as u64;
        taken
    }
}
