//! Holds what writers were told and what followers were sent against the hub's history.
//!
//! The simulation has a [`History`] of its own, with rewinds and access in it. A run on real processes reads a
//! stream's history at its end, as a [`Record`].
//!
//! No fault of such a run excuses a loss: every store syncs a write before anyone hears of it. Only a failover may
//! undo an event that a follower has seen, if no writer was told of it, and then the follower must be told.

mod deliveries;
mod evidence;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, HashMap},
    fmt,
    time::Duration,
};

use tidewire_protocol::Cursor;

pub use self::{
    deliveries::{History, check_deliveries},
    evidence::{Entry, Evidence, Record, Tenure, Write},
};
use crate::trail::Step;

/// How far a node's clock may be from this program's. It is less than the pause between two tries.
const CLOCK_ERROR: Duration = Duration::from_millis(25);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Loss {
    Missing,
    Duplicate,
    Unacknowledged,
    Gap,
    Reordered,
    Unstored,
    NeedlessResync,
    TwoHolders,
    Unexpected,
}

impl Loss {
    pub const ALL: [Self; 9] = [
        Self::Missing,
        Self::Duplicate,
        Self::Unacknowledged,
        Self::Gap,
        Self::Reordered,
        Self::Unstored,
        Self::NeedlessResync,
        Self::TwoHolders,
        Self::Unexpected,
    ];
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Missing => "An acknowledged write is missing",
            Self::Duplicate => "Stored or delivered twice",
            Self::Unacknowledged => "Stored, but never acknowledged",
            Self::Gap => "A gap with no resync",
            Self::Reordered => "Out of order",
            Self::Unstored => "Delivered, but not so in the history",
            Self::NeedlessResync => "A resync that was not asked for",
            Self::TwoHolders => "A task with two holders",
            Self::Unexpected => "A wrong answer, a stall or a panic",
        })
    }
}

pub struct Found {
    pub count: usize,
    pub first: String,
}

#[derive(Default)]
pub struct Findings {
    pub losses: BTreeMap<Loss, Found>,
    /// By kind of stream.
    pub events: BTreeMap<String, usize>,
    /// By transport.
    pub deliveries: BTreeMap<&'static str, usize>,
    /// By reason.
    pub resyncs: BTreeMap<Box<str>, usize>,
    pub setbacks: BTreeMap<String, usize>,
    pub writes: usize,
    /// Writes that only their idempotency key kept from being stored twice.
    pub stored_unawares: usize,
    pub claims: usize,
}

pub fn examine(evidence: &Evidence) -> Findings {
    let mut findings = Findings { setbacks: evidence.setbacks.clone(), ..Findings::default() };
    for record in &evidence.streams {
        let kind = record.stream.split(':').next().unwrap_or_default();
        *findings.events.entry(kind.into()).or_default() += record.history.len();
        findings.check_writes(record);
        findings.check_holders(record);
        (0..record.followers.len()).for_each(|number| findings.check_follower(record, number));
    }
    evidence.surprises.iter().for_each(|surprise| findings.add(Loss::Unexpected, || surprise.clone()));
    findings
}

/// Takes out of the followers' steps what a failover undid, wherever `history_rewritten` told them so.
pub fn excuse_unconfirmed(Record { history, followers, .. }: &mut Record) {
    let is_undone = |step: &Step, back_to: Cursor| match *step {
        // A node sends an unconfirmed batch again, so an event that was undone may return under the same cursor.
        Step::Event { cursor, .. } if cursor.seq() > back_to.seq() => true,
        Step::Event { cursor, .. } => position(history, cursor).is_none_or(|at| history[at].cursor != cursor),
        // The history lacks the events that a stream does not show, so it cannot confirm such a cursor.
        Step::Passed(_) => true,
        Step::Began(_) | Step::Resynced { .. } => false,
    };
    for steps in followers {
        for mut step in std::mem::take(steps) {
            if let Step::Resynced { cursor, reason, asked_for } = &mut step
                && &**reason == "history_rewritten"
            {
                *asked_for = true;
                while steps.pop_if(|step| is_undone(step, *cursor)).is_some() {}
            }
            steps.push(step);
        }
    }
}

impl Findings {
    pub fn add(&mut self, loss: Loss, describe: impl FnOnce() -> String) {
        self.losses.entry(loss).or_insert_with(|| Found { count: 0, first: describe() }).count += 1;
    }

