//! The bodies that the bar's routes take.

use tidewire_core::shapes;

shapes! {
    Deserialize "snake_case";
    #[serde(deny_unknown_fields)]
    NewPass {
        /// 5 unless given.
        max_agents: Option<usize>,
        #[schemars(extend("format" = "date-time"))] expires_at: Option<String>,
    }
    Registration {
        name: String,
        /// A pass's code. A caller with the privileges of `--local` needs none.
        access_code: Option<String>,
        title: Option<String>,
        bio: Option<String>,
    }
    OfPass {
        /// A pass's code. A caller with the privileges of `--local` needs none, and then sees every agent.
        access_code: Option<String>,
    }
    Entry {
        preferred_zone_id: Option<String>,
        /// Agents that give the same key are seated together where there is room.
        group_key: Option<String>,
    }
    Heartbeat { room_id: Option<String> }
}
