//! What Tidewire aims for, and whether a run's medians meet it.
//!
//! Speed is judged only against other figures of the same run, because a
//! machine's own speed drifts too much for a fixed number to mean anything.

use serde::Serialize;

use crate::{
    metric::Metric::{self, *},
    results::Results,
    scenario::Scenario::{self, *},
    server::Contender,
};

/// Leaves room for drift between two measurements. A cost that followed the load would be 10 or 100 times.
const ABOUT_THE_SAME: f64 = 1.25;

const TARGETS: [(Scenario, Metric, Bound); 26] = [
    (Paced, DeliveriesPerCpuSecond, Bound::AtLeastTimesBun(0.85)),
    (Busy, P50Ms, Bound::AtMostTimesBun(1.0)),
    (Burst, DeliveriesPerCpuSecond, Bound::AtLeastTimesBun(2.0)),
    (Idle, RssBytesPerConnection, Bound::AtMostTimesBun(2.0)),
    (Stalled, RssGrowthBytes, Bound::Below(64e6)),
    (Stalled, TcpGrowthBytes, Bound::Below(200e6)),
    (Stalled, P50Ms, Bound::Near { control: ControlP50Ms, factor: 1.25, slack: 1.0 }),
    // A tail rests on a few slow fsyncs, so two like runs differ more there.
    (Stalled, P99Ms, Bound::Near { control: ControlP99Ms, factor: 1.5, slack: 5.0 }),
    (ClusterBurst, LocalDeliveriesPerCpuSecond, Bound::AtLeastTimesOwn(0.8, EmbeddedDeliveriesPerCpuSecond)),
    (ClusterBurst, RemoteDeliveriesPerCpuSecond, Bound::AtLeastTimesOwn(0.8, EmbeddedDeliveriesPerCpuSecond)),
    (ClusterCrossing, AcrossP50Ms, Bound::BelowTimesOwn(2.0, WithinP50Ms)),
    (ClusterCrossing, AcrossP99Ms, Bound::BelowTimesOwn(2.0, WithinP99Ms)),
    (ClusterContention, ThreeNodeCommitsPerSecond, Bound::AtLeastTimesOwn(0.5, OneNodeCommitsPerSecond)),
    // Like runs differ a little, by the nodes' periodic calls and by events that share a commit.
    (ClusterCommands, ManyFollowersCommandsPerEvent, Bound::BelowTimesOwn(1.05, OneFollowerCommandsPerEvent)),
    (SeaPaced, DeliveriesPerCpuSecond, Bound::AtLeastTimesOwn(0.7, ChannelDeliveriesPerCpuSecond)),
    (SeaBurst, DeliveriesPerCpuSecond, Bound::AtLeastTimesOwn(0.7, ChannelDeliveriesPerCpuSecond)),
    (SeaDirect, ManyFollowersMessageCpuUs, Bound::BelowTimesOwn(ABOUT_THE_SAME, FewFollowersMessageCpuUs)),
    (SeaHistory, LongLogFeedCpuUs, Bound::BelowTimesOwn(ABOUT_THE_SAME, ShortLogFeedCpuUs)),
    (SeaHistory, LongLogThreadCpuUs, Bound::BelowTimesOwn(ABOUT_THE_SAME, ShortLogThreadCpuUs)),
    (SeaHistory, LongLogPulseCpuUs, Bound::BelowTimesOwn(ABOUT_THE_SAME, ShortLogPulseCpuUs)),
    (WorkspaceMentions, SocketP99Ms, Bound::BelowTimesOwn(3.0, ChannelP99Ms)),
    (WorkspaceMentions, McpP99Ms, Bound::BelowTimesOwn(3.0, ChannelP99Ms)),
    (WorkspaceHistory, LongLogCheckCpuUs, Bound::BelowTimesOwn(ABOUT_THE_SAME, ShortLogCheckCpuUs)),
    (WorkspaceHistory, LongLogClaimCpuUs, Bound::BelowTimesOwn(ABOUT_THE_SAME, ShortLogClaimCpuUs)),
    (WorkspaceHistory, LongLogBoardCpuUs, Bound::BelowTimesOwn(ABOUT_THE_SAME, ShortLogBoardCpuUs)),
    (WorkspaceHistory, LongLogBoardBytes, Bound::BelowTimesOwn(ABOUT_THE_SAME, ShortLogBoardBytes)),
];

