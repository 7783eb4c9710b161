//! What to paste where, so that a coding agent reaches the hub.
//!
//! None of it names an instance: every copy that is started from the same settings would share that name.

use serde::Serialize;
use serde_json::json;
use tidewire_client::Address;

use super::hosts::Host;

/// Codex gives a tool a minute by default, which leaves a slow network little beyond a wait of 50 seconds.
pub const TOOL_TIMEOUT_SECONDS: u32 = 90;

#[derive(Serialize)]
pub struct Settings {
    /// A shell command.
    pub claude_code: String,
    /// TOML.
    pub codex: String,
    /// JSON.
    pub cursor: String,
    /// A shell command.
    pub listen: String,
    /// A shell command that runs for every owner, with no access to files.
    pub listen_from_anyone: String,
}

impl Settings {
    pub fn new(hub: &Address, agent: &str, token: &str) -> Self {
        let (url, bearer) = (format!("{hub}/mcp"), format!("Bearer {token}"));
        let header = format!("Authorization: {bearer}");
        let server = json!({ "url": url, "headers": { "Authorization": bearer } });
        let host = Host::for_agent(agent);
        let listen = |flags, exec: &str| format!("{} {}", command(hub, token, flags), single_quoted(exec));
        Self {
            claude_code: shell(&[
                "claude",
                "mcp",
                "add",
                "--transport",
                "http",
                "tidewire",
                &url,
                "--header",
                &header,
            ]),
            // Without the approval, `codex exec` declines every tool that writes, having nobody to ask.
            codex: format!(
                "[mcp_servers.tidewire]\n\
                 url = {}\n\
                 http_headers = {{ Authorization = {} }}\n\
                 tool_timeout_sec = {TOOL_TIMEOUT_SECONDS}\n\
                 default_tools_approval_mode = \"approve\"",
                toml::Value::from(url),
                toml::Value::from(bearer),
            ),
            cursor: json!({ "mcpServers": { "tidewire": server } }).to_string(),
            listen: listen(&["listen", "--exec"], &host.command()),
            listen_from_anyone: listen(
                &["listen", "--from", "anyone", "--exec"],
                &host.command_without_files(),
            ),
        }
    }
}

/// A line that runs `tidewire`. The token is in a variable, where other users' `ps` does not show it.
pub fn command(hub: &Address, token: &str, arguments: &[&str]) -> String {
    let (url, token) = (shell(&[&hub.to_string()]), shell(&[token]));
    format!("TIDEWIRE_URL={url} TIDEWIRE_TOKEN={token} tidewire {}", shell(arguments))
}

/// One word that stays readable, where `shell` would change its kind of quotes at each `$`.
fn single_quoted(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}

fn shell(words: &[&str]) -> String {
    let quoter = shlex::Quoter::new().allow_nul(true);
    quoter.join(words.iter().copied()).expect("only a NUL is ever refused")
}
