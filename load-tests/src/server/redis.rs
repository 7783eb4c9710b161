//! The Redis under a cluster: as durable as the embedded store, and asked for its own accounts.

use std::{
    fs,
    io::{Read, Write},
    net::{Shutdown, SocketAddr, TcpStream},
    path::Path,
    process::Command,
    time::Duration,
};

use anyhow::{Context, Result};

use super::{Package, Probe, Process};

const PROGRAM: &str = "/usr/bin/redis-server";
const PING: Probe = Probe { request: "PING\r\n", answer: "+PONG" };
const INFO_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Redis {
    pub process: Process,
}

impl Redis {
    pub const PACKAGE: Package = Package::Debian { name: "redis-server", file: PROGRAM };

    pub fn start(core: usize) -> Result<Self> {
        Self::start_on(&[core])
    }

    pub fn start_on(cores: &[usize]) -> Result<Self> {
        Self::start_with(cores, &[])
    }

    /// A replica of this one, which has begun to copy it.
    pub fn new_replica(&self) -> Result<Self> {
        let primary = self.process.address;
        Self::start_with(&[], &["--replicaof", &primary.ip().to_string(), &primary.port().to_string()])
    }

    /// A sentinel that watches this one under the name `service`, and fails over only when it is told to.
    pub fn new_sentinel(&self, service: &str) -> Result<Self> {
        let command = |address: SocketAddr, data: &Path| {
            let (primary, file) = (self.process.address, data.join("sentinel.conf"));
            let settings = format!(
                "bind {}\nport {}\nsentinel monitor {service} {} {} 1\nsentinel failover-timeout {service} 10000\n",
                address.ip(),
                address.port(),
                primary.ip(),
                primary.port()
            );
            fs::write(&file, settings)?;
            let mut command = Command::new(PROGRAM);
            command.arg(file).arg("--sentinel").arg("--dir").arg(data);
            Ok(command)
        };
        Ok(Self { process: Process::start(command, &PING, &[]).context("starting a sentinel")? })
    }

    fn start_with(cores: &[usize], flags: &[&str]) -> Result<Self> {
        let command = |address: SocketAddr, data: &_| {
            let mut command = Command::new(PROGRAM);
            command
                .args(["--bind", &address.ip().to_string(), "--port", &address.port().to_string()])
                .args(["--appendonly", "yes", "--appendfsync", "always", "--save", ""])
                .args(["--maxmemory-policy", "noeviction", "--repl-diskless-sync-delay", "0", "--dir"])
                .arg(data)
                .args(flags);
            Ok(command)
        };
        Ok(Self { process: Process::start(command, &PING, cores).context("starting Redis")? })
    }

    pub fn url(&self) -> String {
        format!("redis://{}", self.process.address)
    }

    /// How many commands it has run, counting those inside scripts.
    pub fn commands(&self) -> Result<f64> {
        self.info("total_commands_processed")
    }

    /// The memory that holds data, without the buffers of clients and of the append-only file.
    pub fn dataset_bytes(&self) -> Result<f64> {
        self.info("used_memory_dataset")
    }

    /// The answer to a command, as it comes on the wire.
    pub fn ask(&self, command: &str) -> Result<String> {
        let mut stream = TcpStream::connect_timeout(&self.process.address, INFO_TIMEOUT)?;
        stream.set_read_timeout(Some(INFO_TIMEOUT))?;
        stream.write_all(format!("{command}\r\n").as_bytes())?;
        stream.shutdown(Shutdown::Write)?;
        let mut answer = String::new();
        stream.read_to_string(&mut answer).with_context(|| format!("asking Redis `{command}`"))?;
        Ok(answer)
    }

    fn info(&self, field: &str) -> Result<f64> {
        self.ask("INFO")?
            .lines()
            .find_map(|line| line.strip_prefix(field)?.strip_prefix(':')?.parse().ok())
            .with_context(|| format!("Redis's INFO has no figure for `{field}`"))
    }
}
