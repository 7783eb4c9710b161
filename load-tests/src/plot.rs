//! Draws a report as bar charts in SVG.
//!
//! They have no background, and their colours are middling enough for a light page and a dark one.

use std::{fs, path::Path};

use anyhow::{Context, Result};
use plotters::{
    coord::Shift,
    prelude::*,
    style::text_anchor::{HPos, Pos, VPos},
};

use crate::{
    metric::Metric::{self, *},
    report::Report,
    results::Outcome,
    scenario::Scenario::{self, *},
    server::Contender,
};

/// A title, and figures of one scenario that share a unit and so a scale.
type Panel = (&'static str, Scenario, &'static [Metric]);

#[rustfmt::skip]
const PLOTS: &[(&str, &[Panel])] = &[
    ("fan-out", &[
        ("Burst: deliveries per CPU-second (more is better)", Burst, &[DeliveriesPerCpuSecond]),
        ("Paced: deliveries per CPU-second (more is better)", Paced, &[DeliveriesPerCpuSecond]),
    ]),
    ("latency", &[
        ("A million deliveries a second: p50 (less is better)", Busy, &[P50Ms]),
        ("A million deliveries a second: p99 (less is better)", Busy, &[P99Ms]),
    ]),
    ("memory", &[
        ("Memory per idle connection (less is better)", Idle, &[RssBytesPerConnection]),
        ("After each has sent and received a large message", Idle, &[AfterLargeRssBytesPerConnection]),
    ]),
    ("spread", &[
        ("4,000 channels: acknowledged events a second (more is better)", Spread, &[AcksPerSecond]),
        ("Bytes written to disk per event (less is better)", Spread, &[DiskBytesPerEvent]),
    ]),
    ("appends", &[("HTTP appends acknowledged a second (more is better)", Appends, &[AcksPerSecond])]),
    ("storm", &[("10,000 followers get 1,000 events", Storm, &[LiveMs, CatchUpMs])]),
    ("bar", &[
        ("From action to delivery in the bar, and on a channel", Bar, &[P50Ms, ChannelP50Ms, P99Ms, ChannelP99Ms]),
        ("What an agent costs the hub", BarPolling, &[SocketActionCpuUs, LongPollActionCpuUs, StatePollActionCpuUs]),
    ]),
    ("growth", &[
        ("Ten times the history: starting", GrowthHistory, &[ShortLogStartMs, LongLogStartMs]),
        ("Ten times the history: writing", GrowthHistory, &[ShortLogEventCpuUs, LongLogEventCpuUs]),
        ("Ten times the history: reading", GrowthHistory, &[ShortLogPageCpuUs, LongLogPageCpuUs]),
        ("Full channels, and ten times the channels", SpreadGrowth, &[ControlEventCpuUs, AtLimitEventCpuUs, ManyChannelsEventCpuUs]),
        ("Ten times the connections: memory", GrowthConnections, &[FewConnectionsRssBytes, ManyConnectionsRssBytes]),
        ("Ten times the connections: CPU", GrowthConnections, &[FewConnectionsDeliveryCpuUs, ManyConnectionsDeliveryCpuUs]),
        ("A hundred times the subscriptions on a socket", Subscriptions, &[FewSubscriptionsEventCpuUs, ManySubscriptionsEventCpuUs]),
    ]),
    ("cores", &[("One event reaches 10,000 followers", Cores, &[OneCoreMs, TwoCoresMs])]),
];

const INK: RGBColor = RGBColor(0x73, 0x7b, 0x86);
const OURS: RGBColor = RGBColor(0x2f, 0x81, 0xf7);
const THEIRS: RGBColor = RGBColor(0xc6, 0x90, 0x26);

// In pixels.
const WIDTH: i32 = 760;
const ROW: i32 = 24;
const GAP: i32 = 8;
const CHARACTER: i32 = 8;
const VALUE_ROOM: i32 = 84;

struct Row {
    label: String,
    colour: RGBColor,
    value: String,
    /// The least of the rounds, their median, and the most. Absent after a fault.
    spread: Option<[f64; 3]>,
}

