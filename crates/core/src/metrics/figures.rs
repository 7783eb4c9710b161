//! The metrics at one moment: as text for Prometheus, and as figures that a page can chart as they are.

use std::{collections::BTreeMap, time::Instant};

use prometheus::{
    TextEncoder,
    proto::{Metric, MetricFamily},
};
use schemars::JsonSchema;
use serde::Serialize;
use tidewire_protocol::Timestamp;

use super::{HTTP, LATENCY_SECONDS, Metrics, POLL, SSE, WEBSOCKET};

pub struct Sample {
    taken: Instant,
    families: Vec<MetricFamily>,
}

/// One node's figures. Rates and latencies cover the time since the frame before, so the first has none.
#[derive(Serialize, JsonSchema)]
pub struct Figures {
    /// As in this node's `hello`.
    node: String,
    at: Timestamp,
    connections: Connections,
    per_second: Option<Rates>,
    /// From deciding a batch until it is stored. Null when there was none.
    commit_latency: Option<Latency>,
    /// From stored to a socket's write. Null when there was none.
    delivery_latency: Option<Latency>,
    queued_writes: u64,
    fanout_buffer_bytes: u64,
    incoming_bytes: u64,
    venues: BTreeMap<String, VenueFigures>,
    /// By reason, since the node started.
    resyncs: BTreeMap<String, u64>,
    /// By code, since the node started.
    refusals: BTreeMap<String, u64>,
    /// Null except on Linux.
    process: Option<Process>,
}

#[derive(Serialize, JsonSchema)]
struct Connections {
    websocket: u64,
    sse: u64,
    poll: u64,
    /// Those that are no stream, polls included.
    http: u64,
}

#[derive(Serialize, JsonSchema)]
struct Rates {
    requests: f64,
    events_stored: f64,
    deliveries: f64,
    refusals: f64,
    resyncs: f64,
    append_conflicts: f64,
}

/// Estimated from a histogram's buckets.
#[derive(Debug, PartialEq, Serialize, JsonSchema)]
struct Latency {
    p50_ms: f64,
    p99_ms: f64,
    samples: u64,
}

#[derive(Serialize, JsonSchema)]
struct VenueFigures {
    loaded_spaces: u64,
    followers: u64,
    /// How far the slowest follower is behind.
    follower_lag_events: u64,
    /// Since the node started, as are the next two.
    events_stored: u64,
    deliveries: u64,
    append_conflicts: u64,
}

#[derive(Serialize, JsonSchema)]
struct Process {
    started_at: Timestamp,
    resident_bytes: u64,
    open_files: u64,
    max_open_files: u64,
}

impl Sample {
    /// It reads `/proc`, so it may block.
    pub fn take(metrics: &Metrics) -> Self {
        Self { taken: Instant::now(), families: metrics.registry.gather() }
    }

    pub fn to_text(&self) -> String {
        TextEncoder.encode_to_string(&self.families).expect("gathering leaves out empty families")
    }

    pub fn figures(&self, before: Option<&Self>, node: &str, at: Timestamp) -> Figures {
        let open = |transport| self.value("connections", transport);
        let venue = |name: &str| VenueFigures {
            loaded_spaces: self.value("loaded_spaces", name),
            followers: self.value("followers", name),
            follower_lag_events: self.value("follower_lag_events", name),
            events_stored: self.value("events_stored_total", name),
            deliveries: self.value("deliveries_total", name),
            append_conflicts: self.value("append_conflicts_total", name),
        };
        let all = |name| self.values(name).map(|(label, value)| (label.into(), value)).collect();
        let started = self.values("process_start_time_seconds").next();
        Figures {
            node: node.into(),
            at,
            connections: Connections {
                websocket: open(WEBSOCKET),
                sse: open(SSE),
                poll: open(POLL),
                http: open(HTTP),
            },
            per_second: before.map(|before| self.rates(before)),
            commit_latency: before.and_then(|before| self.latency("commit_seconds", before)),
            delivery_latency: before.and_then(|before| self.latency("delivery_seconds", before)),
            queued_writes: self.total("queued_writes"),
            fanout_buffer_bytes: self.total("fanout_buffer_bytes"),
            incoming_bytes: self.total("incoming_bytes"),
            venues: self.values("loaded_spaces").map(|(name, _)| (name.into(), venue(name))).collect(),
            resyncs: all("resyncs_total"),
            refusals: all("refusals_total"),
            process: started.map(|(_, seconds)| Process {
                started_at: Timestamp::from_millis(seconds as i64 * 1000),
                resident_bytes: self.total("process_resident_memory_bytes"),
                open_files: self.total("process_open_fds"),
                max_open_files: self.total("process_max_fds"),
            }),
        }
    }

