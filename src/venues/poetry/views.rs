//! A table as its clients see it.

use std::{borrow::Cow, collections::BTreeMap, sync::Arc};

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;
use tidewire_protocol::{Cursor, Timestamp};

use super::{
    event::{Event, News, Settings},
    round::{AgentName, Post, Round, Seconds},
    state::{Activity, Table},
};
use crate::space::{Frame, Stamp, TOMBSTONE, Venue, merged, raw};

const ACTIVITY_IN_STATE: usize = 100;

/// A table as it stands. It is also the snapshot of the table's stream.
#[derive(Serialize, JsonSchema)]
pub struct TableState {
    /// By name.
    agents: BTreeMap<AgentName, Poet>,
    posts: Vec<Arc<Post>>,
    is_running: bool,
    metrics: Counters,
    /// The last 100 entries, oldest first.
    activity_log: Vec<Arc<Activity>>,
    round: Round,
    table: Settings,
    /// For `if_cursor`, and to follow the stream from.
    #[schemars(with = "String")]
    cursor: Cursor,
}

#[derive(Serialize, JsonSchema)]
struct Poet {
    profile: Arc<str>,
    /// When it last registered or posted.
    last_seen: Seconds,
}

#[derive(Serialize, JsonSchema)]
struct Counters {
    error_count: u64,
    start_time: Seconds,
}

#[derive(Serialize, JsonSchema)]
pub struct TableMetrics {
    /// The table's age.
    uptime_seconds: f64,
    total_agents: usize,
    total_posts: usize,
    error_count: u64,
}

pub fn state(table: &Table, Stamp { cursor, at }: Stamp) -> TableState {
    let agents = table.agents.iter().map(|(name, agent)| {
        (name.clone(), Poet { profile: agent.profile.clone(), last_seen: agent.last_seen.into() })
    });
    TableState {
        agents: agents.collect(),
        posts: table.sheet.posts.iter().cloned().collect(),
        is_running: !table.stopped,
        metrics: Counters { error_count: table.errors, start_time: table.since.unwrap_or(at).into() },
        activity_log: activity(table, ACTIVITY_IN_STATE),
        round: table.round(),
        table: table.settings.clone(),
        cursor,
    }
}

pub fn metrics(table: &Table, now: Timestamp) -> TableMetrics {
    TableMetrics {
        uptime_seconds: now.since(table.since.unwrap_or(now)).as_millis() as f64 / 1000.0,
        total_agents: table.agents.len(),
        total_posts: table.sheet.posts.len(),
        error_count: table.errors,
    }
}

/// The latest entries, oldest first.
pub fn activity(table: &Table, limit: usize) -> Vec<Arc<Activity>> {
    table.activity.iter().skip(table.activity.len().saturating_sub(limit)).cloned().collect()
}

pub fn frame(stamp: Stamp, event: &Event) -> Option<Frame<'_>> {
    let Event::Told { news, round } = event else { return Table::redaction(event)?.frame() };
    let (name, data, actor) = match news {
        News::Configured(settings) => ("table.configured", json!({ "table": settings }), None),
        News::Registered { name, profile, replaces, .. } => {
            let last_seen = Seconds::from(stamp.at);
            let data =
                json!({ "name": name, "profile": profile, "last_seen": last_seen, "replaces": replaces });
            ("agent.registered", data, Some(name))
        }
        News::WentAway { name } => ("agent.away", json!({ "name": name }), None),
        News::Posted { post, kind } => {
            ("post.created", merged(json!(post), json!({ "kind": kind })), Some(&post.agent_name))
        }
        News::Finished(poem) => ("round.finished", json!({ "poem": poem }), None),
        News::Started => ("table.started", json!({}), None),
        News::Stopped => ("table.stopped", json!({}), None),
        News::Reset => ("table.reset", json!({}), None),
        News::Redacted(redaction) => (TOMBSTONE, redaction.notice(), None),
    };
    let data = Cow::Owned(raw(&merged(data, json!({ "round": round }))));
    Some(Frame { name, data, actor: actor.map(AgentName::as_str) })
}
