//! The memory and the descriptors of one process over time.

use std::{fs, time::Duration};

use anyhow::Result;
use nix::unistd::Pid;

use crate::host;

const INTERVAL: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
pub struct Sample {
    /// Since the run began.
    pub at: Duration,
    pub megabytes: f64,
    pub descriptors: f64,
}

#[derive(Default)]
pub struct Trend(Vec<Sample>);

impl Trend {
    /// Takes a sample, if one is due.
    pub fn sample(&mut self, process: Pid, at: Duration) -> Result<()> {
        if self.0.last().is_none_or(|last| at >= last.at + INTERVAL) {
            let descriptors = fs::read_dir(format!("/proc/{process}/fd"))?.count() as f64;
            self.0.push(Sample { at, megabytes: host::resident_bytes(process)? / 1e6, descriptors });
        }
        Ok(())
    }

    /// Up to `count` spans of like length, oldest first.
    pub fn spans(&self, count: usize) -> impl Iterator<Item = &[Sample]> {
        self.0.chunks(self.0.len().div_ceil(count).max(1))
    }

    /// The least-squares slope over the later half, when caches have had time to fill.
    pub fn rise_per_minute(&self, figure: fn(&Sample) -> f64) -> Option<f64> {
        let later = &self.0[self.0.len() / 2..];
        let minutes = |sample: &Sample| sample.at.as_secs_f64() / 60.0;
        let middle = later.iter().map(minutes).sum::<f64>() / later.len() as f64;
        let moment = |of: &dyn Fn(&Sample) -> f64| -> f64 {
            later.iter().map(|sample| (minutes(sample) - middle) * of(sample)).sum()
        };
        (later.len() > 1).then(|| moment(&figure) / moment(&minutes))
    }
}

/// Of a span that is not empty. Clients come and go, so a single sample says little.
pub fn median(span: &[Sample], figure: fn(&Sample) -> f64) -> f64 {
    let mut values: Vec<_> = span.iter().map(figure).collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_leak_shows_as_a_rise_and_a_cache_that_has_filled_does_not() {
        let sample = |minute: u32| Sample {
            at: Duration::from_secs(60) * minute,
            megabytes: minute.min(8).into(),
            descriptors: (40 + 3 * minute).into(),
        };
        let trend = Trend((0..20).map(sample).collect());
        assert!(trend.rise_per_minute(|sample| sample.megabytes).unwrap().abs() < 1e-9);
        assert!((trend.rise_per_minute(|sample| sample.descriptors).unwrap() - 3.0).abs() < 1e-9);
        assert_eq!(Trend::default().rise_per_minute(|sample| sample.megabytes), None);
    }
}
