//! One hub on either store, and an account of what it uses.

use std::time::Duration;

use anyhow::Result;

use crate::{
    host,
    server::{Process, Redis, channel::tokens},
    trial::{Cost, Rig},
};

#[derive(Clone, Copy)]
pub enum Store {
    Embedded,
    Redis,
}

pub struct Node {
    pub hub: Process,
    redis: Option<Redis>,
}

/// What a node used during some work.
pub struct Usage {
    pub cost: Cost,
    /// To disk, by the hub and its Redis together.
    pub written_bytes: f64,
    pub redis: Option<RedisUsage>,
}

pub struct RedisUsage {
    pub cpu: Duration,
    pub commands: f64,
}

impl Node {
    /// Does `work` with a fresh hub that accepts channel tokens and has further `flags`. Shows the logs if that fails.
    pub fn attend<T>(
        rig: &Rig,
        store: Store,
        flags: &[&str],
        work: impl FnOnce(&Self) -> Result<T>,
    ) -> Result<T> {
        let redis = match store {
            Store::Embedded => None,
            Store::Redis => Some(Redis::start(rig.cores.support)?),
        };
        let url = redis.as_ref().map(Redis::url);
        let mut flags = [flags, &tokens::FLAGS].concat();
        flags.extend(url.iter().flat_map(|url| ["--redis", url]));
        let node = Self { hub: rig.start(&[rig.cores.server], None, &flags)?, redis };
        work(&node).inspect_err(|_| node.processes().for_each(Process::show_log))
    }

    pub fn measure<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<(T, Usage)> {
        let (written, redis) = (self.written_bytes()?, self.redis_usage()?);
        let (found, cost) = Cost::of(self.hub.pid(), work)?;
        let redis = redis.zip(self.redis_usage()?).map(|(before, after)| RedisUsage {
            cpu: after.cpu - before.cpu,
            commands: after.commands - before.commands,
        });
        Ok((found, Usage { cost, written_bytes: self.written_bytes()? - written, redis }))
    }

    fn processes(&self) -> impl Iterator<Item = &Process> {
        [&self.hub].into_iter().chain(self.redis.as_ref().map(|redis| &redis.process))
    }

    fn written_bytes(&self) -> Result<f64> {
        self.processes().map(|process| host::written_bytes(process.pid())).sum()
    }

    /// Since its start.
    fn redis_usage(&self) -> Result<Option<RedisUsage>> {
        let Some(redis) = &self.redis else { return Ok(None) };
        Ok(Some(RedisUsage { cpu: host::cpu_time(redis.process.pid())?, commands: redis.commands()? }))
    }
}
