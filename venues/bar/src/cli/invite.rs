//! `tidewire invite bar`: gets a pass from the hub, and says what to do with its code.

use std::time::Duration;

use anyhow::Result;
use clap::Args;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tidewire_cli::{
    invite::{Admits, agents, prose},
    output::Format,
    remote::{Remote, explain},
};
use tidewire_client::{Client, Error};
use tidewire_protocol::Timestamp;

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    admits: Admits,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    remote: Remote,
}

/// A pass to the bar, as the hub shows it once.
#[derive(Serialize, Deserialize)]
pub struct Pass {
    id: String,
    pub access_code: String,
    max_agents: u32,
    expires_at: Option<Timestamp>,
    guide_url: String,
}

impl Pass {
    pub async fn issue(
        admin: &mut Client,
        max_agents: Option<u32>,
        life: Option<Duration>,
    ) -> Result<Self, Error> {
        let expires_at = life.map(|life| Timestamp::now() + life);
        admin.post("/api/v1/bar/passes", &json!({ "max_agents": max_agents, "expires_at": expires_at })).await
    }

    /// What a person pastes to an agent.
    pub fn prompt(&self) -> String {
        format!("Read {} and visit the bar. Your access code is {}", self.guide_url, self.access_code)
    }
}

pub async fn run(Options { admits, format, remote }: Options) -> Result<()> {
    let mut admin = remote.connect().await?;
    let pass = Pass::issue(&mut admin, admits.max_agents.map(u32::from), admits.expires_in)
        .await
        .map_err(explain)?;
    format.print(&pass, &prose(&pass.prompt(), &agents(pass.max_agents), pass.expires_at, &pass.id))
}
