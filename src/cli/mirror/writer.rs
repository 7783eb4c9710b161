//! Adds to a copy in batches, each of which is there whole or not at all. It never talks to a hub.
//!
//! A commit syncs the day files and then replaces the manifest. What a crash leaves in between is cut off at
//! the next start and fetched again, so recovery never has to judge a line.
//!
//! A day whose lines change is written anew as a draft, named after the next revision. The manifest with that
//! revision commits the draft, which then takes the old file's place, at the next start if need be.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::File,
    io::{BufWriter, Write},
    mem,
    os::unix::fs::FileExt,
    path::Path,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use tidewire_protocol::{Cursor, Event, ResyncReason, Timestamp};

use super::{
    day::Day,
    directory::{self, Directory, MANIFEST, Mode, SNAPSHOT},
    manifest::{Extent, Manifest, Snapshot},
    reader::{Reader, check_end},
    record::{Gap, Record},
    rewind::Position,
};

/// A batch is due at either of these.
const BATCH_BYTES: u64 = 4 << 20;
const BATCH_TIME: Duration = Duration::from_millis(200);

pub struct Writer {
    directory: Directory,
    committed: Manifest,
    /// The manifest as it will be after the next commit, but for its `days`.
    next: Manifest,
    batch: Batch,
    /// All that has been committed since the writer was opened.
    pub added: Extent,
}

#[derive(Default)]
struct Batch {
    begun: Option<Instant>,
    days: BTreeMap<Day, (String, Extent)>,
    /// The days that have a draft, and what each holds before the lines above. None if nothing is rewritten.
    drafts: Option<BTreeMap<Day, Extent>>,
    snapshot: Option<Snapshot>,
}

impl Writer {
    /// Starts a copy of `stream`, or goes on with the one that is there.
    pub fn open(dir: &Path, stream: &str, viewer: Option<&str>, hub: &str, mode: Mode) -> Result<Self> {
        let directory = Directory::claim(dir, mode)?;
        let committed = match Manifest::load(dir)? {
            Some(manifest) => manifest,
            None => {
                let manifest = Manifest::new(stream, viewer, hub);
                directory.replace(MANIFEST, &manifest)?;
                manifest
            }
        };
        ensure!(
            committed.stream == stream,
            "{} holds a copy of {}, not of {stream}; choose another --dir",
            dir.display(),
            committed.stream
        );
        ensure!(
            committed.viewer.as_deref() == viewer,
            "{} holds {stream} as {} sees it, not as {} does; use the same token, or choose another --dir",
            dir.display(),
            committed.viewer.as_deref().unwrap_or("a stranger"),
            viewer.unwrap_or("a stranger")
        );
        directory.settle_drafts(committed.revision)?;
        for day in directory::days_in(dir)? {
            let extent = committed.days.get(&day).with_context(|| directory::foreign(dir, &day.file()))?;
            open_at(&dir.join(day.file()), extent.bytes)?;
        }
        let (batch, added) = Default::default();
        Ok(Self { directory, next: committed.clone(), committed, batch, added })
    }

    /// Where the copy stands, counting what is yet to be committed.
    pub fn manifest(&self) -> &Manifest {
        &self.next
    }

    pub fn dir(&self) -> &Path {
        &self.directory.path
    }

    /// `line` is the event's frame.
    pub fn event(&mut self, event: &Event, line: &str) {
        self.add(Day::of(event.at), line);
        (self.next.cursor, self.next.last_event_at) = (Some(event.cursor), Some(event.at));
    }

    /// Skips to `to`, and says so in the copy.
    pub fn gap(&mut self, reason: ResyncReason, to: Cursor, now: Timestamp) -> Gap {
        let Manifest { cursor: from, last_event_at, .. } = self.next;
        let since = self.next.whole_until().map_or(now, |since| since.min(now));
        let gap = Gap { reason, from, to, since, at: now };
        // Not under today: the events that come next may be older, and the files must read in order.
        let day = Day::of(last_event_at.unwrap_or(since));
        self.add_gap(day, &gap);
        self.next.cursor = Some(to);
        gap
    }

    /// Goes back to the last event that the hub still has, or else to no cursor, and says so in the copy.
    pub fn go_back(&mut self, shared: Option<Position>, now: Timestamp) -> Gap {
        let (from, at) = shared.map(|shared| (shared.cursor, shared.at)).unzip();
        let Manifest { cursor, last_event_at, .. } = self.next;
        let first_day = self.committed.days.keys().next().map(|day| day.start());
        let since = at.or(first_day).map_or(now, |since| since.min(now));
        let to = cursor.unwrap_or(Cursor::ORIGIN);
        let gap = Gap { reason: ResyncReason::HistoryRewritten, from, to, since, at: now };
        self.add_gap(Day::of(last_event_at.unwrap_or(since)), &gap);
        (self.next.cursor, self.next.last_event_at, self.next.current_at) = (from, at, None);
        gap
    }

    /// Has the next commit replace each line of `days` for which `edit` gives another. It visits them in order.
    pub fn rewrite(
        &mut self,
        days: BTreeSet<Day>,
        mut edit: impl FnMut(&Record) -> Option<String>,
    ) -> Result<()> {
        assert!(self.batch.begun.is_none(), "only committed lines can be rewritten");
        let (reader, mut drafts) = (Reader::open(self.dir())?, BTreeMap::new());
        for day in days {
            let path = self.directory.path.join(day.draft(self.next_revision()));
            let mut write = || -> Result<Extent> {
                let mut draft = BufWriter::new(directory::private().truncate(true).open(&path)?);
                let mut extent = Extent::default();
                reader.scan(day, |line| {
                    let edited = edit(&Record::parse(line)?);
                    let line = edited.as_deref().unwrap_or(line);
                    extent = extent.plus(&Extent::of(line));
                    Ok(writeln!(draft, "{line}")?)
                })?;
                draft.into_inner()?.sync_data()?;
                self.directory.sync()?;
                Ok(extent)
            };
            drafts.insert(day, write().with_context(|| format!("cannot write {}", path.display()))?);
        }
        self.batch.drafts = Some(drafts);
        self.begin();
        Ok(())
    }

