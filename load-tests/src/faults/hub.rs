//! The processes of one hub, which are all children of this one.

use std::{fmt, fs, net::SocketAddr, path::Path, process::Command};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;

use super::{greed, sentinel::Replicated};
use crate::server::{Process, Redis, Server};

const NODES_ON_REDIS: usize = 3;
/// The audit reads the whole history, so none may be trimmed.
const KEEP_ALL: [&str; 4] = ["--channel-retain-events", "100000000", "--channel-retain-bytes", "100GiB"];
/// Callers keep their shares, which `--no-rate-limits` would lift. Only the rates are out of the way.
const FAST_RATES: [&str; 4] = ["--requests-per-second", "100000", "--lines-per-minute", "1000000"];
/// No secret: it guards a hub that listens on loopback.
const JWT_SECRET: [&str; 2] = ["--jwt-secret", "load-test-jwt-secret-for-loopback-only"];
const ANY_CORE: &[usize] = &[];

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Store {
    Embedded,
    Redis,
    /// Redis with two replicas, and planned failovers
    Sentinel,
}

impl fmt::Display for Store {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Embedded => "the embedded store",
            Self::Redis => "Redis",
            Self::Sentinel => "Sentinel",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Part {
    Node(usize),
    Redis,
}

pub struct Hub {
    pub store: Store,
    nodes: Vec<Process>,
    redis: Option<Redis>,
    pub replicated: Option<Replicated>,
}

impl Hub {
    pub fn start(store: Store, server: &dyn Server) -> Result<Self> {
        let redis = (store == Store::Redis).then(|| Redis::start_on(ANY_CORE)).transpose()?;
        let replicated = (store == Store::Sentinel).then(Replicated::start).transpose()?;
        let url = redis.as_ref().map(Redis::url).or(replicated.as_ref().map(Replicated::url));
        let command = |address, data: &Path| {
            let benchmarked = server.command(address, data)?;
            let mut command = Command::new(benchmarked.get_program());
            command.args(benchmarked.get_args().filter(|&flag| flag != "--no-rate-limits"));
            command.args(KEEP_ALL).args(FAST_RATES).args(JWT_SECRET).args(greed::LIMITS);
            command.args(url.iter().flat_map(|url| ["--redis", url]));
            Ok(command)
        };
        let count = if url.is_some() { NODES_ON_REDIS } else { 1 };
        let nodes = (0..count).map(|_| Process::start(command, &server.probe(), ANY_CORE));
        Ok(Self { store, nodes: nodes.collect::<Result<_>>()?, redis, replicated })
    }

    /// They stay the same across restarts.
    pub fn addresses(&self) -> Vec<SocketAddr> {
        self.nodes.iter().map(|node| node.address).collect()
    }

    pub fn process(&mut self, part: Part) -> &mut Process {
        match part {
            Part::Node(number) => &mut self.nodes[number],
            Part::Redis => &mut self.redis.as_mut().expect("only a hub on Redis is asked for it").process,
        }
    }

    /// The part whose files hold the log.
    pub fn keeper(&self) -> Part {
        if self.redis.is_some() { Part::Redis } else { Part::Node(0) }
    }

    /// Copies the files of the [keeper](Self::keeper), which must be down, into `directory`.
    pub fn save(&mut self, directory: &Path) -> Result<()> {
        copy(&self.process(self.keeper()).data(), directory)
    }

    /// Replaces them with what [`Self::save`] copied.
    pub fn restore(&mut self, directory: &Path) -> Result<()> {
        let data = self.process(self.keeper()).data();
        fs::remove_dir_all(&data)?;
        copy(directory, &data)
    }

    /// A task that panics does not end its process, so only the log tells.
    pub fn panics(&self) -> Vec<String> {
        let logs: String = self.nodes.iter().map(Process::log).collect();
        logs.lines().filter(|line| line.contains("panicked at")).map(String::from).collect()
    }

    pub fn show_logs(&self) {
        let servers = self.redis.iter().chain(self.replicated.iter().flat_map(|all| &all.servers));
        for process in self.nodes.iter().chain(servers.map(|redis| &redis.process)) {
            eprintln!("On {}, at {}:", self.store, process.address);
            process.show_log();
        }
    }
}

fn copy(from: &Path, to: &Path) -> Result<()> {
    let status = Command::new("cp").arg("-aT").args([from, to]).status().context("running cp")?;
    ensure!(status.success(), "could not copy {}", from.display());
    Ok(())
}
