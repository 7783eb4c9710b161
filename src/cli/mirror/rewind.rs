//! Takes a copy back to the last event that it shares with a hub whose store was restored.
//!
//! The events after that one stay in the copy, marked as undone. The copy then goes on from the shared event,
//! and so gets all that the hub has stored since.

use std::collections::BTreeSet;

use anyhow::Result;
use tidewire_client::Client;
use tidewire_protocol::{Cursor, Timestamp};

use super::{
    day::Day,
    reader::Reader,
    record::{Gap, Record},
    writer::Writer,
};

/// An event of the copy.
#[derive(Clone, Copy)]
pub struct Position {
    pub cursor: Cursor,
    pub at: Timestamp,
}

/// The marks and the gap join the writer's next commit. Everything before must be committed.
pub async fn rewind(writer: &mut Writer, client: &mut Client, stream: &str) -> Result<Gap> {
    let reader = Reader::open(writer.dir())?;
    let (mut shared, mut days) = (None, BTreeSet::new());
    'search: for &day in reader.manifest.days.keys().rev() {
        for run in runs(&reader, day)?.iter().rev() {
            let kept = count_kept(client, stream, run).await?;
            if kept < run.len() {
                days.insert(day);
            }
            if kept > 0 {
                shared = Some((day, run[kept - 1]));
                break 'search;
            }
        }
    }

    // The days are rewritten in order. Every event after the shared one is undone.
    let mut is_past = shared.is_none_or(|(day, _)| !days.contains(&day));
    writer.rewrite(days, |record| {
        let Record::Event(event) = record else { return None };
        let line = is_past.then(|| Record::undone_line(event));
        is_past |= shared.is_some_and(|(_, shared)| shared.cursor == event.cursor);
        line
    })?;
    Ok(writer.go_back(shared.map(|(_, shared)| shared), Timestamp::now()))
}

/// A day's events, split at its gaps. Those of one run are from one history, in order.
fn runs(reader: &Reader, day: Day) -> Result<Vec<Vec<Position>>> {
    let (mut runs, mut run) = (Vec::new(), Vec::new());
    reader.scan(day, |line| {
        match Record::parse(line)? {
            Record::Event(event) => run.push(Position { cursor: event.cursor, at: event.at }),
            Record::Gap(_) => runs.push(std::mem::take(&mut run)),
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
