//! `tidewire mirror read`: the snapshot and latest events, from the best source at hand, which it names.

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, Result};
use clap::Args;
use serde::Serialize;
use serde_json::value::RawValue;
use tidewire_cli::output::{self, Format};
use tidewire_protocol::{Cursor, Timestamp};

use super::{
    manifest::{Manifest, Snapshot},
    origin::Origin,
    reader::Reader,
    record::{Record, is_gap},
    words::freshness,
};

/// Far less than a call would wait by itself, since there is a copy to answer from.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Args)]
pub struct Options {
    /// Where the copy is kept
    #[arg(long)]
    dir: PathBuf,
    /// How many of the latest events to print, at most 10000
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u16).range(..=10_000))]
    limit: u16,
    /// Ask the hub if the copy was last current longer ago than this
    #[arg(long, value_name = "TIME", default_value = "1m", value_parser = humantime::parse_duration)]
    max_age: Duration,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    origin: Origin,
}

struct Answer {
    current_at: Option<Timestamp>,
    snapshot: Option<Snapshot>,
    /// Events and gaps, as in a day file.
    lines: Vec<String>,
}

#[derive(Serialize)]
struct Report<'a> {
    source: &'a str,
    stream: &'a str,
    current_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    hub_error: Option<String>,
    snapshot_cursor: Option<Cursor>,
    snapshot: Option<Box<RawValue>>,
    events: Vec<Box<RawValue>>,
    gaps: Vec<Box<RawValue>>,
}

pub async fn run(Options { dir, limit, max_age, format, origin }: Options) -> Result<()> {
    let reader = Reader::open(&dir)?;
    let (copy, limit, now) = (&reader.manifest, limit.into(), Timestamp::now());
    let (source, answer, hub_error) = if copy.age(now).is_some_and(|age| age < max_age) {
        ("mirror", from_copy(&reader, limit)?, None)
    } else {
        let asked = tokio::time::timeout(PATIENCE, from_hub(&origin, copy, limit)).await;
        match asked.with_context(|| format!("the hub did not answer within {PATIENCE:?}")).flatten() {
            Ok(answer) => ("live", answer, None),
            Err(error) => ("stale-fallback", from_copy(&reader, limit)?, Some(format!("{error:#}"))),
        }
    };

    let (stream, Answer { current_at, snapshot, lines }) = (&copy.stream, answer);
    if format.json {
        let (snapshot_cursor, snapshot) = snapshot.map(|it| (it.cursor, it.snapshot)).unzip();
        let lines = lines.into_iter().map(RawValue::from_string).collect::<Result<Vec<_>, _>>()?;
        let (gaps, events) = lines.into_iter().partition(|line| is_gap(line.get()));
        let report =
            Report { source, stream, current_at, hub_error, snapshot_cursor, snapshot, events, gaps };
        return output::print(&serde_json::to_string(&report)?);
    }
    let state = if source == "live" { "from the hub".into() } else { freshness(copy, now) };
    output::print(&format!("{source}: {stream}, {state}"))?;
    if let Some(error) = hub_error {
        output::print(&format!("not live: {error}"))?;
    }
    if let Some(Snapshot { cursor, snapshot }) = snapshot {
        output::print(&format!("snapshot at {cursor}: {snapshot}"))?;
    }
    lines.iter().try_for_each(|line| output::print(&Record::parse(line)?.to_string()))
}

fn from_copy(reader: &Reader, limit: usize) -> Result<Answer> {
    let current_at = reader.manifest.current_at;
    Ok(Answer { current_at, snapshot: reader.snapshot()?, lines: reader.latest(limit)? })
}

async fn from_hub(origin: &Origin, copy: &Manifest, limit: usize) -> Result<Answer> {
    let (mut client, now) = (origin.connect(Some(copy)).await?, Timestamp::now());
    let head = client.head(&copy.stream).await.map_err(|error| origin.explain(error))?;
    let events = client.latest(&copy.stream, limit).await.map_err(|error| origin.explain(error))?;
    Ok(Answer {
        current_at: Some(now),
        snapshot: Some(Snapshot { cursor: head.cursor, snapshot: head.snapshot }),
        lines: events.iter().map(|event| event.json().into()).collect(),
    })
}
