//! A full bar, in which the agents speak in turn: how soon a line arrives, and what each habit costs.

use std::{iter, time::Duration};

use anyhow::Result;

use super::fan_out;
use crate::{
    generator::{Role, Schedule},
    metric::{Figures, Metric::*},
    server::bar::{Bar, SEATS},
    trial::{Cost, Rig, Trial},
};

/// Each of 5,000 agents then acts every 5 s.
const INTERVAL: Duration = Duration::from_millis(1);
/// A connection that waits for its agent's first turn must not be closed for sending no request.
const FLAGS: [&str; 2] = ["--header-timeout", "60s"];

/// Agents on sockets and observers of the whole room, against a channel with as many deliveries a second.
pub fn watched(rig: &Rig, tables: usize, observers: usize, turns: usize) -> Result<Figures> {
    let schedule = Schedule { events: turns * tables * SEATS, interval: INTERVAL };
    let channel = fan_out::measure(rig, observers + SEATS, schedule)?;
    let figures = visit(rig, tables, &[Role::Member], observers, turns, |trial, cost| trial.figures(cost))?;
    let mut figures = fan_out::only(&[P50Ms, P99Ms, BytesPerDelivery], figures);
    figures.extend([
        (ChannelP50Ms, channel[&P50Ms]),
        (ChannelP99Ms, channel[&P99Ms]),
        (ChannelBytesPerDelivery, channel[&BytesPerDelivery]),
    ]);
    Ok(figures)
}

/// Without observers, whose deliveries would fill the core whatever the agents did.
pub fn habits(rig: &Rig, tables: usize) -> Result<Figures> {
    let per_action = |_: &Trial, cost: &Cost| cost.server.as_secs_f64() * 1e6 / (tables * SEATS) as f64;
    let habits: [(&[Role], _); 3] = [
        (&[Role::Member], SocketActionCpuUs),
        (&[Role::Publisher, Role::Poller], LongPollActionCpuUs),
        (&[Role::Glancer], StatePollActionCpuUs),
    ];
    habits
        .into_iter()
        .map(|(roles, metric)| Ok((metric, visit(rig, tables, roles, 0, 1, per_action)?)))
        .collect()
}

/// Gives each agent a client in each of `roles`, and measures `turns` after one that warms up.
fn visit<T>(
    rig: &Rig,
    tables: usize,
    roles: &[Role],
    observers: usize,
    turns: usize,
    keep: impl FnOnce(&Trial, &Cost) -> T,
) -> Result<T> {
    let agents = tables * SEATS;
    let schedule = |turns| Schedule { events: turns * agents, interval: INTERVAL };
    rig.start(&[rig.cores.server], None, &FLAGS)?.attend(|hub| {
        let bar = Bar::fill(hub.address, tables, roles[0])?;
        let mut trial = rig.attach(&bar, &[hub])?;
        trial.generator.spread_over(tables);
        trial.generator.join(roles.iter().flat_map(|&role| iter::repeat_n(role, agents)))?;
        trial.generator.join(iter::repeat_n(Role::Observer, observers))?;
        trial.generator.publish(schedule(1))?;
        let cost = trial.clock(|generator| generator.publish(schedule(turns)).map(drop))?;
        let kept = keep(&trial, &cost);
        trial.finish()?;
        Ok(kept)
    })
}
