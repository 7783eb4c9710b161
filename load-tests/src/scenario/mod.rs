//! The scenarios: what load each applies, and which figures it keeps.
//!
//! A scenario treats alike every server that it applies to, and does not know what
//! figures would be good.

mod cluster;
mod history;
mod sea;
mod workspace;

use std::{fmt, iter, time::Duration};

use anyhow::Result;
use clap::ValueEnum;
use serde::Serialize;

use crate::{
    generator::{Role, Schedule},
    host, memory,
    metric::{Figures, Metric, Metric::*},
    server::Contender,
    trial::{Rig, Trial},
};

/// How long the scenarios with a steady rate are measured.
const STEADY_SECONDS: usize = 10;
/// Time for a server to free what it needed only for handshakes.
const SETTLE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Scenario {
    /// 1,000 subscribers, 50 events a second
    Paced,
    /// 1,000 subscribers, 1,000 events a second
    Busy,
    /// 1,000 subscribers, 5,000 events pipelined
    Burst,
    /// 10,000 subscribed connections
    Idle,
    /// 500 readers beside 500 that never read, 2,000 events a second
    Stalled,
    /// The burst on a node of a cluster, against the embedded store
    ClusterBurst,
    /// 5 subscribers on the publisher's node and 5 on another, 100 events a second
    ClusterCrossing,
    /// 90,000 events to one channel through three nodes, against one node
    ClusterContention,
    /// Redis commands per event with 1,000 subscribers, against one
    ClusterCommands,
    /// Redis memory for 50,000 stored events
    ClusterMemory,
    /// 5,000 gateways on the sea's stream, 10 public events a second, against a channel on SSE
    SeaPaced,
    /// The same followers, 500 public events pipelined
    SeaBurst,
    /// 500 direct messages a second with 5,000 followers, against 50
    SeaDirect,
    /// A feed page, a thread and a pulse with 1,000,000 events in the log, against 100,000
    SeaHistory,
    /// 100 mentions a second to 1,000 waiting agents, on sockets and over MCP, against a channel's one follower
    WorkspaceMentions,
    /// `check_mentions`, `claim_task` and `read_board` after 100,000 finished tasks, against 10,000
    WorkspaceHistory,
}

impl Scenario {
    pub fn needs_redis(self) -> bool {
        matches!(
            self,
            Self::ClusterBurst
                | Self::ClusterCrossing
                | Self::ClusterContention
                | Self::ClusterCommands
                | Self::ClusterMemory
        )
    }

    pub fn applies_to(self, contender: Contender) -> bool {
        contender == Contender::Tidewire
            || matches!(self, Self::Paced | Self::Busy | Self::Burst | Self::Idle | Self::Stalled)
    }

    pub fn run(self, rig: &Rig, scale: Scale) -> Result<Figures> {
        let (burst_readers, burst) = (scale.of(1_000), scale.pipelined(5_000));
        let (mut figures, kept): (_, &[Metric]) = match self {
            Self::Paced => (
                fan_out(rig, scale.of(1_000), scale.steady(50))?,
                &[DeliveriesPerCpuSecond, ServerCpuShare, GeneratorCpuShare],
            ),
            Self::Busy => (
                fan_out(rig, scale.of(1_000), scale.steady(1_000))?,
                &[P50Ms, P99Ms, ServerCpuShare, GeneratorCpuShare],
            ),
            Self::Burst => (
                fan_out(rig, burst_readers, burst)?,
                &[DeliveriesPerCpuSecond, ServerCpuShare, GeneratorCpuShare],
            ),
            Self::Idle => return idle(rig, scale.of(10_000)),
            Self::Stalled => return stalled(rig, scale.of(500), scale.steady(2_000)),
            Self::ClusterBurst => return cluster::burst(rig, burst_readers, burst),
            Self::ClusterCrossing => return cluster::crossing(rig, 5, scale.steady(100)),
            // With its warm-up, this stays within the 100,000 events that a channel keeps.
            Self::ClusterContention => return cluster::contention(rig, scale.of(90_000), scale.of(256)),
            Self::ClusterCommands => return cluster::commands(rig, scale.of(1_000), scale.steady(50)),
            Self::ClusterMemory => return cluster::memory(rig, scale.of(50_000)),
            Self::SeaPaced => return sea::public(rig, scale.of(5_000), scale.steady(10)),
            Self::SeaBurst => return sea::burst(rig, scale.of(5_000), scale.pipelined(500)),
            Self::SeaDirect => return sea::direct(rig, scale.of(50), scale.of(5_000), scale.steady(500)),
            Self::SeaHistory => {
                return history::reads(rig, scale.of(100_000), scale.of(1_000_000), scale.of(2_000));
            }
            Self::WorkspaceMentions => return workspace::mentions(rig, scale.of(1_000), scale.steady(100)),
            Self::WorkspaceHistory => {
                return workspace::history(rig, scale.of(10_000), scale.of(100_000), scale.of(1_000));
            }
        };
        figures.retain(|metric, _| kept.contains(metric));
        Ok(figures)
    }
}

