//! Benchmarks Tidewire's fan-out against its peers, and a cluster, the sea and the
//! workspace against the hub by itself, checking every delivery.
//!
//! The server has one core and the load generator another, and they talk over
//! loopback. Servers take turns within each round, so that a machine whose
//! speed drifts slows them alike. Trust the ratios within a run, not the
//! figures of two different runs. Linux only.
//!
//! A [`scenario`] scripts a [`trial`], in which the [`generator`] loads a fresh
//! [`server`]. The [`results`] are held against each [`target`] and written up
//! as a [`report`]. A missed target is a result; a [`fault`] of Tidewire's
//! fails the run.

mod fault;
mod generator;
mod host;
mod memory;
mod metric;
mod report;
mod results;
mod scenario;
mod server;
mod target;
mod trial;

use std::{collections::BTreeSet, num::NonZeroUsize, path::PathBuf};

use anyhow::{Result, bail, ensure};
use clap::{Parser, ValueEnum};

use crate::{
    fault::Fault,
    metric::Figures,
    report::Report,
    results::Results,
    scenario::{Scale, Scenario},
    server::{Contender, Redis},
    trial::Rig,
};

#[derive(Parser)]
#[command(about)]
struct Options {
    /// Scenarios to run, separated by commas [default: all]
    #[arg(long, value_delimiter = ',')]
    scenarios: Vec<Scenario>,
    /// Servers to measure, separated by commas [default: all]
    #[arg(long, value_delimiter = ',')]
    servers: Vec<Contender>,
    /// How many measurements each median is taken from
    #[arg(long, default_value = "3")]
    rounds: NonZeroUsize,
    /// Divide the numbers of connections and events by N, for a smoke run
    #[arg(long, value_name = "N", default_value = "1")]
    scale_down: NonZeroUsize,
    /// Measure this Tidewire binary instead of building one
    #[arg(long, value_name = "PATH")]
    hub: Option<PathBuf>,
    /// Print JSON, with the figures of every round, instead of Markdown
    #[arg(long)]
    json: bool,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let (rounds, scale_down) = (options.rounds.get(), options.scale_down.get());
    ensure!(
        !cfg!(debug_assertions) || scale_down > 1,
        "a debug build cannot keep up with the servers; run with --release, or --scale-down"
    );

    let (mut scenarios, mut servers) = (chosen_or_all(&options.scenarios), chosen_or_all(&options.servers));
    servers.retain(|&server| scenarios.iter().any(|scenario| scenario.applies_to(server)));
    scenarios.retain(|scenario| servers.iter().any(|&server| scenario.applies_to(server)));
    if let Some(scenario) = options.scenarios.iter().find(|chosen| !scenarios.contains(chosen)) {
        bail!("{scenario} measures only Tidewire, which --servers leaves out");
    }
    if scenarios.iter().any(|scenario| scenario.needs_redis()) {
        Redis::require()?;
    }

    let prepare = |server: &Contender| server.prepare(options.hub.as_deref());
    let prepared: Vec<_> = servers.iter().map(prepare).collect::<Result<_>>()?;
    // Only now, so that the builds had every core.
    let cores = host::divide_cores()?;
    host::raise_descriptor_limit()?;
    let rigs = prepared.into_iter().map(|server| Rig { server, cores });
    let rigs = servers.iter().copied().zip(rigs).collect();

    let results = run(&scenarios, rigs, rounds, Scale { divisor: scale_down })?;
    let report = Report { rounds, scale_down, servers, targets: target::judge(&results), results };
    if options.json {
        println!("{}", serde_json::to_string_pretty(&report)?);
    } else {
        print!("{report}");
    }
    Ok(())
}

fn run(
    scenarios: &BTreeSet<Scenario>,
    mut rigs: Vec<(Contender, Rig)>,
    rounds: usize,
    scale: Scale,
) -> Result<Results> {
    let mut results = Results::default();
    for round in 1..=rounds {
        for &scenario in scenarios {
            for &(contender, ref rig) in rigs.iter().filter(|(server, _)| scenario.applies_to(*server)) {
                let outcome = results.outcome_mut(scenario, contender);
                if outcome.fault.is_some() {
                    continue;
                }
                eprintln!("Round {round} of {rounds}: {scenario}, {contender:?}");
                match scenario.run(rig, scale) {
                    Ok(figures) => {
                        eprintln!("  {}", summarize(&figures));
                        outcome.record(figures);
                    }
                    Err(error) if error.is::<Fault>() && contender != Contender::Tidewire => {
                        eprintln!("  failed: {error:#}");
                        outcome.fail(format!("{error:#}"));
                    }
                    Err(error) => {
                        return Err(error.context(format!("{contender:?} failed {scenario}")));
                    }
                }
            }
        }
        // So that no server always runs in the wake of the same other one.
        rigs.rotate_left(1);
    }
    Ok(results)
}

fn chosen_or_all<T: ValueEnum + Ord>(chosen: &[T]) -> BTreeSet<T> {
    let values = if chosen.is_empty() { T::value_variants() } else { chosen };
    values.iter().cloned().collect()
}

fn summarize(figures: &Figures) -> String {
    let parts: Vec<_> = figures
        .iter()
        .map(|(metric, &value)| format!("{} {}", metric.label(), metric.format(value)))
        .collect();
    parts.join(", ")
}
