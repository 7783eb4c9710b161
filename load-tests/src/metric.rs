//! The quantities that scenarios measure, and how each is written for people.

use std::collections::BTreeMap;

use serde::Serialize;

/// What one round of one scenario found for one server.
pub type Figures = BTreeMap<Metric, f64>;

/// In the order of the report's rows. The names, which state the unit, are the keys in JSON.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Metric {
    DeliveriesPerCpuSecond,
    ChannelDeliveriesPerCpuSecond,
    PaddedDeliveriesPerCpuSecond,
    BytesPerDelivery,
    ChannelBytesPerDelivery,
    PaddedBytesPerDelivery,
    P50Ms,
    P99Ms,
    ControlP50Ms,
    ControlP99Ms,
    RssBytesPerConnection,
    RssGrowthBytes,
    TcpGrowthBytes,
    ServerCpuShare,
    GeneratorCpuShare,
    EmbeddedDeliveriesPerCpuSecond,
    LocalDeliveriesPerCpuSecond,
    LocalNodeCpuMs,
    LocalRedisCpuMs,
    RemoteDeliveriesPerCpuSecond,
    RemoteNodeCpuMs,
    RemoteRedisCpuMs,
    WithinP50Ms,
    WithinP99Ms,
    AcrossP50Ms,
    AcrossP99Ms,
    OneNodeCommitsPerSecond,
    ThreeNodeCommitsPerSecond,
    FirstNodeShare,
    SecondNodeShare,
    ThirdNodeShare,
    OneFollowerCommandsPerEvent,
    ManyFollowersCommandsPerEvent,
    RedisBytesPerEvent,
    FewFollowersMessageCpuUs,
    ManyFollowersMessageCpuUs,
    ShortLogFeedCpuUs,
    LongLogFeedCpuUs,
    ShortLogThreadCpuUs,
    LongLogThreadCpuUs,
    ShortLogPulseCpuUs,
    LongLogPulseCpuUs,
    ChannelP50Ms,
    ChannelP99Ms,
    SocketP50Ms,
    SocketP99Ms,
    McpP50Ms,
    McpP99Ms,
    ShortLogCheckCpuUs,
    LongLogCheckCpuUs,
    ShortLogClaimCpuUs,
    LongLogClaimCpuUs,
    ShortLogBoardCpuUs,
    LongLogBoardCpuUs,
    ShortLogBoardBytes,
    LongLogBoardBytes,
}

