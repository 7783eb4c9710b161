//! Streamed answers: many at once, a very long one, and one that is joined late.

use std::time::Duration;

use anyhow::Result;

use super::DEFERRED_WORK_WAIT;
use crate::{
    generator::{Answers, Schedule},
    metric::{Figures, Metric::*},
    node::{Node, Store},
    trial::{Rig, STRAGGLER_WAIT, microseconds_each, warm_up_events},
};

/// Of one answer, which so has 25 appends a second.
const BETWEEN_TOKENS: Duration = Duration::from_millis(40);
const LONG_TEXT_BYTES: usize = 500_000;
/// How many texts grow side by side. They share syncs, whose cost would otherwise hide that of an append.
const TEXTS: usize = 8;
/// How often the hub with long texts and the one with empty texts take turns.
const TURNS: usize = 20;
/// Never scaled down, since the frame's envelope would then outweigh the text.
const TOKENS_BEFORE_JOINING: usize = 2_000;

/// Streams `appends_each` into each of the `channels` at once, as answers of `answer_tokens`.
pub fn many(
    rig: &Rig,
    store: Store,
    channels: usize,
    appends_each: usize,
    answer_tokens: usize,
) -> Result<Figures> {
    let schedule = |each| Schedule { events: each * channels, interval: BETWEEN_TOKENS / channels as u32 };
    Node::attend(rig, store, &[], |node| {
        let mut answers = Answers::connect(node.hub.address, channels)?;
        answers.stream(schedule(warm_up_events(appends_each)), answer_tokens)?;
        let (delays, usage) = node.measure(|| answers.stream(schedule(appends_each), answer_tokens))?;
        answers.end()?;
        answers.linger(STRAGGLER_WAIT)?;

        let (mut figures, elapsed) = (usage.cost.shares(), usage.cost.elapsed);
        figures.extend([
            (P50Ms, delays.delivered.latency_ms(0.5)),
            (P99Ms, delays.delivered.latency_ms(0.99)),
            (GeneratorDelayP99Ms, delays.sent.latency_ms(0.99)),
            (AppendsPerSecond, delays.delivered.deliveries() as f64 / elapsed.as_secs_f64()),
        ]);
        figures.extend(usage.redis.map(|redis| (RedisCpuShare, redis.cpu.div_duration_f64(elapsed))));
        Ok(figures)
    })
}

/// Makes `appends_each` to long texts on one hub, and to texts that are emptied at every turn on another.
///
/// Two hubs, so that work which is put off is charged to the texts that caused it. They take turns, so that a machine
/// whose speed drifts slows them alike.
pub fn long_text(rig: &Rig, store: Store, appends_each: usize) -> Result<Figures> {
    Node::attend(rig, store, &[], |long| {
        Node::attend(rig, store, &[], |empty| compare(long, empty, appends_each.div_ceil(TURNS)))
    })
}

fn compare(long_node: &Node, empty_node: &Node, tokens_per_turn: usize) -> Result<Figures> {
    let mut long = Answers::connect(long_node.hub.address, TEXTS)?;
    let mut empty = Answers::connect(empty_node.hub.address, TEXTS)?;
    long.append_text(LONG_TEXT_BYTES)?;
    let mut take_turns = |turns| {
        for _ in 0..turns {
            long.append_tokens(tokens_per_turn)?;
            empty.append_tokens(tokens_per_turn)?;
            empty.remove()?;
        }
        long.linger(DEFERRED_WORK_WAIT)
    };
    take_turns(1)?;
    let (((), of_empty), of_long) = long_node.measure(|| empty_node.measure(|| take_turns(TURNS)))?;
    long.end()?;

    let (appends, mut figures) = (TURNS * tokens_per_turn * TEXTS, Figures::new());
    for (usage, [cpu, redis_cpu, disk]) in [
        (of_empty, [EmptyTextAppendCpuUs, EmptyTextRedisCpuUs, EmptyTextDiskBytes]),
        (of_long, [LongTextAppendCpuUs, LongTextRedisCpuUs, LongTextDiskBytes]),
    ] {
        figures.insert(cpu, microseconds_each(usage.cost.server, appends));
        figures.insert(disk, usage.written_bytes / appends as f64);
        figures.extend(usage.redis.map(|redis| (redis_cpu, microseconds_each(redis.cpu, appends))));
    }
    Ok(figures)
}

/// What a follower is sent who joins an answer late, while it is still streaming.
pub fn late_joiner(rig: &Rig, store: Store) -> Result<Figures> {
    Node::attend(rig, store, &[], |node| {
        let mut answers = Answers::connect(node.hub.address, 1)?;
        answers.append_tokens(TOKENS_BEFORE_JOINING)?;
        answers.rejoin()?;
        let follower = answers.follower(0);
        let figures = Figures::from([
            (TextBytes, follower.text.len() as f64),
            (SnapshotBytes, follower.snapshot_bytes as f64),
            (ReplayBytes, follower.event_bytes as f64),
        ]);
        answers.end()?;
        Ok(figures)
    })
}