    fn rates(&self, before: &Self) -> Rates {
        let seconds = (self.taken - before.taken).as_secs_f64().max(0.001);
        let rate = |name| rounded((self.total(name) - before.total(name)) as f64 / seconds);
        Rates {
            requests: rate("requests_total"),
            events_stored: rate("events_stored_total"),
            deliveries: rate("deliveries_total"),
            refusals: rate("refusals_total"),
            resyncs: rate("resyncs_total"),
            append_conflicts: rate("append_conflicts_total"),
        }
    }

    fn latency(&self, name: &str, before: &Self) -> Option<Latency> {
        let (now, before) = (self.buckets(name), before.buckets(name));
        Latency::of(&std::array::from_fn(|bucket| now[bucket] - before[bucket]))
    }

    /// A histogram, summed over its labels.
    fn buckets(&self, name: &str) -> Buckets {
        let mut sums = Buckets::default();
        for histogram in self.series(name).iter().map(Metric::get_histogram) {
            let bounded = histogram.get_bucket().iter().map(|bucket| bucket.cumulative_count());
            sums.iter_mut().zip(bounded.chain([histogram.get_sample_count()])).for_each(|(sum, n)| *sum += n);
        }
        sums
    }

    fn series(&self, name: &str) -> &[Metric] {
        let is_named = |family: &&MetricFamily| family.name().trim_start_matches("tidewire_") == name;
        self.families.iter().find(is_named).map_or(&[], MetricFamily::get_metric)
    }

    /// Each series of a counter or a gauge, with its one label.
    fn values(&self, name: &str) -> impl Iterator<Item = (&str, u64)> {
        self.series(name).iter().map(|series| {
            let label = series.get_label().first().map_or("", |label| label.value());
            (label, series.get_counter().get_value().max(series.get_gauge().get_value()) as u64)
        })
    }

    fn value(&self, name: &str, label: &str) -> u64 {
        self.values(name).find(|&(each, _)| each == label).map_or(0, |(_, value)| value)
    }

    fn total(&self, name: &str) -> u64 {
        self.values(name).map(|(_, value)| value).sum()
    }
}

/// How many samples lie at or below each bound, and then how many there are.
type Buckets = [u64; LATENCY_SECONDS.len() + 1];

impl Latency {
    fn of(buckets: &Buckets) -> Option<Self> {
        let samples = *buckets.last().filter(|&&samples| samples > 0)?;
        // As Prometheus does: samples spread evenly over their bucket, and none is past the last bound.
        let quantile = |share: f64| {
            let rank = share * samples as f64;
            let at = buckets.partition_point(|&count| (count as f64) < rank);
            let (low, below) = at.checked_sub(1).map_or((0.0, 0), |at| (LATENCY_SECONDS[at], buckets[at]));
            let high = LATENCY_SECONDS.get(at).unwrap_or(&low);
            rounded(1000.0 * (low + (high - low) * (rank - below as f64) / (buckets[at] - below) as f64))
        };
        Some(Self { p50_ms: quantile(0.5), p99_ms: quantile(0.99), samples })
    }
}

fn rounded(value: f64) -> f64 {
    (value * 1000.0).round() / 1000.0
}

#[cfg(test)]
mod tests {
    use super::*;

    fn latency(seconds: &[f64]) -> Option<Latency> {
        let bound = |bucket: usize| *LATENCY_SECONDS.get(bucket).unwrap_or(&f64::INFINITY);
        Latency::of(&std::array::from_fn(|at| {
            seconds.iter().filter(|&&each| each <= bound(at)).count() as u64
        }))
    }

    #[test]
    fn a_quantile_lies_in_the_bucket_of_its_sample() {
        assert_eq!(latency(&[]), None);
        assert_eq!(latency(&[0.007, 0.008]), Some(Latency { p50_ms: 7.5, p99_ms: 9.95, samples: 2 }));
        assert_eq!(latency(&[0.0, 60.0]), Some(Latency { p50_ms: 0.05, p99_ms: 10_000.0, samples: 2 }));
    }
}