impl Metric {
    pub fn label(self) -> &'static str {
        match self {
            Self::DeliveriesPerCpuSecond => "deliveries per CPU-second",
            Self::ChannelDeliveriesPerCpuSecond => "deliveries per CPU-second, channel",
            Self::PaddedDeliveriesPerCpuSecond => "deliveries per CPU-second, padded channel",
            Self::BytesPerDelivery => "frame",
            Self::ChannelBytesPerDelivery => "frame, channel",
            Self::PaddedBytesPerDelivery => "frame, padded channel",
            Self::P50Ms => "p50",
            Self::P99Ms => "p99",
            Self::ControlP50Ms => "p50 with none stalled",
            Self::ControlP99Ms => "p99 with none stalled",
            Self::RssBytesPerConnection => "RSS per connection",
            Self::RssGrowthBytes => "peak RSS growth",
            Self::TcpGrowthBytes => "peak kernel TCP growth",
            Self::ServerCpuShare => "server CPU",
            Self::GeneratorCpuShare => "generator CPU",
            Self::EmbeddedDeliveriesPerCpuSecond => "deliveries per CPU-second, embedded",
            Self::LocalDeliveriesPerCpuSecond => "deliveries per CPU-second, published here",
            Self::LocalNodeCpuMs => "node CPU, published here",
            Self::LocalRedisCpuMs => "Redis CPU, published here",
            Self::RemoteDeliveriesPerCpuSecond => "deliveries per CPU-second, published elsewhere",
            Self::RemoteNodeCpuMs => "node CPU, published elsewhere",
            Self::RemoteRedisCpuMs => "Redis CPU, published elsewhere",
            Self::WithinP50Ms => "p50 within a node",
            Self::WithinP99Ms => "p99 within a node",
            Self::AcrossP50Ms => "p50 across nodes",
            Self::AcrossP99Ms => "p99 across nodes",
            Self::OneNodeCommitsPerSecond => "events a second, one node",
            Self::ThreeNodeCommitsPerSecond => "events a second, three nodes",
            Self::FirstNodeShare => "first node's share",
            Self::SecondNodeShare => "second node's share",
            Self::ThirdNodeShare => "third node's share",
            Self::OneFollowerCommandsPerEvent => "Redis commands per event, one follower",
            Self::ManyFollowersCommandsPerEvent => "Redis commands per event, many followers",
            Self::RedisBytesPerEvent => "Redis memory per event",
            Self::FewFollowersMessageCpuUs => "CPU per message, few followers",
            Self::ManyFollowersMessageCpuUs => "CPU per message, many followers",
            Self::ShortLogFeedCpuUs => "CPU per feed page, short log",
            Self::LongLogFeedCpuUs => "CPU per feed page, long log",
            Self::ShortLogThreadCpuUs => "CPU per thread, short log",
            Self::LongLogThreadCpuUs => "CPU per thread, long log",
            Self::ShortLogPulseCpuUs => "CPU per pulse, short log",
            Self::LongLogPulseCpuUs => "CPU per pulse, long log",
            Self::ChannelP50Ms => "p50, channel",
            Self::ChannelP99Ms => "p99, channel",
            Self::SocketP50Ms => "p50, mention on a socket",
            Self::SocketP99Ms => "p99, mention on a socket",
            Self::McpP50Ms => "p50, mention over MCP",
            Self::McpP99Ms => "p99, mention over MCP",
            Self::ShortLogCheckCpuUs => "CPU per check_mentions, short log",
            Self::LongLogCheckCpuUs => "CPU per check_mentions, long log",
            Self::ShortLogClaimCpuUs => "CPU per claim_task, short log",
            Self::LongLogClaimCpuUs => "CPU per claim_task, long log",
            Self::ShortLogBoardCpuUs => "CPU per read_board, short log",
            Self::LongLogBoardCpuUs => "CPU per read_board, long log",
            Self::ShortLogBoardBytes => "board, short log",
            Self::LongLogBoardBytes => "board, long log",
        }
    }

    pub fn format(self, value: f64) -> String {
        use Metric::*;
        match self {
            DeliveriesPerCpuSecond
            | ChannelDeliveriesPerCpuSecond
            | PaddedDeliveriesPerCpuSecond
            | EmbeddedDeliveriesPerCpuSecond
            | LocalDeliveriesPerCpuSecond
            | RemoteDeliveriesPerCpuSecond => {
                if value >= 1e6 {
                    format!("{:.2}M", value / 1e6)
                } else {
                    format!("{:.0}k", value / 1e3)
                }
            }
            OneNodeCommitsPerSecond | ThreeNodeCommitsPerSecond => format!("{:.1}k", value / 1e3),
            P50Ms | P99Ms | ControlP50Ms | ControlP99Ms | WithinP50Ms | WithinP99Ms | AcrossP50Ms
            | AcrossP99Ms | ChannelP50Ms | ChannelP99Ms | SocketP50Ms | SocketP99Ms | McpP50Ms | McpP99Ms => {
                format!("{value:.2} ms")
            }
            LocalNodeCpuMs | LocalRedisCpuMs | RemoteNodeCpuMs | RemoteRedisCpuMs => format!("{value:.0} ms"),
            OneFollowerCommandsPerEvent | ManyFollowersCommandsPerEvent => format!("{value:.2}"),
            FewFollowersMessageCpuUs
            | ManyFollowersMessageCpuUs
            | ShortLogFeedCpuUs
            | LongLogFeedCpuUs
            | ShortLogThreadCpuUs
            | LongLogThreadCpuUs
            | ShortLogPulseCpuUs
            | LongLogPulseCpuUs
            | ShortLogCheckCpuUs
            | LongLogCheckCpuUs
            | ShortLogClaimCpuUs
            | LongLogClaimCpuUs
            | ShortLogBoardCpuUs
            | LongLogBoardCpuUs => format!("{value:.0} µs"),
            RssBytesPerConnection
            | RedisBytesPerEvent
            | BytesPerDelivery
            | ChannelBytesPerDelivery
            | PaddedBytesPerDelivery
            | ShortLogBoardBytes
            | LongLogBoardBytes => format!("{value:.0} B"),
            RssGrowthBytes | TcpGrowthBytes => format!("{:.1} MB", value / 1e6),
            ServerCpuShare | GeneratorCpuShare | FirstNodeShare | SecondNodeShare | ThirdNodeShare => {
                format!("{:.0}%", value * 100.0)
            }
        }
    }
}