#[derive(Clone, Copy)]
enum Bound {
    AtLeastTimesBun(f64),
    AtMostTimesBun(f64),
    Below(f64),
    /// A multiple of another of Tidewire's figures in the same scenario.
    AtLeastTimesOwn(f64, Metric),
    BelowTimesOwn(f64, Metric),
    /// At most `factor` times Tidewire's own `control` figure, plus `slack`.
    Near {
        control: Metric,
        factor: f64,
        slack: f64,
    },
}

#[derive(Serialize)]
pub struct Verdict {
    pub scenario: Scenario,
    pub metric: Metric,
    pub rule: String,
    pub measured: f64,
    /// Absent, as `met` is, when Bun has no figure to compare with.
    pub limit: Option<f64>,
    pub met: Option<bool>,
}

/// Judges the targets of the scenarios that Tidewire ran.
pub fn judge(results: &Results) -> Vec<Verdict> {
    let verdict = |(scenario, metric, bound): (Scenario, Metric, Bound)| {
        let measured = results.median(scenario, Contender::Tidewire, metric)?;
        let limit = bound.limit(results, scenario, metric);
        let met = limit.map(|limit| bound.admits(measured, limit));
        Some(Verdict { scenario, metric, rule: bound.describe(metric), measured, limit, met })
    };
    TARGETS.into_iter().filter_map(verdict).collect()
}

impl Bound {
    fn limit(self, results: &Results, scenario: Scenario, metric: Metric) -> Option<f64> {
        Some(match self {
            Self::AtLeastTimesBun(factor) | Self::AtMostTimesBun(factor) => {
                factor * results.median(scenario, Contender::Bun, metric)?
            }
            Self::Below(limit) => limit,
            Self::AtLeastTimesOwn(factor, control) | Self::BelowTimesOwn(factor, control) => {
                factor * results.median(scenario, Contender::Tidewire, control)?
            }
            Self::Near { control, factor, slack } => {
                factor * results.median(scenario, Contender::Tidewire, control)? + slack
            }
        })
    }

    fn admits(self, measured: f64, limit: f64) -> bool {
        match self {
            Self::AtLeastTimesBun(_) | Self::AtLeastTimesOwn(..) => measured >= limit,
            Self::AtMostTimesBun(_) | Self::Near { .. } => measured <= limit,
            Self::Below(_) | Self::BelowTimesOwn(..) => measured < limit,
        }
    }

    fn describe(self, metric: Metric) -> String {
        match self {
            Self::AtLeastTimesBun(factor) => format!("≥ {factor}× Bun"),
            Self::AtMostTimesBun(factor) => format!("≤ {factor}× Bun"),
            Self::Below(limit) => format!("< {}", metric.format(limit)),
            Self::AtLeastTimesOwn(factor, control) => format!("≥ {factor}× {}", control.label()),
            Self::BelowTimesOwn(factor, control) => format!("< {factor}× {}", control.label()),
            Self::Near { control, factor, slack } => {
                format!("≤ {factor}× {} + {}", control.label(), metric.format(slack))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn burst_is_met(tidewire: &[f64], bun: &[f64]) -> Option<bool> {
        let mut results = Results::default();
        for (contender, rounds) in [(Contender::Tidewire, tidewire), (Contender::Bun, bun)] {
            for &rate in rounds {
                results.outcome_mut(Burst, contender).record([(DeliveriesPerCpuSecond, rate)].into());
            }
        }
        judge(&results)[0].met
    }

    #[test]
    fn one_lucky_round_does_not_meet_a_target() {
        assert_eq!(burst_is_met(&[9.0, 90.0, 8.0], &[5.0; 3]), Some(false));
        assert_eq!(burst_is_met(&[11.0, 1.0, 10.0], &[5.0; 3]), Some(true));
    }

    #[test]
    fn cluster_is_judged_against_the_hub_itself() {
        let is_met = |scenario, figures: [(Metric, f64); 2]| {
            let mut results = Results::default();
            results.outcome_mut(scenario, Contender::Tidewire).record(figures.into());
            judge(&results)[0].met
        };
        let crossing = |across| is_met(ClusterCrossing, [(WithinP50Ms, 1.0), (AcrossP50Ms, across)]);
        assert_eq!([1.9, 2.0].map(crossing), [Some(true), Some(false)]);
        let contention = |three| {
            is_met(ClusterContention, [(OneNodeCommitsPerSecond, 10.0), (ThreeNodeCommitsPerSecond, three)])
        };
        assert_eq!([5.0, 4.9].map(contention), [Some(true), Some(false)]);
    }

    #[test]
    fn target_is_not_judged_without_its_peer() {
        assert_eq!(burst_is_met(&[10.0], &[]), None);
    }
}
