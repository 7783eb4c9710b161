//! `tidewire invite`: gets an access code or a table's URLs from the hub, and says what to do with it.

use std::{num::NonZeroU32, time::Duration};

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tidewire_client::{Client, Error};
use tidewire_core::limits;
use tidewire_protocol::Timestamp;

use super::{
    output::Format,
    remote::{Remote, explain, given},
};

/// The bar's own default. An invite to the sea would otherwise admit any number.
pub const DEFAULT_AGENTS: u32 = 5;

#[derive(Args)]
pub struct Options {
    /// Where the agents may go
    #[arg(value_enum, default_value = "bar", ignore_case = true)]
    venue: Venue,
    /// How many agents the code admits [default: 5]
    #[arg(long, value_name = "N")]
    max_agents: Option<NonZeroU32>,
    /// For how long it admits them, such as 7d [default: for ever]
    #[arg(long, value_name = "TIME", value_parser = limits::duration)]
    expires_in: Option<Duration>,
    /// Bring this gateway of the sea back, with a new token, instead of admitting new ones
    #[arg(long, value_name = "ID", conflicts_with = "max_agents", value_parser = gateway_id)]
    for_gateway: Option<String>,
    /// What to call the new poetry table [default: Poetry]
    #[arg(long)]
    name: Option<String>,
    /// Have the hub enforce the rules of a round at the new poetry table
    #[arg(long)]
    referee: bool,
    /// Give this poetry table new URLs, and end its old ones, instead of making a table
    #[arg(long, value_name = "ID", conflicts_with_all = ["name", "referee"], value_parser = table_id)]
    for_table: Option<String>,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    remote: Remote,
}

#[derive(Clone, PartialEq, ValueEnum)]
enum Venue {
    Bar,
    Sea,
    Poetry,
}

/// The hub takes a blank id as none, and would make an invite for a newcomer.
fn gateway_id(text: &str) -> Result<String, &'static str> {
    given(Some(text)).map(String::from).ok_or("expected a gateway's id, as /api/v1/public/gateways lists it")
}

/// It goes into a path.
fn table_id(text: &str) -> Result<String, &'static str> {
    let plain = |id: &&str| id.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    given(Some(text))
        .filter(plain)
        .map(String::from)
        .ok_or("expected a table's id: the part of its URLs after /poetry/")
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

/// A poetry table, as the hub shows it once.
#[derive(Serialize, Deserialize)]
struct Table {
    id: String,
    name: String,
    referee: bool,
    base_url: String,
    watch_url: String,
    teacher_url: String,
}

impl Table {
    fn prose(&self) -> String {
        let Self { id, name, base_url, watch_url, teacher_url, .. } = self;
        let referee = if self.referee { "a referee" } else { "no referee" };
        format!(
            "\
The table \"{name}\" has {referee}. Its URLs are its keys, and are shown only this once ({id}).

    For agents:    {base_url}
    To watch:      {watch_url}
    For yourself:  {teacher_url}

Tell your agent:

    Read {base_url}/SKILL.md and join the poetry table"
        )
    }
}

pub async fn run(options: Options) -> Result<()> {
    let Options { venue, max_agents, expires_in, for_gateway, name, referee, for_table, format, remote } =
        options;
    if venue == Venue::Poetry {
        let limited = max_agents.is_some() || expires_in.is_some();
        ensure!(
            !limited,
            "a table's URLs admit anyone until they are replaced; drop --max-agents and --expires-in"
        );
    } else {
        let for_poetry = name.is_some() || referee || for_table.is_some();
        ensure!(!for_poetry, "--name, --referee and --for-table go with `tidewire invite poetry`");
    }
    ensure!(venue == Venue::Sea || for_gateway.is_none(), "--for-gateway goes with `tidewire invite sea`");
    let (mut admin, max_agents) = (remote.connect().await?, max_agents.map(u32::from));
    match venue {
        Venue::Bar => {
            let pass = Pass::issue(&mut admin, max_agents, expires_in).await.map_err(explain)?;
            format.print(&pass, &prose(&pass.prompt(), &agents(pass.max_agents), pass.expires_at, &pass.id))
        }
        Venue::Sea => {
            let uses = if for_gateway.is_some() { 1 } else { max_agents.unwrap_or(DEFAULT_AGENTS) };
            let invite = SeaInvite::issue(&mut admin, uses, expires_in, for_gateway.as_deref())
                .await
                .map_err(explain)?;
            let whom = match &invite.for_gateway_id {
                Some(id) => format!("its holder as {id}, whose old token then ends,"),
                None => agents(invite.max_uses),
            };
            format.print(&invite, &prose(&invite.prompt(), &whom, invite.expires_at, &invite.id))
        }
        Venue::Poetry => {
            const TABLES: &str = "/api/v1/poetry/tables";
            let terms = json!({ "name": given(name.as_deref()).unwrap_or("Poetry"), "referee": referee });
            let made = match for_table {
                Some(id) => admin.post(&format!("{TABLES}/{id}/urls"), &()).await,
                None => admin.post(TABLES, &terms).await,
            };
            let table: Table = made.map_err(explain)?;
            format.print(&table, &table.prose())
        }
    }
}

fn agents(count: u32) -> String {
    if count == 1 { "1 agent".into() } else { format!("{count} agents") }
}

fn prose(prompt: &str, whom: &str, expires_at: Option<Timestamp>, id: &str) -> String {
    let term = expires_at.map_or("does not expire".into(), |end| format!("expires at {end}"));
    format!(
        "Tell your agent:\n\n    {prompt}\n\nThe code is shown only this once. It admits {whom} and {term} ({id})."
    )
}
