//! Every bound that the hub enforces, with its default.

use std::{
    num::{NonZeroU32, NonZeroUsize, ParseIntError},
    str::FromStr,
    time::Duration,
};

use bytesize::ByteSize;

/// One of the [`Limits`], for a program that lets its user set them.
pub struct Setting {
    /// The field's name.
    pub name: &'static str,
    /// What it bounds.
    pub about: &'static str,
    /// `SIZE`, `TIME` or `N`.
    pub unit: &'static str,
    /// As a person would type it.
    pub default: &'static str,
    /// Reads the value as a person types it.
    pub set: fn(&mut Limits, &str) -> Result<(), String>,
}

/// Makes the struct, its defaults and its settings from one list, so that they cannot differ.
macro_rules! limits {
    (@unit size) => { "SIZE" };
    (@unit duration) => { "TIME" };
    (@unit $number:ident) => { "N" };
    ($(#[doc = $about:literal] $name:ident: $kind:ty = $default:literal by $read:ident,)*) => {
        /// Every bound of one node.
        #[derive(Clone, Debug)]
        pub struct Limits {
            $(#[doc = $about] pub $name: $kind,)*
            /// Lifts the rate limits and the shares of each caller.
            pub no_rate_limits: bool,
        }

        impl Default for Limits {
            fn default() -> Self {
                Self { $($name: $read($default).expect("each default is valid"),)* no_rate_limits: false }
            }
        }

        /// Each of the limits but `no_rate_limits`.
        pub const SETTINGS: &[Setting] = &[$(Setting {
            name: stringify!($name),
            about: $about.trim_ascii(),
            unit: limits!(@unit $read),
            default: $default,
            set: |limits, text| $read(text).map(|value| limits.$name = value),
        }),*];
    };
}

limits! {
    /// The largest event
    max_event_bytes: usize = "1MiB" by size,
    /// The largest request body or WebSocket message
    max_request_bytes: usize = "8MiB" by size,
    /// Bytes of large requests in flight, from all clients; at least one request always fits
    max_incoming_bytes: usize = "256MiB" by size,
    /// Bytes of large answers that clients have yet to read
    max_outgoing_bytes: usize = "512MiB" by size,
    /// The same for one caller
    max_unread_bytes: usize = "32MiB" by size,
    /// How deeply a JSON body may nest
    max_json_depth: u8 = "64" by depth,
    /// Spaces of one venue that may be in memory at once
    max_loaded_spaces: NonZeroUsize = "500000" by count,
    /// Bytes of large states in memory, such as the last events of channels
    max_state_bytes: usize = "512MiB" by size,
    /// Writes that may wait on one space
    max_queued_writes: NonZeroU32 = "10000" by count,
    /// Bytes of writes that may wait on one space
    max_queued_bytes: usize = "32MiB" by size,
    /// How long the store may take before a write is answered `outcome_unknown`
    append_timeout: Duration = "10s" by duration,
    /// Frames held for followers that are behind; past it they read from the store
    max_fanout_bytes: usize = "256MiB" by size,
    /// How long a request's headers, or a TLS handshake, may take
    header_timeout: Duration = "10s" by duration,
    /// How long an HTTP connection stays open between requests
    idle_timeout: Duration = "130s" by duration,
    /// How long a peer may stay silent or take no bytes
    peer_timeout: Duration = "60s" by duration,
    /// Streams that one socket may follow
    max_subscriptions: NonZeroU32 = "1000" by count,
    /// Calls that one socket may have in flight
    max_calls: NonZeroU32 = "1024" by count,
    /// Sockets, streams and polls that one address may hold open without a token
    max_anonymous_connections: NonZeroU32 = "1000" by count,
    /// Sockets, streams and polls that one member's key may hold open
    max_member_connections: NonZeroU32 = "1000" by count,
    /// Sockets, streams and polls that one signed token, or all with one `sub`, may hold open
    max_token_connections: NonZeroU32 = "1000" by count,
    /// Requests per member, signed token, or address without a token; publishing is not counted
    requests_per_second: NonZeroU32 = "50" by count,
    /// Spoken lines per member
    lines_per_minute: NonZeroU32 = "60" by count,
    /// Events per publisher
    events_per_second: NonZeroU32 = "50000" by count,
    /// Wrong tokens and codes per address
    failed_credentials_per_minute: NonZeroU32 = "60" by count,
}

impl Limits {
    /// At most 20 s: proxies close a quiet connection, and presence is renewed with each ping.
    pub(crate) fn ping_interval(&self) -> Duration {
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

fn count<Number: FromStr<Err = ParseIntError>>(text: &str) -> Result<Number, String> {
    text.trim().parse().map_err(|why| format!("expected a whole number above zero ({why})"))
}

fn depth(text: &str) -> Result<u8, String> {
    let depth = text.trim().parse().ok().filter(|depth| (4..=120).contains(depth));
    depth.ok_or_else(|| "expected a number from 4 to 120".into())
}

#[test]
fn the_longest_time_is_the_one_that_the_refusal_names() {
    assert!(duration("100y").is_ok() && duration("101y").unwrap_err().contains("100 years"));
}
