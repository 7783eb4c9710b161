//! `tidewire mirror digest`: one day of a copy, summed up in one pass and in bounded memory.

use std::{cmp::Reverse, collections::BTreeMap, path::PathBuf, time::Duration};

use anyhow::Result;
use clap::Args;
use serde::Serialize;
use serde_json::json;
use tidewire_cli::output::{self, Format};
use tidewire_protocol::{Cursor, Event, Timestamp};

use super::{
    day::Day,
    reader::Reader,
    record::Record,
    words::{counted, freshness, gap_lines, roughly, undone_line},
};

/// Publishers choose names freely, so those past this many are counted together.
const NAMES: usize = 1000;
const SHOWN_NAMES: usize = 20;
const BUSIEST_HOURS: usize = 3;
const SAMPLE_CHARACTERS: usize = 80;

#[derive(Args)]
pub struct Options {
    /// Where the copy is kept
    #[arg(long)]
    dir: PathBuf,
    /// The day, in UTC [default: today]
    #[arg(long, value_name = "YYYY-MM-DD")]
    day: Option<Day>,
    #[command(flatten)]
    format: Format,
}

#[derive(Default)]
struct Tally {
    events: u64,
    undone: u64,
    first: Option<Mark>,
    last: Option<Mark>,
    longest_silence: Option<Silence>,
    /// A gap has come since the last event, so the time until the next is no silence.
    after_gap: bool,
    hours: [u64; 24],
    /// How often each name came, and the start of its last data.
    names: BTreeMap<String, (u64, String)>,
}

#[derive(Clone, Copy, Serialize)]
struct Mark {
    at: Timestamp,
    cursor: Cursor,
}

#[derive(Clone, Copy, Serialize)]
struct Silence {
    from: Timestamp,
    to: Timestamp,
}

#[derive(Serialize)]
struct Name<'a> {
    name: &'a str,
    count: u64,
    last_data: &'a str,
}

pub fn run(Options { dir, day, format }: Options) -> Result<()> {
    let (reader, now) = (Reader::open(&dir)?, Timestamp::now());
    let (copy, day) = (&reader.manifest, day.unwrap_or(Day::of(now)));
    let mut tally = Tally::default();
    reader.scan(day, |line| {
        match Record::parse(line)? {
            Record::Event(event) => tally.count(&event),
            Record::Undone(_) => tally.undone += 1,
            Record::Gap(_) => tally.after_gap = true,
        }
        Ok(())
    })?;
    // A gap is filed where it begins, and may reach over many days.
    let gaps = reader.gaps(|gap| gap.since < day.end() && gap.at >= day.start())?;
    let day_before = Day::of(day.start() - Duration::from_millis(1));
    let events_before = copy.days.get(&day_before).filter(|_| day_before < day).map(|extent| extent.events);
    let finished = copy.current_at.max(copy.last_event_at).is_some_and(|at| at >= day.end());

    if format.json {
        let names = tally.by_name();
        let report = json!({
            "stream": copy.stream,
            "day": day,
            "finished": finished,
            "current_at": copy.current_at,
            "events": tally.events,
            "undone": tally.undone,
            "events_day_before": events_before,
            "first": tally.first,
            "last": tally.last,
            "longest_silence": tally.longest_silence,
            "hours": tally.hours,
            "busiest_hours": tally.busiest_hours(),
            "events_of_other_names": tally.events_beyond(&names),
            "names": names,
            "gap_count": gaps.count,
            "gaps": gaps.latest,
        });
        return output::print(&report.to_string());
    }

    let before = events_before.map(|count| format!(", after {count} the day before")).unwrap_or_default();
    let mut lines =
        vec![format!("{} on {day} (UTC): {}{before}", copy.stream, counted(tally.events, "event"))];
    if !finished {
        lines.push(format!("the copy ends before the day does: {}", freshness(copy, now)));
    }
    if let (0, Some(first), Some(last)) =
        (tally.events, copy.days.keys().next(), copy.days.keys().next_back())
    {
        lines.push(format!("files      {first} to {last}; choose a day with --day"));
    }
    lines.extend(undone_line(tally.undone));
    lines.extend(tally.time_lines().into_iter().chain(gap_lines(&gaps)).chain(tally.name_lines()));
    lines.iter().try_for_each(|line| output::print(line))
}

impl Silence {
    fn length(self) -> Duration {
        self.to.since(self.from)
    }
}

impl Tally {
    fn count(&mut self, &Event { at, cursor, ref name, data, .. }: &Event) {
        self.events += 1;
        self.hours[(at.since(Day::of(at).start()).as_secs() / 3600) as usize] += 1;
        self.first.get_or_insert(Mark { at, cursor });
        let after_gap = std::mem::take(&mut self.after_gap);
        if let Some(previous) = self.last.replace(Mark { at, cursor }).filter(|_| !after_gap) {
            let silence = Silence { from: previous.at, to: at };
            if silence.length() > self.longest_silence.map_or(Duration::ZERO, Silence::length) {
                self.longest_silence = Some(silence);
            }
        }
        if self.names.len() < NAMES || self.names.contains_key(&**name) {
            let (count, sample) = self.names.entry(name.to_string()).or_default();
            (*count, *sample) = (*count + 1, shortened(data.get()));
        }
    }

    /// The commonest first.
    fn by_name(&self) -> Vec<Name<'_>> {
        let mut names: Vec<_> = self
            .names
            .iter()
            .map(|(name, (count, last_data))| Name { name, count: *count, last_data })
            .collect();
        names.sort_by_key(|name| Reverse(name.count));
        names
    }

    fn events_beyond(&self, names: &[Name]) -> u64 {
        self.events - names.iter().map(|name| name.count).sum::<u64>()
    }

    fn busiest_hours(&self) -> Vec<usize> {
        let mut hours: Vec<_> = (0..self.hours.len()).filter(|&hour| self.hours[hour] > 0).collect();
        hours.sort_by_key(|&hour| Reverse(self.hours[hour]));
        hours.truncate(BUSIEST_HOURS);
        hours
    }

    fn time_lines(&self) -> Vec<String> {
        let Some((first, last)) = self.first.zip(self.last) else { return Vec::new() };
        let stretch =
            |from, to: Timestamp| format!("{} to {}, {}", clock(from), clock(to), roughly(to.since(from)));
        let busiest: Vec<_> =
            self.busiest_hours().iter().map(|&hour| format!("{hour:02}:00 ({})", self.hours[hour])).collect();
        let mut lines = vec![
            format!("span       {}", stretch(first.at, last.at)),
            format!("busiest    {}", busiest.join(", ")),
        ];
        let silence = self.longest_silence.filter(|silence| silence.length().as_secs() > 0);
        lines.extend(silence.map(|Silence { from, to }| format!("quietest   {}", stretch(from, to))));
        lines
    }

    fn name_lines(&self) -> Vec<String> {
        let mut names = self.by_name();
        names.truncate(SHOWN_NAMES);
        let Some(width) = names.iter().map(|each| each.name.chars().count().clamp(4, 32)).max() else {
            return Vec::new();
        };
        let mut lines = vec![String::new(), format!("{:>9}  {:width$}  last data", "events", "name")];
        lines.extend(names.iter().map(|it| format!("{:>9}  {:width$}  {}", it.count, it.name, it.last_data)));
        let others = self.events_beyond(&names);
        lines.extend((others > 0).then(|| format!("{others:>9}  of other names")));
        lines
    }
}

fn clock(at: Timestamp) -> String {
    at.to_string()[11..19].into()
}

fn shortened(text: &str) -> String {
    match text.char_indices().nth(SAMPLE_CHARACTERS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}
