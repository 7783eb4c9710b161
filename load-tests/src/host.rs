//! What the benchmark asks of Linux: cores, descriptors, and accounts of CPU, memory and disk.

use std::{fs, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use nix::{
    sched::{CpuSet, sched_getaffinity, sched_setaffinity},
    sys::{
        prctl::set_thp_disable,
        resource::{Resource, getrlimit, setrlimit},
    },
    time::clock_getcpuclockid,
    unistd::{Pid, SysconfVar, sysconf},
};

/// Where the processes that the benchmark starts are to run.
#[derive(Clone, Copy)]
pub struct Cores {
    /// For what is measured.
    pub server: usize,
    /// For what it needs beside it. On a machine with two cores, this is the generator's.
    pub support: usize,
}

/// Pins this process to one core, and returns those for the servers.
pub fn divide_cores() -> Result<Cores> {
    let allowed = sched_getaffinity(Pid::this())?;
    let mut cores = (0..CpuSet::count()).filter(|&core| allowed.is_set(core) == Ok(true));
    // The first and the last are the least likely to be two threads of one physical core.
    let (Some(server_core), Some(own_core)) = (cores.next(), cores.next_back()) else {
        bail!("the benchmark needs two cores: one for the server and one for the load");
    };
    let mut own = CpuSet::new();
    own.set(own_core)?;
    sched_setaffinity(Pid::this(), &own)?;
    Ok(Cores { server: server_core, support: cores.next().unwrap_or(own_core) })
}

/// Lets this process, and the servers it starts, hold this many loopback connections.
pub fn allow_connections(connections: usize) -> Result<()> {
    const PORT_RANGE: &str = "/proc/sys/net/ipv4/ip_local_port_range";
    const OTHER_FILES: usize = 256;

    let needed = connections + OTHER_FILES;
    let (_, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
    ensure!(
        hard >= needed as u64,
        "this run needs {needed} open files, and `ulimit -Hn` allows {hard}; raise it, or use --scale-down"
    );
    let range = fs::read_to_string(PORT_RANGE).with_context(|| format!("reading {PORT_RANGE}"))?;
    let ends: Vec<usize> = range.split_whitespace().map(str::parse).collect::<Result<_, _>>()?;
    let ports = ends[1] - ends[0] + 1;
    ensure!(
        ports >= needed,
        "this run needs {needed} ephemeral ports, and {PORT_RANGE} allows {ports}; widen it, or use --scale-down"
    );
    Ok(setrlimit(Resource::RLIMIT_NOFILE, hard, hard)?)
}

/// The servers that `work` starts get no huge pages, with which RSS rises 2 MB at a time.
pub fn with_small_pages<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    set_thp_disable(true)?;
    let outcome = work();
    set_thp_disable(false)?;
    outcome
}

/// User and system time of all the threads of a process, without the rounding to ticks of `/proc`.
pub fn cpu_time(process: Pid) -> Result<Duration> {
    Ok(clock_getcpuclockid(process)?.now()?.into())
}

pub fn resident_bytes(process: Pid) -> Result<f64> {
    Ok(number_after("VmRSS:", "VmRSS:", &format!("/proc/{process}/status"))? * 1024.0)
}

/// What a process has sent to the disk, or left in the page cache to be sent there.
pub fn written_bytes(process: Pid) -> Result<f64> {
    number_after("write_bytes:", "write_bytes:", &format!("/proc/{process}/io"))
}

/// The buffers of every TCP socket on the machine, which no process's RSS includes.
pub fn tcp_bytes() -> Result<f64> {
    let page_bytes = sysconf(SysconfVar::PAGE_SIZE)?.context("unknown page size")?;
    Ok(number_after("mem", "TCP:", "/proc/net/sockstat")? * page_bytes as f64)
}

/// The number that follows `word` on the line of a file that starts with `heading`.
fn number_after(word: &str, heading: &str, path: &str) -> Result<f64> {
    fs::read_to_string(path)
        .with_context(|| format!("reading {path}"))?
        .lines()
        .find(|line| line.starts_with(heading))
        .and_then(|line| line.split_whitespace().skip_while(|&found| found != word).nth(1))
        .and_then(|number| number.parse().ok())
        .with_context(|| format!("{path} has no figure for `{word}`"))
}