impl fmt::Display for Scenario {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.to_possible_value().expect("no scenario is skipped").get_name())
    }
}

/// Shrinks the numbers of connections and events for a smoke run. Rates stay as they are.
#[derive(Clone, Copy)]
pub struct Scale {
    pub divisor: usize,
}

impl Scale {
    fn of(self, count: usize) -> usize {
        count.div_ceil(self.divisor)
    }

    fn steady(self, per_second: u32) -> Schedule {
        let events = self.of(per_second as usize * STEADY_SECONDS);
        Schedule { events, interval: Duration::from_secs(1) / per_second }
    }

    fn pipelined(self, events: usize) -> Schedule {
        Schedule { events: self.of(events), interval: Duration::ZERO }
    }
}

fn fan_out(rig: &Rig, readers: usize, schedule: Schedule) -> Result<Figures> {
    rig.trial(follow(readers, schedule))
}

fn follow(readers: usize, schedule: Schedule) -> impl FnOnce(&mut Trial) -> Result<Figures> {
    move |trial| {
        trial.generator.join(iter::repeat_n(Role::Reader, readers))?;
        trial.measure(schedule)
    }
}

fn idle(rig: &Rig, connections: usize) -> Result<Figures> {
    const ONE_EVENT: Schedule = Schedule { events: 1, interval: Duration::ZERO };

    fn resident_after_adding(readers: usize, trial: &mut Trial) -> Result<f64> {
        trial.generator.join(iter::repeat_n(Role::Reader, readers))?;
        // Proves that they are subscribed, and counts any buffer that a first delivery leaves.
        trial.generator.publish(ONE_EVENT)?;
        trial.generator.linger(SETTLE)?;
        host::resident_bytes(trial.server)
    }

    rig.trial(|trial| {
        // The first few connections pay for paging in code and for setting up the channel.
        let before = resident_after_adding(connections.div_ceil(100), trial)?;
        let after = resident_after_adding(connections, trial)?;
        Ok(Figures::from([(RssBytesPerConnection, (after - before) / connections as f64)]))
    })
}

fn stalled(rig: &Rig, readers: usize, schedule: Schedule) -> Result<Figures> {
    let control = fan_out(rig, readers, schedule)?;
    let (mut figures, growth) = rig.trial(|trial| {
        // Alternating, so that the order in which a server visits its sockets favours neither.
        trial.generator.join(iter::repeat_n([Role::Reader, Role::Stalled], readers).flatten())?;
        // Watched through the warm-up too, since that is when the stalled sockets start to fill.
        memory::watch(trial.server, || trial.measure(schedule))
    })?;
    figures.retain(|metric, _| ![DeliveriesPerCpuSecond, BytesPerDelivery].contains(metric));
    figures.extend([
        (ControlP50Ms, control[&P50Ms]),
        (ControlP99Ms, control[&P99Ms]),
        (RssGrowthBytes, growth.resident_bytes),
        (TcpGrowthBytes, growth.tcp_bytes),
    ]);
    Ok(figures)
}
