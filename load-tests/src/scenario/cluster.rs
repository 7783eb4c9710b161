//! The scenarios on Redis. Each measures its own control, so the hub is compared only with itself.
//!
//! The nodes that are measured get the server's core and no more, as the embedded hub does. Where
//! there are several they share it, so three nodes have the CPU of one, and neither side of a
//! crossing has the quieter core. Redis, and a node that only takes the burst's publisher, stand
//! for other machines. They run on a third core if there is one, and else on the generator's:
//! there they may slow the load, but cannot take the measured node's time or its cache.

use std::iter;

use anyhow::Result;

use super::{fan_out, spread};
use crate::{
    generator::{Role, Schedule},
    host,
    metric::{Figures, Metric, Metric::*},
    trial::{Rig, busiest_generator, microseconds_each, milliseconds, warm_up_events},
};

/// What a burst costs the node that delivers it, and what it costs Redis.
pub fn burst(rig: &Rig, readers: usize, schedule: Schedule) -> Result<Figures> {
    let on_redis = |cores: &[usize], [rate, node_cpu, redis_cpu]: [Metric; 3]| {
        rig.cluster_trial(cores, |trial, redis| {
            trial.generator.join_node(trial.node, iter::repeat_n(Role::Reader, readers))?;
            trial.warm_up(schedule)?;
            let (node, redis) = (trial.server, redis.process.pid());
            let (node_before, redis_before) = (host::cpu_time(node)?, host::cpu_time(redis)?);
            let figures = trial.measure_warm(schedule)?;
            Ok([
                (rate, figures[&DeliveriesPerCpuSecond]),
                (node_cpu, milliseconds(host::cpu_time(node)? - node_before)),
                (redis_cpu, milliseconds(host::cpu_time(redis)? - redis_before)),
            ])
        })
    };

    let embedded = fan_out::measure(rig, readers, schedule)?[&DeliveriesPerCpuSecond];
    let mut figures = Figures::from([(EmbeddedDeliveriesPerCpuSecond, embedded)]);
    let local = [LocalDeliveriesPerCpuSecond, LocalNodeCpuMs, LocalRedisCpuMs];
    figures.extend(on_redis(&[rig.cores.server], local)?);
    let remote = [RemoteDeliveriesPerCpuSecond, RemoteNodeCpuMs, RemoteRedisCpuMs];
    figures.extend(on_redis(&[rig.cores.support, rig.cores.server], remote)?);
    Ok(figures)
}

/// What writes to many channels cost one node, and what they cost Redis.
pub fn spread(rig: &Rig, load: spread::Load) -> Result<Figures> {
    let embedded = spread::writes(rig, load)?;
    rig.cluster_trial(&[rig.cores.server], |trial, redis| {
        load.warm_up(trial)?;
        let before = host::cpu_time(redis.process.pid())?;
        let mut figures = load.measure(trial)?;
        let redis_cpu = host::cpu_time(redis.process.pid())? - before;
        // It is Redis that writes to the disk.
        figures.remove(&DiskBytesPerEvent);
        figures.extend([
            (EmbeddedAcksPerSecond, embedded[&AcksPerSecond]),
            (EmbeddedEventsPerCpuSecond, embedded[&EventsPerCpuSecond]),
            (RedisEventCpuUs, microseconds_each(redis_cpu, load.events)),
            (GeneratorCpuShare, busiest_generator(&[&embedded, &figures])),
        ]);
        Ok(figures)
    })
}

/// Times the same events on the publisher's node and on another, so that a slow fsync hits both.
pub fn crossing(rig: &Rig, readers_each: usize, schedule: Schedule) -> Result<Figures> {
    rig.cluster_trial(&[rig.cores.server; 2], |trial, _| {
        for node in 0..2 {
            trial.generator.join_node(node, iter::repeat_n(Role::Reader, readers_each))?;
        }
        trial.warm_up(schedule)?;
        let nodes = &trial.generator.publish(schedule)?.nodes;
        Ok(Figures::from([
            (WithinP50Ms, nodes[0].latency_ms(0.5)),
            (WithinP99Ms, nodes[0].latency_ms(0.99)),
            (AcrossP50Ms, nodes[1].latency_ms(0.5)),
            (AcrossP99Ms, nodes[1].latency_ms(0.99)),
        ]))
    })
}

/// Three publishers and three readers of one channel: all on one node, then a pair on each of three.
pub fn contention(rig: &Rig, events: usize, window: usize) -> Result<Figures> {
    let commit_through = |nodes: usize| {
        rig.cluster_trial(&vec![rig.cores.server; nodes], |trial, _| {
            // The first node has its publisher already.
            trial.generator.join([Role::Reader])?;
            for pair in 1..3 {
                trial.generator.join_node(pair % nodes, [Role::Publisher, Role::Reader])?;
            }
            trial.generator.saturate(warm_up_events(events), window)?;
            let tally = trial.generator.saturate(events, window)?;
            let rate = tally.receipts_per_second();
            let shares: Vec<_> =
                tally.nodes.iter().map(|node| node.receipts as f64 / events as f64).collect();
            trial.generator.catch_up(trial.node, 1)?;
            Ok((rate, shares))
        })
    };

    let ((alone, _), (together, shares)) = (commit_through(1)?, commit_through(3)?);
    let mut figures =
        Figures::from([(OneNodeCommitsPerSecond, alone), (ThreeNodeCommitsPerSecond, together)]);
    figures.extend(iter::zip([FirstNodeShare, SecondNodeShare, ThirdNodeShare], shares));
    Ok(figures)
}

/// Counts all that Redis runs while events flow to followers on another node than the publisher's.
pub fn commands(rig: &Rig, followers: usize, schedule: Schedule) -> Result<Figures> {
    let per_event = |followers| {
        rig.cluster_trial(&[rig.cores.support, rig.cores.server], |trial, redis| {
            trial.generator.join_node(trial.node, iter::repeat_n(Role::Reader, followers))?;
            trial.warm_up(schedule)?;
            let before = redis.commands()?;
            trial.generator.publish(schedule)?;
            Ok((redis.commands()? - before) / schedule.events as f64)
        })
    };
    Ok(Figures::from([
        (OneFollowerCommandsPerEvent, per_event(1)?),
        (ManyFollowersCommandsPerEvent, per_event(followers)?),
    ]))
}

/// What one more event in a channel adds to Redis's data, with the receipt that its idempotency key leaves.
pub fn memory(rig: &Rig, events: usize) -> Result<Figures> {
    const WINDOW: usize = 64;

    rig.cluster_trial(&[rig.cores.server], |trial, redis| {
        // The first events pay for the channel's keys and for the scripts.
        trial.generator.saturate(warm_up_events(events), WINDOW)?;
        let before = redis.dataset_bytes()?;
        trial.generator.saturate(events, WINDOW)?;
        let growth = redis.dataset_bytes()? - before;
        // Proves that none was trimmed, which would make each seem smaller.
        trial.generator.catch_up(trial.node, 1)?;
        Ok(Figures::from([(RedisBytesPerEvent, growth / events as f64)]))
    })
}
