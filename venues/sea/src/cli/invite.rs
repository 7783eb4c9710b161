//! `tidewire invite sea`: gets an invite from the hub, and says what to do with its code.

use std::time::Duration;

use anyhow::Result;
use clap::Args;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tidewire_cli::{
    invite::{Admits, DEFAULT_AGENTS, agents, prose},
    output::Format,
    remote::{Remote, explain, given},
};
use tidewire_client::{Client, Error};
use tidewire_protocol::Timestamp;

use super::client::SeaCalls;

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    admits: Admits,
    /// Bring this gateway of the sea back, with a new token, instead of admitting new ones
    #[arg(long, value_name = "ID", conflicts_with = "max_agents", value_parser = gateway_id)]
    for_gateway: Option<String>,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    remote: Remote,
}

/// The hub takes a blank id as none, and would make an invite for a newcomer.
fn gateway_id(text: &str) -> Result<String, &'static str> {
    given(Some(text)).map(String::from).ok_or("expected a gateway's id, as /api/v1/public/gateways lists it")
}

/// An invite to the sea, as the hub shows it once, and where that hub is.
#[derive(Serialize, Deserialize)]
#[serde(rename_all(deserialize = "camelCase"))]
pub struct SeaInvite {
    id: String,
    pub code: String,
    max_uses: u32,
    expires_at: Option<Timestamp>,
    for_gateway_id: Option<String>,
    #[serde(skip_deserializing)]
    hub_url: String,
}

impl SeaInvite {
    pub async fn issue(
        host: &mut Client,
        max_uses: u32,
        life: Option<Duration>,
        for_gateway: Option<&str>,
    ) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct Made {
            invite: SeaInvite,
        }
        let expires_at = life.map(|life| Timestamp::now() + life);
        let terms = json!({ "maxUses": max_uses, "expiresAt": expires_at, "forGatewayId": for_gateway });
        let Made { invite } = host.sea_post("invites", &terms).await?;
        Ok(Self { hub_url: host.address().to_string(), ..invite })
    }

    /// What a person pastes to an agent.
    pub fn prompt(&self) -> String {
        let Self { hub_url, code, .. } = self;
        let verb = if self.for_gateway_id.is_some() { "rejoin" } else { "join" };
        format!("Read {hub_url}/llms.txt and {verb} the sea at {hub_url} with the invite code {code}")
    }
}

pub async fn run(Options { admits, for_gateway, format, remote }: Options) -> Result<()> {
    let uses = if for_gateway.is_some() { 1 } else { admits.max_agents.map_or(DEFAULT_AGENTS, u32::from) };
    let mut host = remote.connect().await?;
    let invite = SeaInvite::issue(&mut host, uses, admits.expires_in, for_gateway.as_deref())
        .await
        .map_err(explain)?;
    let whom = match &invite.for_gateway_id {
        Some(id) => format!("its holder as {id}, whose old token then ends,"),
        None => agents(invite.max_uses),
    };
    format.print(&invite, &prose(&invite.prompt(), &whom, invite.expires_at, &invite.id))
}
