//! Phrases that the reports on a copy share.

use std::time::Duration;

pub use tidewire_cli::output::counted;
use tidewire_protocol::Timestamp;

use super::{manifest::Manifest, reader::Gaps};

/// The most gaps that a person is shown.
const SHOWN_GAPS: usize = 10;

/// A length of time, in its two largest units.
pub fn roughly(time: Duration) -> String {
    match time.as_secs() {
        all @ ..60 => format!("{all}s"),
        all @ ..3600 => format!("{}m {}s", all / 60, all % 60),
        all @ ..86_400 => format!("{}h {}m", all / 3600, all / 60 % 60),
        all => format!("{}d {}h", all / 86_400, all / 3600 % 24),
    }
}

pub fn freshness(copy: &Manifest, now: Timestamp) -> String {
    match (copy.current_at, copy.age(now)) {
        (Some(at), Some(age)) => format!("current {} ago, at {at}", roughly(age)),
        (Some(at), None) => format!("current at {at}, which is ahead of this machine's clock"),
        (None, _) => "not yet caught up with the hub".into(),
    }
}

pub fn undone_line(count: u64) -> Option<String> {
    (count > 0).then(|| format!("undone     {} that the hub lost in a restore", counted(count, "more event")))
}

/// A line with the count, and one for each of the latest gaps.
pub fn gap_lines(gaps: &Gaps) -> Vec<String> {
    let heading = match gaps.count {
        0 => "none".into(),
        count if count > SHOWN_GAPS as u64 => format!("{count}, of which the last {SHOWN_GAPS} are"),
        count => count.to_string(),
    };
    let shown = gaps.latest.iter().skip(gaps.latest.len().saturating_sub(SHOWN_GAPS));
    [format!("gaps       {heading}")].into_iter().chain(shown.map(|gap| format!("  {gap}"))).collect()
}
