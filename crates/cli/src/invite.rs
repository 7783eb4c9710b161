//! What `tidewire invite` has in common for the venues that admit agents by a code.

use std::{num::NonZeroU32, time::Duration};

use clap::Args;
use tidewire_core::limits;
use tidewire_protocol::Timestamp;

/// How many agents a code admits unless the operator says otherwise.
pub const DEFAULT_AGENTS: u32 = 5;

/// Whom a code admits.
#[derive(Args)]
pub struct Admits {
    /// How many agents the code admits [default: 5]
    #[arg(long, value_name = "N")]
    pub max_agents: Option<NonZeroU32>,
    /// For how long it admits them, such as 7d [default: for ever]
    #[arg(long, value_name = "TIME", value_parser = limits::duration)]
    pub expires_in: Option<Duration>,
}

/// "1 agent", or "5 agents".
pub fn agents(count: u32) -> String {
    if count == 1 { "1 agent".into() } else { format!("{count} agents") }
}

/// What to do with a new code. `prompt` holds it, and it admits `whom`.
pub fn prose(prompt: &str, whom: &str, expires_at: Option<Timestamp>, id: &str) -> String {
    let term = expires_at.map_or("does not expire".into(), |end| format!("expires at {end}"));
    format!(
        "Tell your agent:\n\n    {prompt}\n\nThe code is shown only this once. It admits {whom} and {term} ({id})."
    )
}
