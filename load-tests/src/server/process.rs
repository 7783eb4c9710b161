//! A running server: pinned to its cores, watched from outside, and gone when dropped.

use std::{
    env,
    fs::{self, File},
    io::{self, Read, Write},
    net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream},
    path::Path,
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};
use nix::unistd::Pid;
use tempfile::TempDir;

const START_TIMEOUT: Duration = Duration::from_secs(20);
const PROBE_INTERVAL: Duration = Duration::from_millis(20);
const PROBE_TIMEOUT: Duration = Duration::from_secs(1);
const LOG_FILE: &str = "server.log";
const LOG_LINES_SHOWN: usize = 20;

/// A request, and how its answer begins once the server is ready.
pub struct Probe {
    pub request: &'static str,
    pub answer: &'static str,
}

impl Probe {
    pub const HTTP: Self =
        Self { request: "GET /ready HTTP/1.1\r\nHost: localhost\r\n\r\n", answer: "HTTP/1.1 200" };
    pub const WEBSOCKET: Self = Self {
        request: "GET / HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\
                  Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n\r\n",
        answer: "HTTP/1.1 101",
    };
}

pub struct Process {
    pub address: SocketAddr,
    child: Child,
    scratch: TempDir,
}

impl Process {
    /// Runs `command` on `cores`, with a free address and an empty directory, and waits until it is ready.
    pub fn start(
        command: impl FnOnce(SocketAddr, &Path) -> Result<Command>,
        probe: &Probe,
        cores: &[usize],
    ) -> Result<Self> {
        // Inside cargo's target directory, since /tmp may be in memory, where fsync is free.
        let scratch = TempDir::with_prefix_in("load-", env::current_exe()?.with_file_name(""))?;
        let log = File::create(scratch.path().join(LOG_FILE))?;
        let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?;
        let data = scratch.path().join("data");
        fs::create_dir(&data)?;
        let command = command(address, &data)?;
        let cores: Vec<_> = cores.iter().map(usize::to_string).collect();
        // The caller's own settings would change what is measured, or aim the load at their Redis.
        let environment = env::vars_os().filter(|(name, _)| !name.to_string_lossy().starts_with("TIDEWIRE_"));

        // Both wrappers exec, so the child is the server itself. The first ends it
        // even if this process is killed; the second pins it before it has threads.
        let child = Command::new("setpriv")
            .args(["--pdeathsig", "KILL", "taskset", "--cpu-list", &cores.join(",")])
            .arg(command.get_program())
            .args(command.get_args())
            .env_clear()
            .envs(environment)
            .stdin(Stdio::null())
            .stdout(log.try_clone()?)
            .stderr(log)
            .spawn()
            .context("running setpriv, which comes with util-linux")?;

        let mut process = Self { address, child, scratch };
        process.await_ready(probe).inspect_err(|_| process.show_log())?;
        Ok(process)
    }

    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id().cast_signed())
    }

    /// Copies the server's last words to stderr, where they may explain a failure.
    pub fn show_log(&self) {
        let log = fs::read_to_string(self.scratch.path().join(LOG_FILE)).unwrap_or_default();
        let earlier = log.lines().count().saturating_sub(LOG_LINES_SHOWN);
        for line in log.lines().skip(earlier) {
            eprintln!("  server: {line}");
        }
    }

    fn await_ready(&mut self, probe: &Probe) -> Result<()> {
        let deadline = Instant::now() + START_TIMEOUT;
        while Instant::now() < deadline {
            if let Some(status) = self.child.try_wait()? {
                bail!("the server stopped before it was ready ({status})");
            }
            if self.passes(probe).unwrap_or(false) {
                return Ok(());
            }
            thread::sleep(PROBE_INTERVAL);
        }
        bail!("the server was not ready after {} s", START_TIMEOUT.as_secs())
    }

    fn passes(&self, probe: &Probe) -> io::Result<bool> {
        let mut stream = TcpStream::connect_timeout(&self.address, PROBE_TIMEOUT)?;
        stream.set_read_timeout(Some(PROBE_TIMEOUT))?;
        stream.write_all(probe.request.as_bytes())?;
        let mut answer = vec![0; probe.answer.len()];
        stream.read_exact(&mut answer)?;
        Ok(answer == probe.answer.as_bytes())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Its data is about to be deleted, so a graceful stop would save nothing.
        if self.child.kill().is_ok() {
            let _ = self.child.wait();
        }
    }
}
