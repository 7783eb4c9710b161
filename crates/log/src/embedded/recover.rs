//! What a start reads: the journal past the watermark, and the receipts that have not expired.

use std::{
    collections::HashMap,
    fs::File,
    io::{ErrorKind, Read, Seek, SeekFrom},
};

use tidewire_protocol::Timestamp;

use super::{
    failure::{Failure, Result},
    filters::ReceiptFilters,
    group::{Change, Header, Update},
    index::{Index, decode},
    key::{Key, first_number},
    rows::{Progress, ReceiptEntry, SpaceNumber},
    segment::{PayloadReader, Position, Segments},
    tail::Tail,
};
use crate::SpaceId;

pub struct Recovered {
    pub tail: Tail,
    pub filters: ReceiptFilters,
    /// Where the last whole group ends.
    pub end: Position,
    /// Parts of the journal that were acknowledged, and of which not even the spaces can be told.
    pub losses: Vec<String>,
}

pub fn recover(segments: &Segments, index: &Index, progress: &Progress) -> Result<Recovered> {
    let (tail, end) = (Tail::new(progress.tails), progress.watermark);
    let found = Recovered { tail, filters: indexed_receipts(index)?, end, losses: Vec::new() };
    let mut recovery = Recovery { segments, index, names: HashMap::new(), found };
    let (mut start, last) = (progress.watermark, segments.newest().max(progress.watermark.segment));
    while start.segment <= last {
        match read_from(segments, start)? {
            Some(bytes) => recovery.segment(start, &bytes, start.segment == last)?,
            None => recovery.lose(start, "is missing or cut short"),
        }
        start = start.next_segment();
    }
    Ok(recovery.found)
}

fn indexed_receipts(index: &Index) -> Result<ReceiptFilters> {
    let (now, mut filters) = (Timestamp::now(), ReceiptFilters::default());
    let read = index.for_each(&Key::receipts(), |row| {
        let receipts =
            decode::<Vec<ReceiptEntry>>(row.value)?.into_iter().filter(|receipt| receipt.is_live(now));
        receipts.for_each(|receipt| filters.insert(&receipt, first_number(row.key)));
        Ok(())
    });
    match read {
        Err(Failure::Damaged) => tracing::error!(
            "the store is damaged: some receipts are lost, so a retried write may be stored twice; run `tidewire check`"
        ),
        read => read?,
    }
    Ok(filters)
}

/// The rest of a segment, unless it does not reach `start`.
fn read_from(segments: &Segments, start: Position) -> Result<Option<Vec<u8>>> {
    let (mut file, mut bytes) = match File::open(segments.path(start.segment)) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        opened => (opened?, Vec::new()),
    };
    file.seek(SeekFrom::Start(start.offset))?;
    file.read_to_end(&mut bytes)?;
    Ok((file.metadata()?.len() >= start.offset).then_some(bytes))
}

struct Recovery<'a> {
    segments: &'a Segments,
    index: &'a Index,
    names: HashMap<SpaceNumber, SpaceId>,
    found: Recovered,
}

impl Recovery<'_> {
    /// Applies the groups in `bytes`, which begin at `start`.
    ///
    /// A group is written only once the one before it is synced. So one that is unsound was torn by a crash if nothing
    /// follows it, and was never acknowledged. If anything does follow, it is damaged.
    fn segment(&mut self, start: Position, bytes: &[u8], is_last: bool) -> Result<()> {
        let position = |place: usize| Position { offset: start.offset + place as u64, ..start };
        let header_at = |place| Header::read(position(place), &bytes[place..]);
        let mut place = 0;
        self.found.end = start;
        while place < bytes.len() {
            let header = header_at(place);
            let end = header
                .as_ref()
                .map_or(place + 1, |header| place.saturating_add(header.group_bytes() as usize));
            let next = || (end..bytes.len()).find(|&later| header_at(later).is_some());
            let updates = match header.and_then(|header| header.updates(&bytes[place..])) {
                Some((updates, true)) => Some(updates),
                _ if is_last && next().is_none() => break,
                // A payload that is damaged fails whoever reads it, and nobody else.
                unsound => unsound.map(|(updates, _)| updates),
            };
            match updates {
                Some(updates) => {
                    self.apply(updates, position(place), position(end))?;
                    place = end;
                }
                None => {
                    self.lose(position(place), "is damaged");
                    place = next().unwrap_or(bytes.len());
                }
            }
        }
        Ok(())
    }

    fn apply(&mut self, updates: Vec<Update>, start: Position, end: Position) -> Result<()> {
        // An empty group only marks the end, and the next one takes its place.
        if updates.is_empty() {
            return Ok(());
        }
        self.found.filters.insert_all(updates.iter(), self.found.tail.number);
        let mut named = Vec::new();
        for update in updates {
            match self.name(&update) {
                Err(Failure::Damaged) => self.lose(start, "has events of a space whose name is damaged"),
                name => named.push((name?, update)),
            }
        }
        self.found.tail.apply(named, start, end);
        self.found.end = end;
        Ok(())
    }

    fn name(&mut self, Update { row, changes }: &Update) -> Result<SpaceId> {
        if let Some(name) = self.names.get(&row.number) {
            return Ok(name.clone());
        }
        let name = match changes.last() {
            Some(Change::Named(name)) => {
                let name = PayloadReader::new(self.segments).read(name)?;
                str::from_utf8(&name).map_err(|_| Failure::Damaged)?.into()
            }
            _ => self.index.require(&Key::name(row.number))?,
        };
        Ok(self.names.entry(row.number).or_insert(name).clone())
    }

    fn lose(&mut self, Position { segment, offset }: Position, how: &str) {
        const MOST_NAMED: usize = 100;
        if self.found.losses.len() < MOST_NAMED {
            let file = self.segments.path(segment);
            self.found
                .losses
                .push(format!("{} {how} at byte {offset}, so writes may be lost", file.display()));
        }
    }
}
