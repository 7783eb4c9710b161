//! A real `redis-server` on a free loopback port.

use std::{
    fs,
    net::TcpListener,
    process::{Child, Command, Stdio},
    thread::sleep,
    time::Duration,
};

use tempfile::TempDir;

/// Killed when dropped.
pub struct RedisServer {
    pub port: u16,
    pub process: Child,
    pub directory: TempDir,
}

impl RedisServer {
    /// A server that a hub accepts. `flags` come last, so they can override that.
    pub fn start(flags: &[&str]) -> Self {
        // Another test may take the port between its release here and the server's bind.
        let attempt = |_| {
            let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
            let directory = tempfile::tempdir().unwrap();
            Some(Self { port, process: Self::launch(port, &directory, flags)?, directory })
        };
        (0..5).find_map(attempt).expect("redis-server starts")
    }

    /// None if it ended instead of getting ready.
    pub fn launch(port: u16, directory: &TempDir, flags: &[&str]) -> Option<Child> {
        let log = directory.path().join("log");
        fs::write(&log, "").unwrap();
        let mut process = Command::new("redis-server")
            .args(["--bind", "127.0.0.1", "--port", &port.to_string(), "--save", "", "--logfile", "log"])
            .args(["--appendonly", "yes", "--appendfsync", "always"])
            .args(flags)
            .current_dir(directory)
            .stdin(Stdio::null())
            .spawn()
            .expect("redis-server is installed; scripts/test sees to that");
        while !fs::read_to_string(&log).unwrap().contains("Ready to accept connections") {
            if process.try_wait().unwrap().is_some() {
                return None;
            }
            sleep(Duration::from_millis(10));
        }
        Some(process)
    }

    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }
}

impl Drop for RedisServer {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }
}
