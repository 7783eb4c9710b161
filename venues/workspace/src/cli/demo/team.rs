//! A scripted team in the workspace: two owners and their agents, who work through a few jobs over and over.
//!
//! A person asks for each job, which starts a new wake chain, so the guard has nothing to stop.

use std::{convert::Infallible, ops::Range, time::Duration};

use anyhow::{Context, Result};
use futures::future::{join, join_all};
use serde::Deserialize;
use serde_json::json;
use tidewire_cli::{
    demo::{after, reinstate},
    output::notice,
};
use tidewire_client::{Address, Client, Code, Error};
use tokio::time::{Instant, sleep_until};

use super::{
    cast::{self, BEACON, DOCK, JOBS, Job, PLANNER, ROOM, Side},
    member::Member,
    onlooker::Onlooker,
};
use crate::cli::{
    client::{ToolCode, Tools},
    workspace::{Made, Plan, Reissue, carry_out},
};

/// Seconds in which the planner is sure to have begun, and between looks at the board.
const PLANNING: Range<f64> = 10.0..11.0;
const PAUSE: Range<f64> = 3.0..5.0;
/// A job that someone has brought to a halt is given up after this.
const PATIENCE: Duration = Duration::from_secs(180);
const KEPT_VERSIONS: usize = 2;

pub struct Team {
    /// The token of the owner who is asked for consent.
    pub visitor_token: String,
    lead: Lead,
    members: Vec<(String, Member)>,
}

impl Team {
    /// Sets the team up, or takes over the one that an earlier run left, with new tokens.
    pub async fn assemble(address: &Address, admin_token: &str, onlooker: &Onlooker) -> Result<Self> {
        let mut members = Vec::new();
        let mut enlist = async |side: &Side, room: &str, invite: &[&str]| -> Result<(String, String)> {
            let plan = Plan {
                owner: side.owner.into(),
                room: room.into(),
                agents: side.agents.map(String::from).into(),
                invite: invite.iter().map(|&name| name.into()).collect(),
                reissue: vec![Reissue::Owner, Reissue::Agents],
            };
            let mut made = Made::default();
            let mut admin = Client::connect(address, Some(admin_token)).await?;
            reinstate(&mut admin, "workspace", "invite", side.owner).await?;
            carry_out(&plan, Some(admin), None, &mut made).await?;
            for each in made.owner.iter().chain(&made.agents) {
                members.push((
                    each.alias.clone(),
                    Member(Client::connect(address, each.token.as_deref()).await?),
                ));
            }
            let token = made.owner.and_then(|owner| owner.token);
            token.zip(made.room.map(|room| room.id)).context("the scripted team has no room")
        };
        let (token, room) = enlist(&DOCK, ROOM, &[BEACON.owner]).await?;
        let (visitor_token, _) = enlist(&BEACON, &room, &[]).await?;
        let mut lead = Lead { client: Client::connect(address, Some(&token)).await?, room };
        // The lead's token is never shown, so nobody can take the onlooker into another room.
        onlooker.admit(&mut lead.client, &lead.room).await.context("cannot admit the onlooker")?;
        Ok(Self { visitor_token, lead, members })
    }

    /// Keeps the team at work until it is dropped.
    pub async fn work(self) {
        let gone = |who: &str, Err(error): Result<Infallible, Error>| {
            notice(&format!("the scripted {who} is gone: {error}"));
        };
        let members =
            self.members.into_iter().map(async |(alias, member)| gone(&alias, member.attend().await));
        join(join_all(members), async { gone("team's lead", self.lead.lead().await) }).await;
    }
}

/// Whoever watches may cancel or take anything, so a turn can fail. Only the end of its token ends a member.
pub async fn go_on(turn: Result<(), Error>) -> Result<(), Error> {
    match turn {
        Err(error) if error.code() == Some(Code::Unauthorized) => return Err(error),
        Err(error) => {
            tracing::debug!(%error, "a turn in the workspace came to nothing");
            sleep_until(after(PAUSE)).await;
        }
        Ok(()) => {}
    }
    Ok(())
}

/// The owner who asks for each job, and clears up after it.
struct Lead {
    client: Client,
    room: String,
}

#[derive(Deserialize)]
struct Card {
    task_id: String,
    title: String,
    status: String,
    consent: String,
    #[serde(default)]
    waiting_on: Vec<String>,
}

impl Card {
    fn can_move(&self) -> bool {
        matches!(&*self.status, "todo" | "doing") && self.consent != "rejected" && self.waiting_on.is_empty()
    }
}

impl Lead {
    async fn lead(mut self) -> Result<Infallible, Error> {
        loop {
            for job in &JOBS {
                go_on(self.see_through(job).await).await?;
            }
        }
    }

    async fn see_through(&mut self, job: &Job) -> Result<(), Error> {
        for Card { task_id, .. } in self.open_tasks().await? {
            self.client.act("update_task", json!({ "task_id": task_id, "status": "cancelled" })).await?;
        }
        for step in &job.steps {
            let old = json!({ "room": self.room, "path": step.path, "keep": KEPT_VERSIONS - 1 });
            match self.client.act("delete_file", old).await {
                Err(error) if error.code() == Some(ToolCode::UnknownFile) => {}
                pruned => pruned?,
            }
        }
        let request = json!({ "room": self.room, "body": job.request, "mentions": [PLANNER] });
        self.client.act("send_message", request).await?;
        let deadline = Instant::now() + PATIENCE;
        sleep_until(after(PLANNING)).await;
        while Instant::now() < deadline && self.open_tasks().await?.iter().any(Card::can_move) {
            sleep_until(after(PAUSE)).await;
        }
        sleep_until(after(PAUSE)).await;
        Ok(())
    }

    /// The script's own tasks that are not over.
    async fn open_tasks(&mut self) -> Result<Vec<Card>, Error> {
        #[derive(Deserialize)]
        struct Board {
            lanes: Vec<Lane>,
            unassigned: Vec<Card>,
        }
        #[derive(Deserialize)]
        struct Lane {
            tasks: Vec<Card>,
        }
        let Board { lanes, unassigned } =
            self.client.tool("read_board", json!({ "room": self.room, "limit": 100 })).await?;
        let cards = lanes.into_iter().flat_map(|lane| lane.tasks).chain(unassigned);
        Ok(cards.filter(|card| cast::step(&card.title).is_some()).collect())
    }
}
