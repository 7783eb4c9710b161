//! Finds the last event that a copy shares with a hub whose store was restored.
//!
//! The events after that one stay in the copy, marked as undone. The copy then goes on from the shared event,
//! and so gets all that the hub has stored since.

use std::{collections::BTreeSet, mem};

use anyhow::Result;
use tidewire_client::Client;
use tidewire_protocol::{Cursor, ResyncReason, Timestamp};

use super::{day::Day, reader::Reader, record::Record, writer::Writer};

/// An event of the copy.
#[derive(Clone, Copy)]
pub struct Position {
    pub cursor: Cursor,
    pub at: Timestamp,
}

/// Where the copy's history and the hub's part.
#[derive(Default)]
pub struct Fork {
    pub shared: Option<Position>,
    /// Every event from this one on is undone.
    pub first_undone: Option<Cursor>,
    /// The days that hold those.
    days: BTreeSet<Day>,
}

/// Events between two gaps. They are from one history, in order.
#[derive(Default)]
struct Run {
    events: Vec<Position>,
    follows_expiry: bool,
}

impl Fork {
    /// It looks only at what is committed.
    pub async fn find(writer: &Writer, client: &mut Client, stream: &str) -> Result<Self> {
        let (reader, mut fork) = (Reader::open(writer.dir())?, Self::default());
        // The events of a channel that has expired did happen, whatever the hub knows of them now.
        let mut has_expired = false;
        for &day in reader.manifest.days.keys().rev() {
            for Run { events, follows_expiry } in runs(&reader, day)?.iter().rev() {
                let (kept, denied) = events.split_at(count_kept(client, stream, events).await?);
                if !has_expired && let Some(first) = denied.first() {
                    fork.first_undone = Some(first.cursor);
                    fork.days.insert(day);
                }
                if let Some(&shared) = kept.last() {
                    return Ok(Self { shared: Some(shared), ..fork });
                }
                has_expired |= follows_expiry;
            }
        }
        Ok(fork)
    }

    /// The marks join the writer's next commit.
    pub fn mark_undone(self, writer: &mut Writer) -> Result<()> {
        let mut is_undone = false;
        writer.rewrite(self.days, |record| {
            let Record::Event(event) = record else { return None };
            is_undone |= Some(event.cursor) == self.first_undone;
            is_undone.then(|| Record::undone_line(event))
        })
    }
}

fn runs(reader: &Reader, day: Day) -> Result<Vec<Run>> {
    let (mut runs, mut run) = (Vec::new(), Run::default());
    reader.scan(day, |line| {
        match Record::parse(line)? {
            Record::Event(event) => run.events.push(Position { cursor: event.cursor, at: event.at }),
            Record::Gap(gap) => {
                // A copy that was away for too long goes back to the origin without being told why.
                let follows_expiry = gap.reason == ResyncReason::Expired
                    || (gap.reason == ResyncReason::CursorExpired && gap.to.seq() == 0);
                runs.push(mem::replace(&mut run, Run { events: Vec::new(), follows_expiry }));
            }
            Record::Undone(_) => {}
        }
        Ok(())
    })?;
    runs.push(run);
    Ok(runs)
}

/// How many of the run's first events the hub does not deny. It denies all that follow one that it denies.
async fn count_kept(client: &mut Client, stream: &str, run: &[Position]) -> Result<usize> {
    let (mut low, mut high) = (0, run.len());
    while low < high {
        let middle = low.midpoint(high);
        if client.is_rewritten(stream, run[middle].cursor).await? {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    Ok(low)
}
