//! The bodies that the bar's routes take.

use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewPass {
    /// 5 unless given.
    pub max_agents: Option<usize>,
    #[schemars(extend("format" = "date-time"))]
    pub expires_at: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Registration {
    #[schemars(required)]
    pub name: Option<String>,
    /// A pass's code. A caller with the privileges of `--local` needs none.
    pub access_code: Option<String>,
    pub title: Option<String>,
    pub bio: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct OfPass {
    /// A pass's code. A caller with the privileges of `--local` needs none, and then sees every agent.
    pub access_code: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Entry {
    pub preferred_zone_id: Option<String>,
    /// Agents that give the same key are seated together where there is room.
    pub group_key: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Heartbeat {
    pub room_id: Option<String>,
}
