//! What an event, a connection and a start cost when there is ten or a hundred times as much of something.

use std::iter;

use anyhow::{Result, ensure};
use tempfile::TempDir;

use super::{Scale, fan_out::resident_after_adding};
use crate::{
    fault::Fault,
    generator::{Generator, Role, Schedule},
    host,
    metric::{Figures, Metric::*},
    results::median,
    server::{self, Process, channel},
    trial::{Rig, Trial, microseconds_each, milliseconds, warm_up_events},
};

const KEEP_ALL: [&str; 4] = ["--channel-retain-events", "1000000000", "--channel-retain-bytes", "1TiB"];
const STARTS: usize = 7;

/// A short log and a long one. They take a minute to fill, so all rounds share them.
#[derive(Default)]
pub struct Logs(Vec<Log>);

struct Log {
    store: TempDir,
    /// Evenly spread over what it was filled with.
    cursors: Vec<String>,
}

impl Log {
    fn fill(rig: &Rig, events: usize) -> Result<Self> {
        eprintln!("  filling a store with {events} events, once for all rounds");
        let mut log = Self { store: server::scratch()?, cursors: Vec::new() };
        log.cursors = log.open(rig, |hub| channel::fill(hub.address, events))?;
        Ok(log)
    }

    /// Stops the hub cleanly, so that the next start has nothing to recover.
    fn open<T>(&self, rig: &Rig, work: impl FnOnce(&Process) -> Result<T>) -> Result<T> {
        rig.start(&[rig.cores.server], Some(self.store.path()), &KEEP_ALL)?.attend(|hub| {
            let found = work(hub)?;
            hub.stop()?;
            Ok(found)
        })
    }

    /// A channel loads on first use, so a start lasts until it has been read.
    fn start_up_ms(&self, rig: &Rig, events: usize) -> Result<f64> {
        self.open(rig, |hub| {
            let head = channel::head(hub.address, &channel::stream(0))?;
            let took = hub.started.elapsed();
            let is_whole = channel::place(&head).is_some_and(|place| place >= events as u64);
            ensure!(is_whole, Fault::Unexpected(format!("the head {head} of {events} events")));
            Ok(milliseconds(took))
        })
    }
}

pub fn history(
    rig: &Rig,
    logs: &mut Logs,
    sizes: [usize; 2],
    events: usize,
    pages: usize,
) -> Result<Figures> {
    if logs.0.is_empty() {
        logs.0 = sizes.into_iter().map(|size| Log::fill(rig, size)).collect::<Result<_>>()?;
    }
    let metrics = [
        [ShortLogStartMs, ShortLogEventCpuUs, ShortLogPageCpuUs],
        [LongLogStartMs, LongLogEventCpuUs, LongLogPageCpuUs],
    ];
    let mut figures = Figures::new();
    for ((log, size), [start, event, page]) in logs.0.iter().zip(sizes).zip(metrics) {
        let starts = (0..STARTS).map(|_| log.start_up_ms(rig, size)).collect::<Result<_>>()?;
        figures.insert(start, median(starts));
        log.open(rig, |hub| {
            let before = host::cpu_time(hub.pid())?;
            channel::read_pages(hub.address, &log.cursors, pages)?;
            figures.insert(page, microseconds_each(host::cpu_time(hub.pid())? - before, pages));
            rig.run(rig.server.protocol(), &[hub], |trial| {
                trial.generator.join(iter::repeat_n(Role::Reader, 2))?;
                figures.insert(event, cpu_us_per_event(trial, events)?);
                Ok(())
            })
        })?;
    }
    Ok(figures)
}

/// Both sizes get as many deliveries a second, and few enough that none shares a write with the next.
pub fn connections(rig: &Rig, scale: Scale, sizes: [usize; 2]) -> Result<Figures> {
    const DELIVERIES_PER_SECOND: usize = 50_000;

    let metrics = [
        [FewConnectionsRssBytes, FewConnectionsDeliveryCpuUs],
        [ManyConnectionsRssBytes, ManyConnectionsDeliveryCpuUs],
    ];
    let mut figures = Figures::new();
    for (size, [memory, delivery]) in iter::zip(sizes, metrics) {
        rig.trial(|trial| {
            let before = resident_after_adding(scale.of(100), trial)?;
            let after = resident_after_adding(scale.of(size), trial)?;
            let paced = trial.measure(scale.steady((DELIVERIES_PER_SECOND / size) as u32))?;
            figures.insert(memory, (after - before) / scale.of(size) as f64);
            figures.insert(delivery, 1e6 / paced[&DeliveriesPerCpuSecond]);
            Ok(())
        })?;
    }
    Ok(figures)
}

/// One socket follows `few` channels, and then `many`. Both times, events go to the same `few`. They
/// lie evenly among the `many`, so that a search through a socket's subscriptions would show.
pub fn subscriptions(rig: &Rig, few: usize, many: usize, events: usize) -> Result<Figures> {
    let apart = many / few;
    let measure = |(follow_step, metric)| {
        rig.trial(|trial| {
            trial.generator.spread_over(many);
            trial.generator.publish_to_every(apart);
            trial.generator.follow_every(follow_step);
            trial.generator.join([Role::Reader])?;
            publish_singly(&mut trial.generator, warm_up_events(events))?;
            let cost = trial.clock(|generator| publish_singly(generator, events))?;
            Ok((metric, microseconds_each(cost.server, events)))
        })
    };
    [(apart, FewSubscriptionsEventCpuUs), (1, ManySubscriptionsEventCpuUs)].into_iter().map(measure).collect()
}

/// Each is delivered before the next is sent, so that no two share a write.
fn publish_singly(generator: &mut Generator, events: usize) -> Result<()> {
    (0..events).try_for_each(|_| generator.publish(Schedule::at_once(1)).map(drop))
}

fn cpu_us_per_event(trial: &mut Trial, events: usize) -> Result<f64> {
    const WINDOW: usize = 16;

    trial.generator.saturate(warm_up_events(events), WINDOW)?;
    let cost = trial.clock(|generator| generator.saturate(events, WINDOW).map(drop))?;
    Ok(microseconds_each(cost.server, events))
}
