//! A command in a process of its own, with its three pipes in hand.

use std::process::Stdio;

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::Value;
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader},
    process::{Child, ChildStderr, ChildStdout, Command},
};

use crate::support::{ADMIN, Hub, soon, tidewire};

pub struct Process {
    child: Child,
    stdout: Option<BufReader<ChildStdout>>,
    stderr: BufReader<ChildStderr>,
}

/// How a command ended, and what it printed that had not been read before.
#[derive(Debug)]
pub struct Ended {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Process {
    pub fn start(command: &mut Command) -> Self {
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (stdout, stderr) = (child.stdout.take().unwrap(), child.stderr.take().unwrap());
        Self { child, stdout: Some(BufReader::new(stdout)), stderr: BufReader::new(stderr) }
    }

    pub fn at(url: &str, token: &str, arguments: &[&str]) -> Self {
        Self::start(tidewire().env("TIDEWIRE_URL", url).env("TIDEWIRE_TOKEN", token).args(arguments))
    }

    pub fn admin(hub: &Hub, arguments: &[&str]) -> Self {
        Self::at(&hub.url(), ADMIN, arguments)
    }

    pub async fn feed(&mut self, input: impl AsRef<[u8]>) {
        soon(self.child.stdin.as_mut().unwrap().write_all(input.as_ref())).await.unwrap();
    }

    /// Reads standard output up to a line that holds `wanted`.
    pub async fn line_with(&mut self, wanted: &str) -> String {
        line_with(self.stdout.as_mut().unwrap(), wanted).await
    }

    pub async fn notice_with(&mut self, wanted: &str) -> String {
        line_with(&mut self.stderr, wanted).await
    }

    pub async fn json(&mut self) -> Value {
        serde_json::from_str(&self.line_with("").await).unwrap()
    }

    pub fn close_stdout(&mut self) {
        self.stdout = None;
    }

    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id().unwrap().cast_signed())
    }

    pub fn interrupt(&self) {
        kill(self.pid(), Signal::SIGINT).unwrap();
    }

    /// Ends its input, and waits for it to exit.
    pub async fn end(mut self) -> Ended {
        let (mut stdout, mut stderr) = (String::new(), String::new());
        let read_stdout = async {
            if let Some(pipe) = &mut self.stdout {
                pipe.read_to_string(&mut stdout).await.unwrap();
            }
        };
        let all =
            async { tokio::join!(self.child.wait(), read_stdout, self.stderr.read_to_string(&mut stderr)) };
        let code = soon(all).await.0.unwrap().code();
        Ended { code, stdout, stderr }
    }

    /// The rest of the output of a command that succeeds.
    pub async fn output(self) -> String {
        let ended = self.end().await;
        assert_eq!(ended.code, Some(0), "{ended:?}");
        ended.stdout
    }

    /// The error of a command that fails, which must say each of `words`.
    pub async fn error_with(self, words: &[&str]) -> String {
        let ended = self.end().await;
        assert!(matches!(ended.code, Some(1 | 2)), "{ended:?}");
        assert!(words.iter().all(|word| ended.stderr.contains(word)), "wanted {words:?} in {ended:?}");
        ended.stderr
    }
}

async fn line_with(pipe: &mut BufReader<impl AsyncRead + Unpin>, wanted: &str) -> String {
    let mut lines = pipe.lines();
    let search = async {
        loop {
            let line = lines.next_line().await.unwrap().unwrap_or_else(|| panic!("no line with {wanted:?}"));
            if line.contains(wanted) {
                return line;
            }
        }
    };
    soon(search).await
}
