//! `--token-command`: a program that prints a token, for a copy that outlasts any one of them.

use std::{process::Stdio, time::Duration};

use anyhow::{Context, Result, ensure};
use tidewire_cli::remote::not_blank;
use tokio::{process::Command, time::timeout};

const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct TokenCommand(String);

impl TokenCommand {
    pub fn parse(typed: &str) -> Result<Self, &'static str> {
        not_blank(typed).map(Self)
    }

    /// No error quotes the command or its output, since either may hold a secret.
    pub async fn run(&self) -> Result<String> {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", &self.0]).stdin(Stdio::null()).stdout(Stdio::piped()).kill_on_drop(true);
        let ended = timeout(PATIENCE, async { shell.spawn()?.wait_with_output().await }).await;
        let output = ended
            .with_context(|| format!("--token-command did not end within {PATIENCE:?}"))?
            .context("cannot run --token-command")?;
        ensure!(output.status.success(), "--token-command failed ({})", output.status);
        let token = String::from_utf8_lossy(&output.stdout).trim().to_owned();
        ensure!(
            !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic()),
            "--token-command must print a token and nothing else"
        );
        Ok(token)
    }
}
