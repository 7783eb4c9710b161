//! Reads a copy as of one commit, a line at a time, whatever a writer is doing meanwhile.

use std::{
    collections::VecDeque,
    fs::File,
    io::{self, BufRead, BufReader, Read, Seek, SeekFrom},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};

use super::{
    day::Day,
    manifest::{Extent, Manifest, Snapshot},
    record::{Gap, Record, is_gap, is_undone},
};

const CHUNK: usize = 64 << 10;
/// The most gaps that are listed; all are counted.
const LISTED_GAPS: usize = 100;

pub struct Reader {
    dir: PathBuf,
    /// Without the days whose files are gone, since old ones may be deleted.
    pub manifest: Manifest,
}

/// How many gaps were found, and the latest of them, oldest first.
#[derive(Default)]
pub struct Gaps {
    pub count: u64,
    pub latest: VecDeque<Gap>,
}

impl Reader {
    pub fn open(dir: &Path) -> Result<Self> {
        let mut manifest = Manifest::load(dir)?.with_context(|| {
            format!(
                "there is no mirror in {}; make one with `tidewire mirror STREAM --dir DIR`",
                dir.display()
            )
        })?;
        manifest.days.retain(|day, extent| extent.bytes > 0 && dir.join(day.file()).exists());
        Ok(Self { dir: dir.into(), manifest })
    }

    pub fn snapshot(&self) -> Result<Option<Snapshot>> {
        Snapshot::load(&self.dir)
    }

    pub fn total(&self) -> Extent {
        self.manifest.days.values().fold(Extent::default(), Extent::plus)
    }

    /// Visits the lines of a day, in order.
    pub fn scan(&self, day: Day, visit: impl FnMut(&str) -> Result<()>) -> Result<()> {
        self.scan_last(day, u64::MAX, visit)
    }

    pub fn gaps(&self, wanted: impl Fn(&Gap) -> bool) -> Result<Gaps> {
        let mut gaps = Gaps::default();
        for (&day, _) in self.manifest.days.iter().filter(|(_, extent)| extent.gaps > 0) {
            self.scan(day, |line| {
                if is_gap(line)
                    && let Record::Gap(gap) = Record::parse(line)?
                    && wanted(&gap)
                {
                    gaps.count += 1;
                    if gaps.latest.len() == LISTED_GAPS {
                        gaps.latest.pop_front();
                    }
                    gaps.latest.push_back(gap);
                }
                Ok(())
            })?;
        }
        Ok(gaps)
    }

    /// The lines of the newest `count` events and of the gaps among and after them, oldest first. Undone
    /// events are left out.
    pub fn latest(&self, count: usize) -> Result<Vec<String>> {
        let (mut found, mut missing) = (Vec::new(), count as u64);
        for &day in self.manifest.days.keys().rev() {
            if missing == 0 {
                break;
            }
            let mut lines = Vec::new();
            self.scan_last(day, missing, |line| {
                Record::parse(line)?;
                if !is_undone(line) {
                    lines.push(line.to_owned());
                }
                Ok(())
            })?;
            while missing > 0
                && let Some(line) = lines.pop()
            {
                missing -= u64::from(!is_gap(&line));
                found.push(line);
            }
        }
        found.reverse();
        Ok(found)
    }

    /// Visits a day's last lines, among which are at least `events` events if the day has as many.
    fn scan_last(&self, day: Day, events: u64, mut visit: impl FnMut(&str) -> Result<()>) -> Result<()> {
        let Some((mut file, extent)) = self.open_day(day)? else { return Ok(()) };
        let (path, end) = (self.dir.join(day.file()), extent.bytes);
        let failed = || format!("cannot read {}", path.display());
        check_end(&file, &path, end)?;
        let start = if events >= extent.events {
            0
        } else {
            start_of_last(&file, end, events + extent.gaps + extent.undone).with_context(failed)?
        };
        file.seek(SeekFrom::Start(start)).with_context(failed)?;
        let mut lines = BufReader::with_capacity(CHUNK, file.take(end - start)).lines();
        lines.try_for_each(|line| visit(&line?)).with_context(failed)
    }

    /// A day's file, and how much of it to read. If a writer has written it anew meanwhile, the old length
    /// would not fit it, so both are then those of the later commit.
    fn open_day(&self, day: Day) -> Result<Option<(File, Extent)>> {
        let path = self.dir.join(day.file());
        let (mut revision, mut extent) = (self.manifest.revision, self.manifest.days.get(&day).copied());
        while let Some(committed) = extent.filter(|extent| extent.bytes > 0) {
            // A draft of the committed revision is there only until it is moved into place.
            let file = match File::open(self.dir.join(day.draft(revision.unwrap_or(0)))) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => File::open(&path),
                draft => draft,
            };
            match Manifest::load(&self.dir)? {
                Some(now) if now.revision != revision => {
                    (revision, extent) = (now.revision, now.days.get(&day).copied())
                }
                _ => {
                    let file = file.with_context(|| format!("cannot read {}", path.display()))?;
                    return Ok(Some((file, committed)));
                }
            }
        }
        Ok(None)
    }
}

/// Refuses a day file in which no line ends at `end`. No crash leaves one so.
pub fn check_end(file: &File, path: &Path, end: u64) -> Result<()> {
    let mut last = [b'\n'];
    let read = end.checked_sub(1).map_or(Ok(1), |at| file.read_at(&mut last, at));
    let read = read.with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(
        read == 1 && last == *b"\n",
        "{} was cut or edited after it was written; restore it, or move it away to go on without it",
        path.display()
    );
    Ok(())
}

/// Where the last `lines` lines before `end` start.
fn start_of_last(file: &File, mut end: u64, mut lines: u64) -> io::Result<u64> {
    let mut buffer = vec![0; CHUNK];
    while end > 0 {
        let start = end.saturating_sub(CHUNK as u64);
        let chunk = &mut buffer[..(end - start) as usize];
        file.read_exact_at(chunk, start)?;
        for (at, _) in chunk.iter().enumerate().rev().filter(|&(_, &byte)| byte == b'\n') {
            if lines == 0 {
                return Ok(start + at as u64 + 1);
            }
            lines -= 1;
        }
        end = start;
    }
    Ok(0)
}
