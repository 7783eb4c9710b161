//! Benchmarks Tidewire against its peers, and its venues, its growth and a cluster
//! against the hub by itself, checking every delivery.
//!
//! The server has one core and the load generator another, and they talk over
//! loopback. Servers take turns within each round, so that a machine whose
//! speed drifts slows them alike. Trust the ratios within a run, not the
//! figures of two different runs. Linux only.
//!
//! A [`scenario`] scripts a [`trial`], in which the [`generator`] loads a fresh
//! [`server`]. The [`results`] are held against each [`target`] and written up
//! as a [`report`] and a few [`plot`]s. A missed target is a result; a [`fault`] of Tidewire's
//! fails the run.
//!
//! The subcommand [`faults`] times nothing: it kills the hub under load, and looks for losses.

mod fault;
mod faults;
mod generator;
mod host;
mod memory;
mod metric;
mod node;
mod plot;
mod report;
mod results;
mod scenario;
mod server;
mod target;
mod trial;

use std::{collections::BTreeSet, num::NonZeroUsize, path::PathBuf, time::Instant};

use anyhow::{Result, bail, ensure};
use clap::{Parser, Subcommand, ValueEnum};

use crate::{
    fault::Fault,
    metric::Figures,
    report::Report,
    results::Results,
    scenario::{Logs, Scale, Scenario},
    server::{Contender, Redis, floor},
    trial::Rig,
};

#[derive(Parser)]
#[command(about, args_conflicts_with_subcommands = true)]
struct Options {
    #[command(subcommand)]
    instead: Option<Instead>,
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
    /// Measure nothing, and report what --json saved in these files; a scenario's last counts
    #[arg(long, value_name = "FILE", num_args = 1.., conflicts_with_all = MEASURING)]
    from: Vec<PathBuf>,
    /// Also draw the results as SVG files in this directory
    #[arg(long, value_name = "DIR")]
    plots: Option<PathBuf>,
    /// Be the floor, as the benchmark asks of a copy of itself
    #[arg(long, value_name = "PORT", hide = true)]
    serve_floor: Option<u16>,
}

#[derive(Subcommand)]
enum Instead {
    /// Kill nodes and Redis at random under traffic on every venue, and fail on any loss
    Faults(faults::Options),
}

const MEASURING: [&str; 5] = ["scenarios", "servers", "rounds", "scale_down", "hub"];

fn main() -> Result<()> {
    let options = Options::parse();
    if let Some(Instead::Faults(options)) = &options.instead {
        return faults::run(options);
    }
    if let Some(port) = options.serve_floor {
        return floor::serve(port);
    }
    let report = match options.from.split_first() {
        Some((first, others)) => Report::load(first, others)?,
        None => measure(&options)?,
    };
    if options.json {
        println!("{}", serde_json::to_string_pretty(&report)?);
    } else {
        print!("{report}");
    }
    if let Some(directory) = &options.plots {
        plot::draw_all(&report, directory)?;
    }
    for (scenario, outcomes) in report.results.scenarios() {
        for (server, outcome) in outcomes.iter().filter(|(server, _)| server.is_hub()) {
            if let Some(fault) = &outcome.fault {
                bail!("{server} failed {scenario}: {fault}");
            }
        }
    }
    Ok(())
}

fn measure(options: &Options) -> Result<Report> {
    let scale = Scale { divisor: options.scale_down.get() };
    ensure!(
        !cfg!(debug_assertions) || scale.divisor > 1,
        "a debug build cannot keep up with the servers; run with --release, or --scale-down"
    );

    let (mut scenarios, mut servers) = (chosen_or_all(&options.scenarios), chosen_or_all(&options.servers));
    servers.retain(|&server| scenarios.iter().any(|scenario| scenario.applies_to(server)));
    scenarios.retain(|scenario| servers.iter().any(|&server| scenario.applies_to(server)));
    if let Some(scenario) = options.scenarios.iter().find(|chosen| !scenarios.contains(chosen)) {
        bail!("{scenario} measures none of the servers that --servers names");
    }
    let redis = scenarios.iter().any(|scenario| scenario.needs_redis()).then_some(Redis::PACKAGE);
    server::require(servers.iter().filter_map(|server| server.package()).chain(redis))?;
    host::allow_connections(scenarios.iter().map(|scenario| scenario.connections(scale)).max().unwrap_or(0))?;

    let prepare = |server: &Contender| server.prepare(options.hub.as_deref());
    let prepared: Vec<_> = servers.iter().map(prepare).collect::<Result<_>>()?;
    // Only now, so that the builds had every core.
    let cores = host::divide_cores()?;
    let rigs = servers.into_iter().zip(prepared).map(|(contender, server)| Rig { contender, server, cores });
    Ok(Report::new(scale.divisor, run(&scenarios, rigs.collect(), options.rounds.get(), scale)?))
}

fn run(scenarios: &BTreeSet<Scenario>, mut rigs: Vec<Rig>, rounds: usize, scale: Scale) -> Result<Results> {
    let (mut results, mut logs) = (Results::default(), Logs::default());
    for round in 1..=rounds {
        for &scenario in scenarios {
            for rig in rigs.iter().filter(|rig| scenario.applies_to(rig.contender)) {
                let outcome = results.outcome_mut(scenario, rig.contender);
                if outcome.fault.is_some() {
                    continue;
                }
                eprintln!("Round {round} of {rounds}: {scenario}, {}", rig.contender);
                let started = Instant::now();
                match scenario.run(rig, scale, &mut logs) {
                    Ok(figures) => {
                        eprintln!("  in {:.1?}: {}", started.elapsed(), summarize(&figures));
                        outcome.record(figures);
                    }
                    Err(error) if error.is::<Fault>() => {
                        eprintln!("  failed: {error:#}");
                        outcome.fail(format!("{error:#}"));
                    }
                    Err(error) => {
                        return Err(error.context(format!("running {scenario} on {}", rig.contender)));
                    }
                }
            }
        }
        // So that no server always runs in the wake of the same other one.
        rigs.reverse();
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
    parts.join("; ")
}
