//! Reading records, checkpoints and chunks, and naming what is damaged.

use std::ops::RangeInclusive;

use bytes::Bytes;
use tidewire_protocol::{Cursor, Timestamp};

use super::{
    failure::Failure,
    index::Direction,
    rows::{RecordEntry, run_of},
    view::{Space, View, within_run},
};
use crate::{
    Checkpoint, ChunkId, EVERYTHING, LogError, Lost, Page, Query, Read, Record, Result, Span, Topics,
};

/// How many runs are asked of the topics' rows at a time.
const RUNS_AT_ONCE: usize = 32;

/// For `map_err`: what the reader of one part of a space is told.
pub fn about<'a>(space: &'a str, part: &'a str) -> impl Fn(Failure) -> LogError + 'a {
    move |failure| failure.for_reader(|| LogError::damaged(space, part))
}

fn about_record(space: &str, seq: u64) -> impl Fn(Failure) -> LogError {
    move |failure| failure.for_reader(|| LogError::damaged_record(space, seq))
}

impl View<'_> {
    pub fn find<'n>(&self, name: &'n str) -> Result<Space<'n>> {
        self.space(name).map_err(about(name, "the head"))
    }

    pub fn judge(&self, space: Space, cursor: Cursor) -> Result<Option<Lost>> {
        self.disowns(space, cursor)
            .map_err(|why| why.for_reader(|| LogError::damaged_record(space.name, cursor)))
    }

    pub fn find_entry(&self, space: Space, seq: u64) -> Result<RecordEntry> {
        self.entry(space, seq).map_err(about_record(space.name, seq))
    }

    pub fn page(&mut self, name: &str, query: &Query) -> Result<Read> {
        let space = self.find(name)?;
        let (entries, more) = match self.select(space, query)? {
            Ok(selected) => selected,
            Err(lost) => return Ok(Err(lost)),
        };
        Ok(Ok(Page { floor: space.row.floor, records: self.records(space, &entries)?, more }))
    }

    /// The entries of a query's page, and whether a limit cut it short.
    pub fn select(&self, space: Space, query: &Query) -> Result<Result<(Vec<RecordEntry>, bool), Lost>> {
        for cursor in query.span.cursor().into_iter().chain(query.through) {
            if let Some(lost) = self.judge(space, cursor)? {
                return Ok(Err(lost));
            }
        }
        let (oldest, newest) = (space.row.floor.seq() + 1, query.through.unwrap_or(space.row.head).seq());
        let (direction, mut seqs) = match query.span {
            Span::Oldest => (Direction::Ascending, oldest..=newest),
            Span::After(cursor) => (Direction::Ascending, cursor.seq() + 1..=newest),
            Span::Newest => (Direction::Descending, oldest..=newest),
            Span::Before(cursor) => {
                (Direction::Descending, oldest..=newest.min(cursor.seq().saturating_sub(1)))
            }
        };
        let takes_all = query.topics.contains(&EVERYTHING);
        let (mut selected, mut bytes) = (Vec::new(), 0);
        while !seqs.is_empty() {
            let runs = self.next_runs(space, &query.topics, &seqs, direction)?;
            if runs.is_empty() {
                break;
            }
            for run in runs {
                let part = within_run(run, &seqs);
                let is_full =
                    |selected: &Vec<_>, bytes| selected.len() == query.limit || bytes >= query.max_bytes;
                if takes_all && is_full(&selected, bytes) {
                    return Ok(Ok((selected, true)));
                }
                let mut entries =
                    self.entries(space, part.clone()).map_err(about_record(space.name, *part.start()))?;
                entries.retain(|entry| {
                    takes_all || entry.topics.iter().any(|topic| query.topics.contains(topic))
                });
                if direction == Direction::Ascending {
                    seqs = part.end() + 1..=*seqs.end();
                } else {
                    seqs = *seqs.start()..=part.start() - 1;
                    entries.make_contiguous().reverse();
                }
                for entry in entries {
                    if is_full(&selected, bytes) {
                        return Ok(Ok((selected, true)));
                    }
                    bytes += entry.body.length as usize;
                    selected.push(entry);
                }
            }
        }
        Ok(Ok((selected, false)))
    }

    /// The first few runs, in one direction, that may have one of `seqs` under one of `topics`.
    fn next_runs(
        &self,
        space: Space,
        topics: &Topics,
        seqs: &RangeInclusive<u64>,
        direction: Direction,
    ) -> Result<Vec<u64>> {
        let (all, mut runs) = (run_of(*seqs.start())..=run_of(*seqs.end()), Vec::new());
        if topics.contains(&EVERYTHING) {
            return Ok(vec![if direction == Direction::Ascending { *all.start() } else { *all.end() }]);
        }
        for topic in topics {
            let found = self.runs_under(space, topic, all.clone(), direction, RUNS_AT_ONCE);
            runs.extend(found.map_err(about(space.name, "the index of topics"))?);
        }
        runs.sort_unstable();
        runs.dedup();
        if direction == Direction::Descending {
            runs.reverse();
        }
        runs.truncate(RUNS_AT_ONCE);
        Ok(runs)
    }

    /// The records of entries that are in order, or in reverse order.
    pub fn records(&mut self, space: Space, entries: &[RecordEntry]) -> Result<Vec<Record>> {
        // Bodies lie in the journal oldest first, and neighbours are read together.
        let mut oldest_first = Vec::from_iter(entries);
        let is_reversed = !entries.is_sorted_by_key(RecordEntry::seq);
        if is_reversed {
            oldest_first.reverse();
        }
        let (bodies, mut records) = (Vec::from_iter(oldest_first.iter().map(|entry| entry.body)), Vec::new());
        let take = |body| {
            let RecordEntry { cursor, at, .. } = *oldest_first[records.len()];
            records.push(Record { cursor, at: Timestamp::from_millis(at), body });
        };
        self.payloads.read_all(&bodies, take).map_err(|(place, failure)| {
            failure.for_reader(|| LogError::damaged_record(space.name, oldest_first[place].cursor))
        })?;
        if is_reversed {
            records.reverse();
        }
        Ok(records)
    }

    /// One record with its topics, if the space keeps it.
    pub fn record(&mut self, space: Space, seq: u64) -> Result<Option<(Record, Topics)>> {
        if !space.row.keeps(seq) {
            return Ok(None);
        }
        let entry = self.find_entry(space, seq)?;
        let record = self.records(space, std::slice::from_ref(&entry))?.pop();
        Ok(record.map(|record| (record, entry.topics.into_iter().collect())))
    }

    pub fn read_checkpoint(&mut self, name: &str) -> Result<Option<Checkpoint>> {
        let damaged = about(name, "the checkpoint");
        let Some(entry) = self.checkpoint(self.find(name)?).map_err(&damaged)? else { return Ok(None) };
        Ok(Some(Checkpoint {
            cursor: entry.cursor,
            state: self.payloads.read(&entry.state).map_err(damaged)?,
        }))
    }

    pub fn read_chunk(
        &mut self,
        ChunkId { space, blob, place }: &ChunkId,
        now: Timestamp,
    ) -> Result<Option<Bytes>> {
        let space = self.find(space)?;
        let mut read = || {
            let is_live = self.blob(space, blob)?.is_live(now);
            let chunk = if is_live { self.chunk(space, blob, *place)? } else { None };
            chunk.map(|chunk| self.payloads.read(&chunk)).transpose()
        };
        read().map_err(about(space.name, &format!("the file {blob}")))
    }
}
