//! Every bound that the hub enforces, with its flag and its default.

use std::{
    num::{NonZeroU32, NonZeroUsize},
    time::Duration,
};

use bytesize::ByteSize;
use clap::{Args, value_parser};

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Limits")]
pub struct Limits {
    /// The largest event
    #[arg(long, value_name = "SIZE", default_value = "1MiB", value_parser = size)]
    pub max_event_bytes: usize,
    /// The largest request body or WebSocket message
    #[arg(long, value_name = "SIZE", default_value = "8MiB", value_parser = size)]
    pub max_request_bytes: usize,
    /// Bytes of large requests in flight, from all clients; at least one request always fits
    #[arg(long, value_name = "SIZE", default_value = "256MiB", value_parser = size)]
    pub max_incoming_bytes: usize,
    /// Bytes of large answers that clients have yet to read
    #[arg(long, value_name = "SIZE", default_value = "512MiB", value_parser = size)]
    pub max_outgoing_bytes: usize,
    /// The same for one caller
    #[arg(long, value_name = "SIZE", default_value = "32MiB", value_parser = size)]
    pub max_unread_bytes: usize,
    /// How deeply a JSON body may nest
    #[arg(long, value_name = "N", default_value_t = 64, value_parser = value_parser!(u8).range(4..=120))]
    pub max_json_depth: u8,
    /// Channels, or other spaces of one venue, that may be in memory at once
    #[arg(long, value_name = "N", default_value = "100000")]
    pub max_loaded_spaces: NonZeroUsize,
    /// Writes that may wait on one space
    #[arg(long, value_name = "N", default_value = "10000")]
    pub max_queued_writes: NonZeroU32,
    /// Bytes of writes that may wait on one space
    #[arg(long, value_name = "SIZE", default_value = "32MiB", value_parser = size)]
    pub max_queued_bytes: usize,
    /// How long the store may take before a write is answered `outcome_unknown`
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = duration)]
    pub append_timeout: Duration,
    /// Frames held for followers that are behind; past it they read from the store
    #[arg(long, value_name = "SIZE", default_value = "256MiB", value_parser = size)]
    pub max_fanout_bytes: usize,
    /// How long a request's headers, or a TLS handshake, may take
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = duration)]
    pub header_timeout: Duration,
    /// How long an HTTP connection stays open between requests
    #[arg(long, value_name = "TIME", default_value = "130s", value_parser = duration)]
    pub idle_timeout: Duration,
    /// How long a peer may stay silent or take no bytes
    #[arg(long, value_name = "TIME", default_value = "60s", value_parser = duration)]
    pub peer_timeout: Duration,
    /// Streams that one socket may follow
    #[arg(long, value_name = "N", default_value = "1000")]
    pub max_subscriptions: NonZeroU32,
    /// Calls that one socket may have in flight
    #[arg(long, value_name = "N", default_value = "1024")]
    pub max_calls: NonZeroU32,
    /// Sockets, streams and polls that one address may hold open without a token
    #[arg(long, value_name = "N", default_value = "1000")]
    pub max_anonymous_connections: NonZeroU32,
    /// Sockets, streams and polls that one member's key may hold open
    #[arg(long, value_name = "N", default_value = "1000")]
    pub max_member_connections: NonZeroU32,
    /// Sockets, streams and polls that one channel token, or all with one `sub`, may hold open
    #[arg(long, value_name = "N", default_value = "1000")]
    pub max_token_connections: NonZeroU32,
    /// Requests per member, channel token, or address without a token; publishing is not counted
    #[arg(long, value_name = "N", default_value = "50")]
    pub requests_per_second: NonZeroU32,
    /// Spoken lines per member
    #[arg(long, value_name = "N", default_value = "60")]
    pub lines_per_minute: NonZeroU32,
    /// Events per channel publisher
    #[arg(long, value_name = "N", default_value = "10000")]
    pub events_per_second: NonZeroU32,
    /// Wrong tokens and codes per address
    #[arg(long, value_name = "N", default_value = "60")]
    pub failed_credentials_per_minute: NonZeroU32,
    /// Lift the rate limits and the shares of each caller, for benchmarks
    #[arg(long)]
    pub no_rate_limits: bool,
}

impl Limits {
    /// At most 20 s: proxies close a quiet connection, and presence is renewed with each ping.
    pub fn ping_interval(&self) -> Duration {
        (self.peer_timeout / 3).min(Duration::from_secs(20))
    }
}

/// Reads a size such as `512`, `64KiB` or `8 MB`.
pub fn size(text: &str) -> Result<usize, String> {
    let bytes = text.trim().parse::<ByteSize>().ok().and_then(|size| usize::try_from(size.0).ok());
    bytes.filter(|&bytes| bytes > 0).ok_or_else(|| "expected a size above zero, such as 64KiB or 8MiB".into())
}

/// Reads a time such as `500ms`, `2h` or `7d`. A bare number counts seconds.
pub fn duration(text: &str) -> Result<Duration, String> {
    const CENTURY: Duration = Duration::from_secs(36_525 * 24 * 3600);
    if text.split(|c: char| !c.is_alphabetic()).any(|unit| unit == "M") {
        return Err("`M` could mean either; write `min` or `months`".into());
    }
    let text = text.trim().to_lowercase();
    let time = text.parse().map(Duration::from_secs).or_else(|_| humantime::parse_duration(&text)).ok();
    time.filter(|time| (Duration::from_millis(1)..=CENTURY).contains(time))
        .ok_or_else(|| "expected a time between 1ms and 100 years, such as 30s, 2h or 7d".into())
}

#[cfg(any(test, feature = "testing"))]
impl Limits {
    pub fn from_flags(flags: &[&str]) -> Self {
        use clap::FromArgMatches;
        let command = Self::augment_args(clap::Command::new("test").no_binary_name(true));
        Self::from_arg_matches(&command.get_matches_from(flags)).unwrap()
    }
}

#[test]
fn the_longest_time_is_the_one_that_the_refusal_names() {
    assert!(duration("100y").is_ok() && duration("101y").unwrap_err().contains("100 years"));
}
