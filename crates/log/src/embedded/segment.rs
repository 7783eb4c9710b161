//! The files of the journal, and reading payloads from them.
//!
//! A payload is a record's body, a checkpoint, a receipt, a blob's chunk or a space's name. Users' text is nowhere
//! else, and a payload never moves within its file, so overwriting it erases it.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{self, ErrorKind},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::failure::{Failure, Result};

/// Payloads that lie no further apart than this are read in one call.
const NEAR_BYTES: u64 = 1 << 10;

/// A place in the segments that the writer fills.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Position {
    pub segment: u32,
    pub offset: u64,
}

impl Position {
    /// The start of the writer's next segment. Its segments have even numbers, and compaction's have odd ones.
    pub fn next_segment(self) -> Self {
        Self { segment: self.segment + 2, offset: 0 }
    }
}

/// Where a payload is, and its CRC-32.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Location {
    pub segment: u32,
    pub offset: u64,
    pub length: u32,
    #[serde(with = "postcard::fixint::le")]
    pub checksum: u32,
}

impl Location {
    /// Of a payload that was lost before it could be stored. No empty payload has this checksum.
    pub const LOST: Self = Self { segment: u32::MAX, offset: 0, length: 0, checksum: 1 };

    pub fn end(&self) -> u64 {
        self.offset + u64::from(self.length)
    }

    fn is_just_before(&self, next: &Self) -> bool {
        self.segment == next.segment && (self.end()..=self.end() + NEAR_BYTES).contains(&next.offset)
    }
}

const NEWEST: &str = ".newest";

/// The directory that holds the segments.
pub struct Segments(PathBuf);

impl Segments {
    pub const DIRECTORY: &str = "journal";

    pub fn of(store: &Path) -> Self {
        Self(store.join(Self::DIRECTORY))
    }

    pub fn path(&self, segment: u32) -> PathBuf {
        self.0.join(format!("{segment:010}.log"))
    }

    /// The size of each.
    pub fn list(&self) -> io::Result<BTreeMap<u32, u64>> {
        self.files_ending(".log")
    }

    fn files_ending(&self, ending: &str) -> io::Result<BTreeMap<u32, u64>> {
        let mut sizes = BTreeMap::new();
        for file in fs::read_dir(&self.0)? {
            let file = file?;
            if let Some(segment) =
                file.file_name().to_str().and_then(|name| name.strip_suffix(ending)?.parse().ok())
            {
                sizes.insert(segment, file.metadata()?.len());
            }
        }
        Ok(sizes)
    }

    /// Names the segment that appends go to, by an empty file. Until that segment is indexed, nothing else would show a
    /// start that it has been lost.
    pub fn set_newest(&self, segment: u32) -> Result<()> {
        let marker = |segment: u32| self.0.join(format!("{segment:010}{NEWEST}"));
        File::create(marker(segment)).map_err(Failure::opening)?;
        for older in self.files_ending(NEWEST)?.into_keys().filter(|&other| other != segment) {
            fs::remove_file(marker(older))?;
        }
        self.sync_directory()
    }

    /// The last segment that appends have gone to, even if it is missing.
    pub fn newest(&self) -> u32 {
        let known = [".log", NEWEST].map(|ending| self.files_ending(ending).unwrap_or_default().into_keys());
        known.into_iter().flatten().filter(|segment| segment % 2 == 0).max().unwrap_or(0)
    }

    /// An empty segment, which a crash will not lose.
    pub fn create(&self, segment: u32) -> Result<File> {
        let file = File::create(self.path(segment)).map_err(Failure::opening)?;
        self.sync_directory().map(|()| file)
    }

    /// None if compaction has deleted it, or it is lost.
    pub fn open_to_write(&self, segment: u32) -> Result<Option<File>> {
        match File::options().read(true).write(true).open(self.path(segment)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            opened => opened.map(Some).map_err(Failure::opening),
        }
    }

    pub fn delete(&self, segments: impl IntoIterator<Item = u32>) -> Result<()> {
        segments
            .into_iter()
            .try_for_each(|segment| fs::remove_file(self.path(segment)))
            .map_err(Failure::opening)?;
        self.sync_directory()
    }

    fn sync_directory(&self) -> Result<()> {
        File::open(&self.0).map_err(Failure::opening)?.sync_all().map_err(Failure::Sync)
    }
}

/// Keeps only the last segment open, since a large store has more of them than a process has descriptors.
pub struct PayloadReader<'a> {
    segments: &'a Segments,
    open: Option<(u32, File)>,
}

impl<'a> PayloadReader<'a> {
    pub fn new(segments: &'a Segments) -> Self {
        Self { segments, open: None }
    }

    pub fn read(&mut self, payload: &Location) -> Result<Bytes> {
        verified(self.read_unverified(payload)?, payload)
    }

    /// Hands each payload to `take`, in order. A failure comes with the place of the payload that it is about.
    pub fn read_all(
        &mut self,
        payloads: &[Location],
        mut take: impl FnMut(Bytes),
    ) -> Result<(), (usize, Failure)> {
        let mut place = 0;
        for near in payloads.chunk_by(Location::is_just_before) {
            let (first, last) = (&near[0], &near[near.len() - 1]);
            let span = self.read_span(first.segment, first.offset, last.end()).map_err(|why| (place, why))?;
            for payload in near {
                let bytes = span
                    .slice((payload.offset - first.offset) as usize..(payload.end() - first.offset) as usize);
                take(verified(bytes, payload).map_err(|why| (place, why))?);
                place += 1;
            }
        }
        Ok(())
    }

    pub fn read_unverified(&mut self, payload: &Location) -> Result<Bytes> {
        self.read_span(payload.segment, payload.offset, payload.end())
    }

    fn read_span(&mut self, segment: u32, start: u64, end: u64) -> Result<Bytes> {
        let file = match self.open.take() {
            Some((open, file)) if open == segment => file,
            _ => File::open(self.segments.path(segment)).map_err(|error| match error.kind() {
                ErrorKind::NotFound => Failure::Damaged,
                _ => Failure::opening(error),
            })?,
        };
        let mut bytes = vec![0; (end - start) as usize];
        match self.open.insert((segment, file)).1.read_exact_at(&mut bytes, start) {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => Err(Failure::Damaged),
            read => Ok(read.map(|()| bytes.into())?),
        }
    }
}

fn verified(bytes: Bytes, payload: &Location) -> Result<Bytes> {
    if crc32fast::hash(&bytes) == payload.checksum { Ok(bytes) } else { Err(Failure::Damaged) }
}
