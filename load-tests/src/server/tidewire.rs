//! The hub, with its default durability, and what all its protocols share.

use std::{
    env,
    net::SocketAddr,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::Value;

use super::{CRATE_DIRECTORY, Channels, Contender, Endpoint, Message, Protocol, Server, Transport};
use crate::fault::Fault;

/// No secret: it guards a hub that listens on loopback for a few seconds.
pub const ADMIN_TOKEN: &str = "load-test-admin-token-for-loopback-only";

impl Contender {
    /// For a client that speaks to the hub in none of the benchmark's protocols.
    pub const HUB_ADMIN_TOKEN: &str = ADMIN_TOKEN;
}

pub struct Tidewire {
    binary: PathBuf,
    channels: Channels,
}

impl Tidewire {
    /// The hub at `binary`, or else this workspace's, followed on `transport`.
    pub fn new(binary: Option<&Path>, transport: Transport) -> Result<Self> {
        let binary = match binary {
            Some(path) => path.canonicalize().with_context(|| format!("no hub at {}", path.display()))?,
            None => Self::build()?,
        };
        Ok(Self { binary, channels: Channels::on(transport) })
    }

    fn build() -> Result<PathBuf> {
        #[derive(Deserialize)]
        struct Artifact {
            executable: PathBuf,
        }

        eprintln!("Building the hub");
        let mut cargo = Command::new(env!("CARGO"));
        cargo
            .args(["build", "--release", "--package", "tidewire", "--bin", "tidewire"])
            .arg("--message-format=json-render-diagnostics")
            .current_dir(CRATE_DIRECTORY)
            .stderr(Stdio::inherit());
        // `cargo run` describes this package in variables that some build scripts
        // watch. Passing them on would rebuild the hub when nothing has changed.
        for (name, _) in env::vars_os() {
            let text = name.to_string_lossy();
            if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
                cargo.env_remove(&name);
            }
        }

        let output = cargo.output().context("running cargo")?;
        ensure!(output.status.success(), "the hub did not build");
        let artifact: Artifact = String::from_utf8(output.stdout)?
            .lines()
            .find_map(|line| serde_json::from_str(line).ok())
            .context("cargo named no executable")?;
        Ok(artifact.executable)
    }
}

impl Server for Tidewire {
    fn command(&self, address: SocketAddr, data: &Path) -> Result<Command> {
        let mut command = Command::new(&self.binary);
        command
            .args(["serve", "--listen", &address.to_string()])
            .args(["--admin-token", ADMIN_TOKEN, "--no-rate-limits", "--data"])
            .arg(data);
        Ok(command)
    }

    fn protocol(&self) -> &dyn Protocol {
        &self.channels
    }
}

/// A socket that makes calls as the holder of `bearer`.
pub fn socket(bearer: Option<&str>) -> Endpoint<'_> {
    Endpoint { bearer, ..Endpoint::new(Transport::WebSocket, "/ws") }
}

/// A `call` frame, whose JSON body is the parts of `body` joined.
pub fn call(id: usize, method: &str, path: &str, body: &[&[u8]]) -> Vec<u8> {
    let head = format!(r#"{{"type":"call","id":{id},"method":"{method}","path":"{path}""#);
    let key: &[u8] = if body.is_empty() { b"" } else { br#","body":"# };
    [head.as_bytes(), key, &body.concat(), b"}"].concat()
}

/// A message for [`Transport::Http`].
pub fn request(method: &str, path: &str, bearer: &str, body: &str) -> String {
    format!(
        "{method} {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {bearer}\r\n\
         Accept: application/json, text/event-stream\r\nContent-Type: application/json\r\n\
         Content-Length: {}\r\n\r\n{body}",
        body.len()
    )
}

/// The text at `pointer` in the `body` of an answer.
pub fn text_at(body: &str, pointer: &str) -> Result<String, Fault> {
    let parsed: Value = serde_json::from_str(body).unwrap_or_default();
    let text = parsed.pointer(pointer).and_then(Value::as_str);
    text.map(String::from).ok_or_else(|| Fault::unexpected(body.as_bytes()))
}

/// What one of the hub's frames means, given that it is no good delivery.
pub fn interpret_other(text: &[u8]) -> Result<Message<'static>, Fault> {
    #[derive(Deserialize)]
    struct Frame<'a> {
        r#type: &'a str,
        status: Option<u16>,
    }

    if is_success(text) {
        return Ok(Message::Receipt);
    }
    let frame: Frame = serde_json::from_slice(text).map_err(|_| Fault::corrupted(text))?;
    match frame.r#type {
        "subscribed" | "pong" => Ok(Message::Confirmed),
        "result" if matches!(frame.status, Some(200 | 201)) => Ok(Message::Receipt),
        "result" | "error" | "resync_required" | "unsubscribed" => Err(Fault::unexpected(text)),
        "event" => Err(Fault::corrupted(text)),
        _ => Ok(Message::Aside),
    }
}

/// Knows the usual form of a call's success without parsing it, since one comes for every event.
fn is_success(frame: &[u8]) -> bool {
    frame.strip_prefix(br#"{"type":"result","id":"#).is_some_and(|rest| {
        let digits = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
        rest[digits..].starts_with(br#","status":200,"#)
    })
}
