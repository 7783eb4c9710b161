//! `tidewire mirror status`: how fresh a copy is and what it holds, without asking the hub.

use std::path::PathBuf;

use anyhow::Result;
use bytesize::ByteSize;
use clap::Args;
use serde_json::json;
use tidewire_cli::output::{self, Format};
use tidewire_protocol::Timestamp;

use super::{
    directory::{self, Holder, Mode},
    reader::Reader,
    words::{counted, freshness, gap_lines, undone_line},
};

#[derive(Args)]
pub struct Options {
    /// Where the copy is kept
    #[arg(long)]
    dir: PathBuf,
    #[command(flatten)]
    format: Format,
}

pub fn run(Options { dir, format }: Options) -> Result<()> {
    let reader = Reader::open(&dir)?;
    let (copy, total, now) = (&reader.manifest, reader.total(), Timestamp::now());
    let (writer, gaps) = (directory::holder(&dir)?, reader.gaps(|_| true)?);
    let snapshot_cursor = reader.snapshot()?.map(|snapshot| snapshot.cursor);
    let (first_day, last_day) = (copy.days.keys().next(), copy.days.keys().next_back());
    if format.json {
        let report = json!({
            "stream": copy.stream,
            "hub": copy.hub,
            "cursor": copy.cursor,
            "snapshot_cursor": snapshot_cursor,
            "current_at": copy.current_at,
            "age_seconds": copy.age(now).map(|age| age.as_secs()),
            "following": writer.as_ref().is_some_and(|writer| writer.mode == Mode::Follow),
            "writer": writer,
            "events": total.events,
            "undone": total.undone,
            "bytes": total.bytes,
            "days": copy.days.len(),
            "first_day": first_day,
            "last_day": last_day,
            "last_event_at": copy.last_event_at,
            "gap_count": gaps.count,
            "gaps": gaps.latest,
        });
        return output::print(&report.to_string());
    }

    let writer = match writer {
        Some(Holder { pid, mode: Mode::Follow }) => format!("running, as process {pid}"),
        Some(Holder { pid, mode: Mode::Once }) => format!("none, but process {pid} is catching up"),
        None => "none".into(),
    };
    let mut lines = vec![
        format!("stream     {} at {}", copy.stream, copy.hub),
        format!("freshness  {}", freshness(copy, now)),
        format!("follower   {writer}"),
        format!("events     {}, {}", total.events, ByteSize(total.bytes)),
    ];
    let days = counted(copy.days.len() as u64, "day");
    lines
        .extend(first_day.zip(last_day).map(|(first, last)| format!("files      {days}, {first} to {last}")));
    lines.extend(copy.last_event_at.map(|at| format!("last event {at}")));
    lines.extend(copy.cursor.map(|cursor| format!("cursor     {cursor}")));
    lines.extend(snapshot_cursor.map(|cursor| format!("snapshot   {cursor}")));
    lines.extend(undone_line(total.undone));
    lines.extend(gap_lines(&gaps));
    lines.iter().try_for_each(|line| output::print(line))
}
