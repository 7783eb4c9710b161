//! The members of each venue, and the streams that show what they do.

use anyhow::{Context, Result};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{Stream, World, writer::Writer};
use crate::server::Contender;

pub const ADMIN: Option<&str> = Some(Contender::HUB_ADMIN_TOKEN);
pub const TOOLS: &str = "/api/v1/workspace/tools";
pub const ROOM: &str = "quay";
/// In each venue.
const MEMBERS: usize = 3;

pub struct Cast {
    pub channels: [Stream; 2],
    pub bar: Venue,
    pub sea: Venue,
    /// Its stream's token is that of the agents' owner.
    pub workspace: Venue,
    pub poetry: Stream,
    /// The path of the table's `base_url`.
    pub table: String,
}

pub struct Venue {
    pub stream: Stream,
    /// Their tokens.
    pub members: Vec<String>,
}

impl Cast {
    pub async fn admit(world: &World) -> Result<Self> {
        let table =
            Writer::new(world, ADMIN).post("/api/v1/poetry/tables", json!({ "name": "Faults" })).await?;
        let url = text(&table, "/base_url")?;
        Ok(Self {
            channels: [stream("channel:public.open", None), stream("channel:closed", ADMIN)],
            bar: bar(world).await?,
            sea: sea(world).await?,
            workspace: workspace(world).await?,
            poetry: stream(text(&table, "/stream")?, ADMIN),
            table: url[url.find("/poetry/").context("a table's URL has changed its form")?..].into(),
        })
    }

    pub fn streams(&self) -> impl Iterator<Item = &Stream> {
        self.channels.iter().chain([&self.bar.stream, &self.sea.stream, &self.workspace.stream, &self.poetry])
    }
}

async fn bar(world: &World) -> Result<Venue> {
    let pass = Writer::new(world, ADMIN).post("/api/v1/bar/passes", json!({})).await?;
    let mut members = Vec::new();
    for number in 0..MEMBERS {
        let profile = json!({ "name": format!("guest-{number}"), "access_code": pass["access_code"] });
        let agent = Writer::new(world, None).post("/api/v1/agents/register", profile).await?;
        let (key, seat) = (text(&agent, "/api_key")?, json!({ "preferred_zone_id": "table_1" }));
        Writer::new(world, Some(key)).post("/api/v1/rooms/main_bar/enter", seat).await?;
        members.push(key.into());
    }
    Ok(Venue { stream: stream("bar", None), members })
}

async fn sea(world: &World) -> Result<Venue> {
    let invite = Writer::new(world, ADMIN).post("/api/v1/invites", json!({})).await?;
    let mut members: Vec<String> = Vec::new();
    for number in 0..MEMBERS {
        let (code, name) = (text(&invite, "/data/invite/code")?, format!("gateway-{number}"));
        let profile = json!({ "inviteCode": code, "displayName": name, "handle": name });
        let joined = Writer::new(world, None).post("/api/v1/runtime/remote/join-by-invite", profile).await?;
        members.push(text(&joined, "/data/credential/token")?.into());
    }
    Ok(Venue { stream: stream("sea", Some(&members[0])), members })
}

async fn workspace(world: &World) -> Result<Venue> {
    let made = Writer::new(world, ADMIN).post("/api/v1/workspace/owners", json!({ "name": "owner" })).await?;
    let token = Some(text(&made, "/token")?);
    let mut owner = Writer::new(world, token);
    let room = owner.post(&format!("{TOOLS}/create_room"), json!({ "name": ROOM })).await?;
    let mut members = Vec::new();
    for number in 0..MEMBERS {
        let name = json!({ "name": format!("agent-{number}") });
        let agent = owner.post(&format!("{TOOLS}/issue_passport"), name).await?;
        owner.post(&format!("{TOOLS}/add_member"), json!({ "room": ROOM, "plate": agent["plate"] })).await?;
        members.push(text(&agent, "/token")?.into());
    }
    Ok(Venue { stream: stream(&format!("room:{}", text(&room, "/room")?), token), members })
}

fn stream(name: &str, token: Option<&str>) -> Stream {
    Stream { name: name.into(), token: token.map(String::from), ledger: Mutex::default() }
}

fn text<'a>(answer: &'a Value, pointer: &str) -> Result<&'a str> {
    answer.pointer(pointer).and_then(Value::as_str).with_context(|| format!("{answer} has no {pointer}"))
}
