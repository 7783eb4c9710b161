//! How long a steady writer is kept waiting while many other channels are deleted.

use std::{
    thread,
    time::{Duration, Instant},
};

use anyhow::Result;

use super::SETTLE;
use crate::{
    generator::{Role, Schedule},
    metric::{Figures, Metric::*},
    node::{Node, Store},
    server::channel::doomed,
    trial::{Rig, Trial, milliseconds},
};

const EVENTS_EACH: usize = 10;
/// Nobody knows how long the deletion will take, so the other writer repeats this short run.
const RUN: Schedule = Schedule { events: 20, interval: Duration::from_millis(5) };

/// Deletes `channels` by their prefix. The other writer is also `watched` before that, and for as long after it.
pub fn by_prefix(rig: &Rig, store: Store, channels: usize, watched: Duration) -> Result<Figures> {
    Node::attend(rig, store, &[], |node| {
        let address = node.hub.address;
        doomed::fill(address, channels, EVENTS_EACH)?;
        rig.run(rig.server.protocol(), &[&node.hub], |trial| {
            trial.generator.join([Role::Reader])?;
            slowest_write_for(trial, SETTLE)?;
            let before = slowest_write_for(trial, watched)?;
            let (during, took) = thread::scope(|scope| -> Result<_> {
                let deletion = scope.spawn(|| {
                    let started = Instant::now();
                    doomed::delete(address, channels).map(|()| started.elapsed())
                });
                let slowest = slowest_write_until(trial, || deletion.is_finished())?;
                Ok((slowest, deletion.join().expect("the deletion does not panic")?))
            })?;
            let after = slowest_write_for(trial, watched)?;
            doomed::require_none_listed(address)?;

            Ok(Figures::from([
                (DeletionMs, milliseconds(took)),
                (SlowestWriteMs, during.max(after)),
                (SlowestWriteBeforeMs, before),
                (SlowestWriteDuringMs, during),
                (SlowestWriteAfterMs, after),
            ]))
        })
    })
}

fn slowest_write_for(trial: &mut Trial, duration: Duration) -> Result<f64> {
    let started = Instant::now();
    slowest_write_until(trial, || started.elapsed() >= duration)
}

/// In milliseconds, from when a write was due until its follower had it.
fn slowest_write_until(trial: &mut Trial, is_over: impl Fn() -> bool) -> Result<f64> {
    let mut slowest: f64 = 0.0;
    loop {
        slowest = slowest.max(trial.generator.publish(RUN)?.nodes[trial.node].latency_ms(1.0));
        if is_over() {
            return Ok(slowest);
        }
    }
}
