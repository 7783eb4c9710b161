//! A hub's log: on standard error, filtered by `RUST_LOG`, as text or as JSON.

use std::{
    env,
    io::{self, IsTerminal},
    str::FromStr,
};

use tracing::{Level, Metadata};
use tracing_subscriber::{
    Layer,
    filter::{Targets, filter_fn},
    fmt,
    layer::SubscriberExt,
    util::SubscriberInitExt,
};

#[derive(Clone, Copy)]
pub enum LogFormat {
    Text,
    Json,
}

impl FromStr for LogFormat {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.trim().to_ascii_lowercase().as_str() {
            "text" => Ok(Self::Text),
            "json" => Ok(Self::Json),
            _ => Err("expected `text` or `json`"),
        }
    }
}

pub fn start(format: LogFormat) {
    let asked = env::var("RUST_LOG").ok().and_then(|directives| directives.replace(' ', "").parse().ok());
    let wanted = asked.unwrap_or(Targets::new().with_default(Level::INFO).with_target("redis", Level::ERROR));
    // Reporting a line that cannot be written would panic, just when the disk is full.
    let lines = fmt::layer().with_writer(io::stderr).log_internal_errors(false);
    let lines = match format {
        LogFormat::Text => lines.with_ansi(io::stderr().is_terminal()).boxed(),
        LogFormat::Json => lines.json().flatten_event(true).boxed(),
    };
    tracing_subscriber::registry().with(lines).with(wanted).with(filter_fn(is_discreet)).init();
}

/// Libraries log whole requests and answers below `warn`, tokens and all, and the MCP library does at any
/// level. A directive would not do, since a narrower one in `RUST_LOG` overrides it.
fn is_discreet(event: &Metadata) -> bool {
    let target = event.target();
    target.starts_with("tidewire") || *event.level() <= Level::WARN && !target.starts_with("rmcp")
}
