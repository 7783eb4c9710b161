//! A running server: pinned to its cores, watched from outside, and gone when dropped.

use std::{
    env,
    fs::{self, File},
    io::{self, Read, Write},
    net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};
use nix::{
    sys::{
        signal::{Signal, kill},
        wait::{Id, WaitPidFlag, waitid},
    },
    unistd::Pid,
};
use socket2::{Domain, Socket, Type};
use tempfile::TempDir;

/// Redis replays its append-only file first, which on a busy machine has taken nearly 20 s.
const START_TIMEOUT: Duration = Duration::from_secs(45);
/// Short, since a start is timed.
const PROBE_INTERVAL: Duration = Duration::from_micros(500);
const PROBE_TIMEOUT: Duration = Duration::from_secs(1);
/// Of the variables that configure the hub and Durable Streams.
const SETTING_PREFIXES: [&str; 2] = ["TIDEWIRE_", "DS_"];
const DATA_DIRECTORY: &str = "data";
const LOG_FILE: &str = "server.log";
const LOG_LINES_SHOWN: usize = 20;

/// A request, and how its answer begins once the server is ready.
#[derive(Clone, Copy)]
pub struct Probe {
    pub request: &'static str,
    pub answer: &'static str,
}

impl Probe {
    pub const HTTP: Self =
        Self { request: "GET /ready HTTP/1.1\r\nHost: localhost\r\n\r\n", answer: "HTTP/1.1 200" };
    pub const HEALTH: Self =
        Self { request: "GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n", ..Self::HTTP };
    pub const WEBSOCKET: Self = Self {
        request: "GET / HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\
                  Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n\r\n",
        answer: "HTTP/1.1 101",
    };
}

/// A directory inside cargo's target directory, since /tmp may be in memory, where fsync is free.
pub fn scratch() -> io::Result<TempDir> {
    TempDir::with_prefix_in("load-", env::current_exe()?.with_file_name(""))
}

/// `command`, tied to this process's life and pinned to `cores`, if any are named.
fn confine(command: &Command, cores: &[usize]) -> Command {
    // Both wrappers exec, so the child is the server itself. The first ends it
    // even if this process is killed; the second pins it before it has threads.
    let mut confined = Command::new("setpriv");
    confined.args(["--pdeathsig", "KILL"]);
    if !cores.is_empty() {
        let cores: Vec<_> = cores.iter().map(usize::to_string).collect();
        confined.args(["taskset", "--cpu-list", &cores.join(",")]);
    }
    // The caller's own settings would change what is measured, or aim the load at their Redis.
    let is_setting = |name: &str| SETTING_PREFIXES.iter().any(|prefix| name.starts_with(prefix));
    let environment = env::vars_os().filter(|(name, _)| !is_setting(&name.to_string_lossy()));
    confined.arg(command.get_program()).args(command.get_args()).env_clear().envs(environment);
    confined
}

pub struct Process {
    pub address: SocketAddr,
    pub started: Instant,
    child: Child,
    launch: Command,
    probe: Probe,
    /// Holds its port while it is down.
    reservation: Option<Socket>,
    scratch: TempDir,
}

impl Process {
    /// Runs `command` on `cores`, with a free address and an empty directory, and waits until it is ready.
    pub fn start(
        command: impl FnOnce(SocketAddr, &Path) -> Result<Command>,
        probe: &Probe,
        cores: &[usize],
    ) -> Result<Self> {
        let scratch = scratch()?;
        let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?;
        let data = scratch.path().join(DATA_DIRECTORY);
        fs::create_dir(&data)?;
        let log = File::create(scratch.path().join(LOG_FILE))?;
        let mut launch = confine(&command(address, &data)?, cores);
        launch.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);

        let started = Instant::now();
        let child = launch.spawn().context("running setpriv, which comes with util-linux")?;
        let mut process = Self { address, started, child, launch, probe: *probe, reservation: None, scratch };
        process.await_ready().inspect_err(|_| process.show_log())?;
        Ok(process)
    }

    /// Ends it with SIGKILL, and keeps its address and its directory for [`Self::restart`].
    pub fn kill(&mut self) -> Result<()> {
        self.require_running()?;
        self.child.kill()?;
        self.child.wait()?;
        // Bound but not listening: its clients are refused, and no other program is given the port.
        let reservation = Socket::new(Domain::IPV4, Type::STREAM, None)?;
        reservation.set_reuse_address(true)?;
        reservation.bind(&self.address.into()).context("keeping a killed server's port")?;
        self.reservation = Some(reservation);
        Ok(())
    }

    /// Starts it again after [`Self::kill`]. It ends with the calling thread, at the latest.
    pub fn restart(&mut self) -> Result<()> {
        (self.started, self.child) = (Instant::now(), self.launch.spawn()?);
        self.await_ready()?;
        self.reservation = None;
        Ok(())
    }

    pub fn require_running(&mut self) -> Result<()> {
        self.child.try_wait()?.map_or(Ok(()), |status| bail!("the server stopped by itself ({status})"))
    }

    /// The directory that it was given for its files.
    pub fn data(&self) -> PathBuf {
        self.scratch.path().join(DATA_DIRECTORY)
    }

    /// All that it has printed, over all its starts.
    pub fn log(&self) -> String {
        fs::read_to_string(self.scratch.path().join(LOG_FILE)).unwrap_or_default()
    }

    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id().cast_signed())
    }

    /// Does `work`, shows the log if that fails, and kills the server.
    pub fn attend<T>(self, work: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        work(&self).inspect_err(|_| self.show_log())
    }

    /// Asks a hub to stop, and waits the few seconds that it may take.
    pub fn stop(&self) -> Result<()> {
        kill(self.pid(), Signal::SIGTERM)?;
        // It is reaped when this is dropped, so until then its id stays its own.
        waitid(Id::Pid(self.pid()), WaitPidFlag::WEXITED | WaitPidFlag::WNOWAIT)?;
        Ok(())
    }

    /// Copies the server's last words to stderr, where they may explain a failure.
    pub fn show_log(&self) {
        let log = self.log();
        let earlier = log.lines().count().saturating_sub(LOG_LINES_SHOWN);
        for line in log.lines().skip(earlier) {
            eprintln!("  server: {line}");
        }
    }

    fn await_ready(&mut self) -> Result<()> {
        let deadline = Instant::now() + START_TIMEOUT;
        while Instant::now() < deadline {
            if let Some(status) = self.child.try_wait()? {
                bail!("the server stopped before it was ready ({status})");
            }
            if self.passes(&self.probe, PROBE_TIMEOUT).unwrap_or(false) {
                return Ok(());
            }
            thread::sleep(PROBE_INTERVAL);
        }
        bail!("the server was not ready after {} s", START_TIMEOUT.as_secs())
    }

    pub fn passes(&self, probe: &Probe, timeout: Duration) -> io::Result<bool> {
        let mut stream = TcpStream::connect_timeout(&self.address, timeout)?;
        stream.set_read_timeout(Some(timeout))?;
        stream.write_all(probe.request.as_bytes())?;
        let mut answer = vec![0; probe.answer.len()];
        stream.read_exact(&mut answer)?;
        Ok(answer == probe.answer.as_bytes())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // What a hub has acknowledged survives this, and no peer's data is used again.
        if self.child.kill().is_ok() {
            let _ = self.child.wait();
        }
    }
}
