//! Many publishers to many channels, each sending as fast as it is acknowledged.

use std::iter;

use anyhow::Result;

use crate::{
    generator::Role,
    metric::{Figures, Metric::*},
    trial::{Rig, Trial, warm_up_events},
};

/// How many events a publisher that pipelines has in flight.
pub const WINDOW: usize = 16;

/// Publishers that wait for each acknowledgement, and then the same ones pipelining.
pub fn durable(rig: &Rig, publishers: usize, channels: usize, events: usize) -> Result<Figures> {
    rig.trial(|trial| {
        join(trial, publishers, channels, 2)?;
        trial.generator.saturate(warm_up_events(events), WINDOW)?;
        let serial = trial.generator.saturate(events.div_ceil(2), 1)?.receipts_per_second();
        let cost = trial.clock(|generator| generator.saturate(events, WINDOW).map(drop))?;
        let pipelined = trial.generator.tally().receipts_per_second();
        let mut figures = cost.shares();
        figures.extend([(SerialAcksPerSecond, serial), (PipelinedAcksPerSecond, pipelined)]);
        Ok(figures)
    })
}

pub fn join(trial: &mut Trial, publishers: usize, channels: usize, followers_each: usize) -> Result<()> {
    trial.generator.spread_over(channels);
    // A trial has its first publisher already.
    trial.generator.join(iter::repeat_n(Role::Publisher, publishers - 1))?;
    trial.generator.join(iter::repeat_n(Role::Reader, channels * followers_each))
}