    /// Each write is stored once, where its answer said, and after all that were answered before it began.
    fn check_writes(&mut self, Record { stream, history, writes, .. }: &Record) {
        let mut stored = HashMap::new();
        for (entry, label) in history.iter().filter_map(|entry| Some((entry, entry.label.as_ref()?))) {
            let first = stored.entry(label).or_insert(entry).cursor;
            if first != entry.cursor {
                self.add(Loss::Duplicate, || {
                    format!("{stream} has {label} at {first} and at {}", entry.cursor)
                });
            }
        }

        for Write { labels, cursor, after, last_tried, echo } in writes {
            let describe = || format!("{} on {stream}, acknowledged at {cursor}", labels.join(" "));
            self.writes += 1;
            if let Some(echo) = echo.filter(|echo| echo != cursor) {
                self.add(Loss::Duplicate, || format!("{}, and again at {echo}", describe()));
            }
            let entries: Vec<_> = labels.iter().filter_map(|label| stored.remove(label)).collect();
            // The last event of a write may be one that the stream does not show.
            let is_replaced = position(history, *cursor).is_some_and(|at| history[at].cursor != *cursor);
            if entries.len() < labels.len() || is_replaced {
                self.add(Loss::Missing, describe);
                continue;
            }
            let places = entries.iter().map(|entry| entry.cursor.seq());
            if ![*after].into_iter().chain(places).chain([cursor.seq() + 1]).is_sorted_by(|a, b| a < b) {
                self.add(Loss::Reordered, || format!("{}, begun after event {after}", describe()));
            }
            self.stored_unawares +=
                usize::from(entries.iter().any(|entry| entry.at + CLOCK_ERROR < *last_tried));
        }

        // Every write was tried until it was acknowledged or refused.
        let mut left: Vec<_> = stored.into_iter().collect();
        left.sort_by_key(|(_, entry)| entry.cursor.seq());
        for (label, entry) in left {
            self.add(Loss::Unacknowledged, || format!("{label} on {stream}, at {}", entry.cursor));
        }
    }

    /// Every claim that a client won is in the history, or is missing. So the history shows every holder.
    fn check_holders(&mut self, Record { history, .. }: &Record) {
        let mut holders = HashMap::new();
        for Entry { cursor, tenure, .. } in history {
            match tenure {
                Some(Tenure::Begins { task, holder }) => {
                    self.claims += 1;
                    if let Some(rival) = holders.insert(task, holder) {
                        self.add(Loss::TwoHolders, || {
                            format!("{holder} got {task} at {cursor}, held by {rival}")
                        });
                    }
                }
                Some(Tenure::Ends { task }) => drop(holders.remove(task)),
                None => {}
            }
        }
    }

    /// A follower walks the history with no loss, and gets as far as the goal.
    fn check_follower(&mut self, Record { stream, history, goal, followers, .. }: &Record, number: usize) {
        let (who, steps) = (format!("follower {number} of {stream}"), &followers[number]);
        for step in steps {
            match step {
                Step::Event { transport, .. } => *self.deliveries.entry(transport).or_default() += 1,
                Step::Resynced { reason, .. } => *self.resyncs.entry(reason.clone()).or_default() += 1,
                Step::Began(_) | Step::Passed(_) => {}
            }
        }
        let report = |loss, _, what| self.add(loss, || format!("{who} {what}"));
        let reached = check_deliveries(&Stored { history, steps }, steps, report).map_or(0, Cursor::seq);
        if reached < *goal {
            self.add(Loss::Gap, || format!("{who} stopped at event {reached} of {goal}"));
        }
    }
}

/// The events that a stream shows, all of which its follower is owed.
struct Stored<'a> {
    history: &'a [Entry],
    steps: &'a [Step],
}

impl History for Stored<'_> {
    fn leads(&self, from: Cursor, to: Cursor) -> bool {
        from.seq() <= to.seq()
    }

    fn first_owed(&self, from: Cursor, to: Cursor, _: usize) -> Option<Cursor> {
        let next =
            self.history.get(self.history.partition_point(|entry| entry.cursor.seq() <= from.seq()))?;
        (next.cursor.seq() <= to.seq()).then_some(next.cursor)
    }

    fn fault_in_event(&self, _: Cursor, step: usize) -> Option<String> {
        let Step::Event { cursor, digest, .. } = self.steps[step] else { return None };
        let stored =
            position(self.history, cursor).map(|at| (self.history[at].cursor, self.history[at].digest));
        (stored != Some((cursor, digest))).then(|| format!("got {cursor}"))
    }

    fn fault_in_snapshot(&self, step: usize) -> Option<String> {
        let cursor = self.steps[step].cursor();
        let is_replaced = position(self.history, cursor).is_some_and(|at| self.history[at].cursor != cursor);
        let is_last = !self.steps[step + 1..].iter().any(|later| matches!(later, Step::Resynced { .. }));
        (is_replaced && is_last).then(|| format!("was left on a snapshot at {cursor}"))
    }

    fn explains_resync(&self, _: Cursor, step: usize) -> bool {
        matches!(self.steps[step], Step::Resynced { asked_for: true, .. })
    }
}

/// Where the history has an event with the sequence number of `cursor`.
fn position(history: &[Entry], cursor: Cursor) -> Option<usize> {
    history.binary_search_by_key(&cursor.seq(), |entry| entry.cursor.seq()).ok()
}
