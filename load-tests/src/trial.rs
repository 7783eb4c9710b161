//! One measurement: a fresh server, a generator connected to it, and the clocks around both.

use std::{
    net::SocketAddr,
    slice,
    time::{Duration, Instant},
};

use anyhow::Result;
use nix::unistd::Pid;

use crate::{
    generator::{Generator, Schedule},
    host::{self, Cores},
    metric::{Figures, Metric},
    server::{Probe, Process, Protocol, Redis, Server},
};

/// The warm-up is the measured load with this many times fewer events.
const WARM_UP_DIVISOR: usize = 10;
/// How long to listen, once all is delivered, for a delivery too many.
pub const STRAGGLER_WAIT: Duration = Duration::from_millis(100);

/// A server, and the cores to run it on.
pub struct Rig {
    pub server: Box<dyn Server>,
    pub cores: Cores,
}

impl Rig {
    /// Runs `script` against a process of its own, so that no measurement inherits another's heap.
    pub fn trial<T>(&self, script: impl FnOnce(&mut Trial) -> Result<T>) -> Result<T> {
        self.with_process(|process| run(&*self.server, slice::from_ref(process), script))
    }

    /// A trial in another protocol than the server's own, which `prepare` sets the fresh server up for.
    pub fn trial_in<P: Protocol, T>(
        &self,
        prepare: impl FnOnce(SocketAddr) -> Result<P>,
        script: impl FnOnce(&mut Trial) -> Result<T>,
    ) -> Result<T> {
        self.with_process(|process| run(&prepare(process.address)?, slice::from_ref(process), script))
    }

    /// Does `work` with a fresh server, and no generator.
    pub fn with_process<T>(&self, work: impl FnOnce(&Process) -> Result<T>) -> Result<T> {
        let command = |address, data: &_| self.server.command(address, data);
        let process = Process::start(command, &Probe::HTTP, self.cores.server)?;
        work(&process).inspect_err(|_| process.show_log())
    }

    /// Runs `script` against a Redis of its own and a fresh node on each of `cores`. The server
    /// must be Tidewire.
    pub fn cluster_trial<T>(
        &self,
        cores: &[usize],
        script: impl FnOnce(&mut Trial, &Redis) -> Result<T>,
    ) -> Result<T> {
        let redis = Redis::start(self.cores.support)?;
        let command = |address, data: &_| {
            let mut command = self.server.command(address, data);
            command.args(["--redis", &redis.url()]);
            command
        };
        let nodes = cores.iter().map(|&core| Process::start(command, &Probe::HTTP, core));
        let nodes: Vec<_> = nodes.collect::<Result<_>>()?;
        run(&*self.server, &nodes, |trial| script(trial, &redis))
            .inspect_err(|_| nodes.iter().chain([&redis.process]).for_each(Process::show_log))
    }
}

fn run<T>(
    protocol: &dyn Protocol,
    nodes: &[Process],
    script: impl FnOnce(&mut Trial) -> Result<T>,
) -> Result<T> {
    let generator = Generator::connect(protocol, nodes.iter().map(|node| node.address).collect())?;
    let node = nodes.len() - 1;
    let mut trial = Trial { generator, node, server: nodes[node].pid() };
    let found = script(&mut trial)?;
    trial.generator.linger(STRAGGLER_WAIT)?;
    Ok(found)
}

pub struct Trial<'a> {
    pub generator: Generator<'a>,
    /// The node that is measured, which is the last, and its process.
    pub node: usize,
    pub server: Pid,
}

impl Trial<'_> {
    /// Warms up, then measures `schedule` from its first event to its last delivery.
    pub fn measure(&mut self, schedule: Schedule) -> Result<Figures> {
        self.warm_up(schedule)?;
        self.measure_warm(schedule)
    }

    pub fn warm_up(&mut self, schedule: Schedule) -> Result<()> {
        self.generator.publish(Schedule { events: warm_up_events(schedule.events), ..schedule })?;
        Ok(())
    }

    pub fn measure_warm(&mut self, schedule: Schedule) -> Result<Figures> {
        let started = Instant::now();
        let server_before = host::cpu_time(self.server)?;
        let generator_before = host::cpu_time(Pid::this())?;
        let tally = self.generator.publish(schedule)?;
        let server_cpu = host::cpu_time(self.server)? - server_before;
        let generator_cpu = host::cpu_time(Pid::this())? - generator_before;
        let elapsed = started.elapsed();

        let latency_ms = |quantile| tally.nodes[self.node].latency_ms(quantile);
        Ok(Figures::from([
            (Metric::DeliveriesPerCpuSecond, tally.deliveries() as f64 / server_cpu.as_secs_f64()),
            (Metric::BytesPerDelivery, tally.delivered_bytes as f64 / tally.deliveries() as f64),
            (Metric::P50Ms, latency_ms(0.5)),
            (Metric::P99Ms, latency_ms(0.99)),
            (Metric::ServerCpuShare, server_cpu.div_duration_f64(elapsed)),
            (Metric::GeneratorCpuShare, generator_cpu.div_duration_f64(elapsed)),
        ]))
    }
}

pub fn warm_up_events(measured: usize) -> usize {
    measured.div_ceil(WARM_UP_DIVISOR)
}