/// Writes the plots that the report has figures for.
pub fn draw_all(report: &Report, directory: &Path) -> Result<()> {
    fs::create_dir_all(directory).with_context(|| format!("making {}", directory.display()))?;
    let caption = match report.scale_down {
        1 => "Bars are medians. The line under each spans the rounds.".into(),
        divisor => format!("Scaled down {divisor}×: these figures mean nothing."),
    };
    for (name, panels) in PLOTS {
        let panels =
            panels.iter().map(|&(title, scenario, metrics)| (title, rows(report, scenario, metrics)));
        let panels: Vec<_> = panels.filter(|(_, rows)| !rows.is_empty()).collect();
        if !panels.is_empty() {
            let path = directory.join(format!("performance-{name}.svg"));
            fs::write(&path, draw(&panels, &caption)?)
                .with_context(|| format!("writing {}", path.display()))?;
            eprintln!("Drew {}", path.display());
        }
    }
    Ok(())
}

/// A panel of one figure compares servers, and one of several compares those figures.
fn rows(report: &Report, scenario: Scenario, metrics: &[Metric]) -> Vec<Row> {
    let row = |server: Contender, outcome: &Outcome, metric: Metric| {
        let label = if metrics.len() == 1 { server.to_string() } else { metric.label().into() };
        let colour = if server.is_hub() { OURS } else { THEIRS };
        if outcome.fault.is_some() {
            return Some(Row { label, colour, value: "did not deliver everything".into(), spread: None });
        }
        let median = *outcome.medians.get(&metric)?;
        let rounds = || outcome.rounds.iter().filter_map(|round| round.get(&metric).copied());
        let spread = [rounds().fold(median, f64::min), median, rounds().fold(median, f64::max)];
        Some(Row { label, colour, value: metric.format(median), spread: Some(spread) })
    };
    let outcomes =
        report.results.scenarios().filter(|&(found, _)| found == scenario).flat_map(|(_, all)| all);
    outcomes
        .flat_map(|(&server, outcome)| metrics.iter().filter_map(move |&metric| row(server, outcome, metric)))
        .collect()
}

fn draw(panels: &[(&str, Vec<Row>)], caption: &str) -> Result<String> {
    let all = || panels.iter().flat_map(|(_, rows)| rows);
    let height = ROW * (all().count() + 2 * panels.len() + 1) as i32;
    let left = all().map(|row| row.label.chars().count()).max().unwrap_or(0) as i32 * CHARACTER + 3 * GAP;

    let mut svg = String::new();
    let area = SVGBackend::with_string(&mut svg, (WIDTH as u32, height as u32)).into_drawing_area();
    let mut middles = (0..).map(|line| line * ROW + ROW / 2);
    let mut next_line = || middles.next().expect("it is endless");
    for (title, rows) in panels {
        area.draw(&Text::new(*title, (GAP, next_line()), lettering(FontStyle::Bold, HPos::Left)))?;
        let most = rows.iter().filter_map(|row| row.spread).map(|[.., most]| most).fold(0.0, f64::max);
        for row in rows {
            draw_row(&area, row, (left, next_line()), f64::from(WIDTH - left - VALUE_ROOM) / most)?;
        }
        next_line();
    }
    area.draw(&Text::new(caption, (GAP, next_line()), lettering(FontStyle::Italic, HPos::Left)))?;
    area.present()?;
    drop(area);
    Ok(svg)
}

fn draw_row(
    area: &DrawingArea<SVGBackend, Shift>,
    row: &Row,
    (left, y): (i32, i32),
    scale: f64,
) -> Result<()> {
    let [least, median, most] =
        row.spread.unwrap_or_default().map(|value| left + (value * scale).max(0.0) as i32);
    area.draw(&Text::new(&*row.label, (left - GAP, y), lettering(FontStyle::Normal, HPos::Right)))?;
    area.draw(&Rectangle::new([(left, y - ROW / 3), (median, y + ROW / 4)], row.colour.filled()))?;
    let under = y + ROW / 4 + 3;
    area.draw(&PathElement::new([(least, under), (most, under)], INK.stroke_width(2)))?;
    area.draw(&Text::new(&*row.value, (most + GAP, y), lettering(FontStyle::Normal, HPos::Left)))?;
    Ok(())
}

fn lettering(style: FontStyle, align: HPos) -> TextStyle<'static> {
    FontDesc::new(FontFamily::SansSerif, 17.0, style).color(&INK).pos(Pos::new(align, VPos::Center))
}
