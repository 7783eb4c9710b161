//! The Redis under a cluster: as durable as the embedded store, and asked for its own accounts.

use std::{
    io::{Read, Write},
    net::{SocketAddr, TcpStream},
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
    pub const PACKAGE: Package = Package { name: "redis-server", file: PROGRAM };

    pub fn start(core: usize) -> Result<Self> {
        Self::start_on(&[core])
    }

    pub fn start_on(cores: &[usize]) -> Result<Self> {
        let command = |address: SocketAddr, data: &_| {
            let mut command = Command::new(PROGRAM);
            command
                .args(["--bind", &address.ip().to_string(), "--port", &address.port().to_string()])
                .args(["--appendonly", "yes", "--appendfsync", "always", "--save", ""])
                .args(["--maxmemory-policy", "noeviction", "--dir"])
                .arg(data);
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

    fn info(&self, field: &str) -> Result<f64> {
        let mut stream = TcpStream::connect_timeout(&self.process.address, INFO_TIMEOUT)?;
        stream.set_read_timeout(Some(INFO_TIMEOUT))?;
        stream.write_all(b"INFO\r\nQUIT\r\n")?;
        let mut info = String::new();
        stream.read_to_string(&mut info).context("reading Redis's INFO")?;
        info.lines()
            .find_map(|line| line.strip_prefix(field)?.strip_prefix(':')?.parse().ok())
            .with_context(|| format!("Redis's INFO has no figure for `{field}`"))
    }
}