    /// Has the next commit drop every line that the copy has.
    pub fn clear(&mut self) -> Result<()> {
        assert!(self.batch.begun.is_none(), "only committed lines can be dropped");
        let mut drafts = BTreeMap::new();
        for &day in self.committed.days.keys() {
            let path = self.directory.path.join(day.draft(self.next_revision()));
            let made = directory::private().truncate(true).open(&path).and_then(|_| self.directory.sync());
            made.with_context(|| format!("cannot write {}", path.display()))?;
            drafts.insert(day, Extent::default());
        }
        self.batch.drafts = Some(drafts);
        self.next.last_event_at = None;
        self.begin();
        Ok(())
    }

    fn next_revision(&self) -> u64 {
        self.committed.revision.unwrap_or(0) + 1
    }

    /// Nothing more is due up to `cursor`.
    pub fn pass(&mut self, cursor: Cursor) {
        if self.next.cursor != Some(cursor) {
            self.next.cursor = Some(cursor);
            self.begin();
        }
    }

    /// The copy has reached the head that `hub` had at `at`, where the state was `snapshot`.
    pub fn current(&mut self, hub: &str, at: Timestamp, snapshot: Snapshot) {
        (self.next.hub, self.next.current_at) = (hub.into(), Some(at));
        self.snapshot(snapshot);
    }

    pub fn snapshot(&mut self, snapshot: Snapshot) {
        self.batch.snapshot = Some(snapshot);
        self.begin();
    }

    /// When to commit, if there is anything to commit.
    pub fn deadline(&self) -> Option<Instant> {
        let full = self.batch.days.values().map(|(_, extent)| extent.bytes).sum::<u64>() >= BATCH_BYTES;
        self.batch.begun.map(|begun| if full { begun } else { begun + BATCH_TIME })
    }

    pub fn commit_if_due(&mut self) -> Result<()> {
        if self.deadline().is_some_and(|deadline| deadline <= Instant::now()) {
            self.commit()
        } else {
            Ok(())
        }
    }

    /// After an error the batch is gone, and the writer stands where the last commit left it.
    pub fn commit(&mut self) -> Result<()> {
        let batch = mem::take(&mut self.batch);
        let outcome = if batch.begun.is_some() { self.store(&batch) } else { Ok(()) };
        self.next = self.committed.clone();
        outcome
    }

    fn store(&mut self, batch: &Batch) -> Result<()> {
        let revision = self.next_revision();
        let Self { directory, committed, next, added, .. } = self;
        let drafts = batch.drafts.clone().unwrap_or_default();
        for (&day, (lines, _)) in &batch.days {
            if let Some(extent) = drafts.get(&day) {
                append(&directory.path.join(day.draft(revision)), extent.bytes, lines)?;
                continue;
            }
            let path = directory.path.join(day.file());
            let is_new = !path.exists();
            if is_new {
                // Listed before it is made, so that a file which is not listed is surely not ours to cut.
                committed.days.insert(day, Extent::default());
                directory.replace(MANIFEST, committed)?;
            }
            let extent = committed.days.get(&day);
            let end = extent.with_context(|| directory::foreign(&directory.path, &day.file()))?.bytes;
            append(&path, end, lines)?;
            if is_new {
                directory.sync().with_context(|| format!("cannot write {}", path.display()))?;
            }
        }
        if let Some(snapshot) = &batch.snapshot {
            directory.replace(SNAPSHOT, snapshot)?;
        }
        next.days = committed.days.clone();
        next.days.extend(drafts);
        for (day, (_, more)) in &batch.days {
            next.days.insert(*day, next.days[day].plus(more));
        }
        if batch.drafts.is_some() {
            next.revision = Some(revision);
        }
        directory.replace(MANIFEST, next)?;
        *committed = next.clone();
        *added = batch.days.values().fold(*added, |sum, (_, more)| sum.plus(more));
        if batch.drafts.is_some() { directory.settle_drafts(next.revision) } else { Ok(()) }
    }

    fn add_gap(&mut self, day: Day, gap: &Gap) {
        self.add(day, &serde_json::to_string(gap).expect("a gap is plain data"));
    }

    fn add(&mut self, day: Day, line: &str) {
        self.begin();
        let (lines, extent) = self.batch.days.entry(day).or_default();
        lines.extend([line, "\n"]);
        *extent = extent.plus(&Extent::of(line));
    }

    fn begin(&mut self) {
        self.batch.begun.get_or_insert_with(Instant::now);
    }
}

fn append(path: &Path, end: u64, lines: &str) -> Result<()> {
    let file = open_at(path, end)?;
    let written = file.write_all_at(lines.as_bytes(), end).and_then(|()| file.sync_data());
    written.with_context(|| format!("cannot write {}", path.display()))
}

/// Opens a day file, and cuts off whatever follows its committed part, which ends at `end`.
fn open_at(path: &Path, end: u64) -> Result<File> {
    let failed = || format!("cannot write {}", path.display());
    let file = directory::private().open(path).with_context(failed)?;
    check_end(&file, path, end)?;
    if file.metadata().with_context(failed)?.len() > end {
        file.set_len(end).with_context(failed)?;
    }
    Ok(file)
}
