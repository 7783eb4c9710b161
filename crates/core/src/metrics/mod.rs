//! What this node counts about itself.
//!
//! Every label is a `&'static str` of the hub's own, so no client can make a new series.

mod figures;

use std::time::Duration;

pub use figures::{Figures, Sample};
use prometheus::{
    HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGauge, IntGaugeVec, Opts, Registry,
    core::Collector,
};
use tidewire_protocol::ResyncReason;

pub const WEBSOCKET: &str = "websocket";
pub const SSE: &str = "sse";
pub const POLL: &str = "poll";
pub const HTTP: &str = "http";

const LATENCY_SECONDS: [f64; 17] = [
    0.00005, 0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0,
    10.0,
];
/// The refusals that an operator should alert on.
const ALERTS: [&str; 5] =
    ["store_full", "store_unavailable", "store_damaged", "outcome_unknown", "overloaded"];
const RESYNC_REASONS: [(ResyncReason, &str); 7] = [
    (ResyncReason::InvalidCursor, "invalid_cursor"),
    (ResyncReason::CursorExpired, "cursor_expired"),
    (ResyncReason::HistoryRewritten, "history_rewritten"),
    (ResyncReason::TooFarBehind, "too_far_behind"),
    (ResyncReason::ViewChanged, "view_changed"),
    (ResyncReason::Deleted, "deleted"),
    (ResyncReason::Expired, "expired"),
];

pub struct Metrics {
    registry: Registry,
    connections: IntGaugeVec,
    pub requests: IntCounter,
    refusals: IntCounterVec,
    queued_writes: IntGauge,
    events_stored: IntCounterVec,
    commit_seconds: HistogramVec,
    conflicts: IntCounterVec,
    deliveries: IntCounterVec,
    delivery_seconds: HistogramVec,
    resyncs: IntCounterVec,
    spaces: IntGaugeVec,
    followers: IntGaugeVec,
    follower_lag: IntGaugeVec,
    pub fanout_bytes: IntGauge,
    pub incoming_bytes: IntGauge,
    pub outgoing_bytes: IntGauge,
    pub state_bytes: IntGauge,
    pub damage: IntCounter,
}

/// What one venue holds on this node at one moment.
#[derive(Default)]
pub struct FanoutGauges {
    pub spaces: usize,
    pub followers: usize,
    /// By how many events its slowest follower is behind.
    pub lag: u64,
}

