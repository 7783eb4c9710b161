//! Whether fan-out uses a second core, shown on a machine that may have none to spare for the load.

use std::iter;

use anyhow::Result;

use crate::{
    generator::Role,
    metric::{Figures, Metric::*},
    results::median,
    trial::{Rig, milliseconds},
};

const EVENTS: usize = 15;

/// How long one event takes to reach every follower's socket, while the generator sleeps.
pub fn second_core(rig: &Rig, followers: usize) -> Result<Figures> {
    let measure = |(cores, metric): (&[usize], _)| {
        rig.start(cores, None, &[])?.attend(|hub| {
            rig.run(rig.server.protocol(), &[hub], |trial| {
                trial.generator.join(iter::repeat_n(Role::Reader, followers))?;
                trial.generator.stamp_arrivals()?;
                let times = (0..EVENTS).map(|_| trial.generator.publish_asleep().map(milliseconds));
                Ok((metric, median(times.collect::<Result<_>>()?)))
            })
        })
    };
    let both = [rig.cores.server, rig.cores.support];
    [(&both[..1], OneCoreMs), (&both[..], TwoCoresMs)].into_iter().map(measure).collect()
}
