//! A day in UTC, which names one file of a copy.

use std::{fmt, str::FromStr, time::Duration};

use serde::{Deserialize, Serialize};
use tidewire_protocol::Timestamp;

const MILLIS: i64 = 86_400_000;
const EXTENSION: &str = ".ndjson";
const DRAFT_EXTENSION: &str = ".tmp";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Day(Timestamp);

#[derive(Debug, thiserror::Error)]
#[error("expected a day from 1970 on, written as YYYY-MM-DD")]
pub struct MalformedDay;

impl Day {
    pub fn of(at: Timestamp) -> Self {
        Self(Timestamp::from_millis(at.as_millis() / MILLIS * MILLIS))
    }

    pub fn of_file(name: &str) -> Option<Self> {
        name.strip_suffix(EXTENSION)?.parse().ok()
    }

    pub fn file(self) -> String {
        format!("{self}{EXTENSION}")
    }

    /// The name of the day's file as `revision` writes it anew, until it takes the place of the old one.
    pub fn draft(self, revision: u64) -> String {
        format!("{}.{revision}{DRAFT_EXTENSION}", self.file())
    }

    pub fn of_draft(name: &str) -> Option<(Self, u64)> {
        let (file, revision) = name.strip_suffix(DRAFT_EXTENSION)?.rsplit_once('.')?;
        Self::of_file(file).zip(revision.parse().ok())
    }

    pub fn start(self) -> Timestamp {
        self.0
    }

    /// The first instant of the next day.
    pub fn end(self) -> Timestamp {
        self.0 + Duration::from_millis(MILLIS.unsigned_abs())
    }
}

impl fmt::Display for Day {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.10}", self.0.to_string())
    }
}

impl FromStr for Day {
    type Err = MalformedDay;

    fn from_str(text: &str) -> Result<Self, MalformedDay> {
        let day = format!("{text}T00:00:00Z").parse().ok().map(Self::of);
        day.filter(|day| day.to_string() == text).ok_or(MalformedDay)
    }
}

impl From<Day> for String {
    fn from(day: Day) -> Self {
        day.to_string()
    }
}

impl TryFrom<String> for Day {
    type Error = MalformedDay;

    fn try_from(text: String) -> Result<Self, MalformedDay> {
        text.parse()
    }
}