impl Metrics {
    pub fn new() -> prometheus::Result<Self> {
        fn add<C: Collector + Clone + 'static>(to: &Registry, metric: C) -> prometheus::Result<C> {
            to.register(Box::new(metric.clone())).map(|()| metric)
        }
        let all = Registry::new();
        #[cfg(target_os = "linux")]
        all.register(Box::new(prometheus::process_collector::ProcessCollector::for_self()))?;
        let named = |name: &str, help: &str| Opts::new(name, help).namespace("tidewire");
        let counter = |name, help| add(&all, IntCounter::with_opts(named(name, help))?);
        let gauge = |name, help| add(&all, IntGauge::with_opts(named(name, help))?);
        let counters = |name, by, help| add(&all, IntCounterVec::new(named(name, help), &[by])?);
        let gauges = |name, by, help| add(&all, IntGaugeVec::new(named(name, help), &[by])?);
        let latencies = |name, help| {
            let options = HistogramOpts::from(named(name, help)).buckets(LATENCY_SECONDS.into());
            add(&all, HistogramVec::new(options, &["venue"])?)
        };
        let metrics = Self {
            connections: gauges("connections", "transport", "Open connections; a poll also counts as http")?,
            requests: counter("requests_total", "HTTP requests and calls on sockets")?,
            refusals: counters("refusals_total", "code", "Refused requests, frames and tool calls")?,
            queued_writes: gauge("queued_writes", "Commands that wait for their answer")?,
            events_stored: counters("events_stored_total", "venue", "Events that this node appended")?,
            commit_seconds: latencies("commit_seconds", "From deciding a batch until it is stored")?,
            conflicts: counters("append_conflicts_total", "venue", "Appends that lost to another node")?,
            deliveries: counters("deliveries_total", "venue", "Events handed to followers")?,
            delivery_seconds: latencies("delivery_seconds", "From stored to a socket's write, sampled")?,
            resyncs: counters("resyncs_total", "reason", "Followers sent back to a snapshot")?,
            spaces: gauges("loaded_spaces", "venue", "Spaces in memory")?,
            followers: gauges("followers", "venue", "Streams being followed")?,
            follower_lag: gauges("follower_lag_events", "venue", "How far the slowest follower is behind")?,
            fanout_bytes: gauge("fanout_buffer_bytes", "Frames held for followers that are behind")?,
            incoming_bytes: gauge("incoming_bytes", "Large requests that are in flight")?,
            outgoing_bytes: gauge("outgoing_bytes", "Large answers that clients have yet to read")?,
            state_bytes: gauge("state_bytes", "Large states that are in memory")?,
            damage: counter("damaged_reads_total", "Reads of the store that met damage")?,
            registry: all,
        };
        // A series that starts at zero shows its first step in a rate.
        for transport in [WEBSOCKET, SSE, POLL, HTTP] {
            metrics.connections.with_label_values(&[transport]);
        }
        for code in ALERTS {
            metrics.refusals.with_label_values(&[code]);
        }
        for (_, reason) in RESYNC_REASONS {
            metrics.resyncs.with_label_values(&[reason]);
        }
        Ok(metrics)
    }

    pub fn add_gauge(&self, name: &str, help: &str) -> prometheus::Result<IntGauge> {
        let gauge = IntGauge::with_opts(Opts::new(name, help).namespace("tidewire"))?;
        self.registry.register(Box::new(gauge.clone())).map(|()| gauge)
    }

    pub fn connection(&self, transport: &'static str) -> Counted {
        Counted::new(self.connections.with_label_values(&[transport]))
    }

    pub fn queued_write(&self) -> Counted {
        Counted::new(self.queued_writes.clone())
    }

    pub fn refused(&self, code: &'static str) {
        self.refusals.with_label_values(&[code]).inc();
    }

    pub fn committed(&self, venue: &'static str, events: usize, took: Duration) {
        self.events_stored.with_label_values(&[venue]).inc_by(events as u64);
        self.commit_seconds.with_label_values(&[venue]).observe(took.as_secs_f64());
    }

    pub fn conflict(&self, venue: &'static str) {
        self.conflicts.with_label_values(&[venue]).inc();
    }

    pub fn delivered(&self, venue: &'static str, events: u64) {
        self.deliveries.with_label_values(&[venue]).inc_by(events);
    }

    pub fn delivery_took(&self, venue: &'static str, time: Duration) {
        self.delivery_seconds.with_label_values(&[venue]).observe(time.as_secs_f64());
    }

    pub fn resynced(&self, reason: ResyncReason) {
        for (_, name) in RESYNC_REASONS.iter().filter(|(each, _)| *each == reason) {
            self.resyncs.with_label_values(&[name]).inc();
        }
    }

    pub fn surveyed(&self, venue: &'static str, FanoutGauges { spaces, followers, lag }: FanoutGauges) {
        self.spaces.with_label_values(&[venue]).set(spaces as i64);
        self.followers.with_label_values(&[venue]).set(followers as i64);
        self.follower_lag.with_label_values(&[venue]).set(lag as i64);
        for counters in [&self.events_stored, &self.conflicts, &self.deliveries] {
            counters.with_label_values(&[venue]);
        }
    }
}

/// Counts as one in a gauge for as long as it lives.
pub struct Counted(IntGauge);

impl Counted {
    fn new(gauge: IntGauge) -> Self {
        gauge.inc();
        Self(gauge)
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.dec();
    }
}
