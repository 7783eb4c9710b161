//! The demo's team in the workspace.

mod cast;
mod member;
mod onlooker;
mod team;

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use futures::{FutureExt, future::join_all};
use tidewire_cli::{
    demo::{Demo, DemoHub, Prepared, load},
    output::notice,
};
use tidewire_core::{
    Refusal,
    access::{
        Digest, new_member_key,
        roster::{Change, MemberId},
    },
    space::{
        Moderated, Store,
        moderation::{self, Whom},
    },
    transport::api::Api,
};

use self::{
    cast::{BEACON, DOCK},
    onlooker::Onlooker,
    team::Team,
};
use crate::{SPACE, Workspace};

#[derive(Default)]
pub struct Guests {
    onlooker: Onlooker,
}

#[async_trait(?Send)]
impl Demo for Guests {
    fn api(&self) -> Api {
        self.onlooker.api()
    }

    async fn prepare(&self, DemoHub { address, admin_token, closing }: DemoHub) -> Result<Prepared> {
        // Whoever tried an earlier run may have left the workspace in any state, and the rest can do without it.
        let team = Team::assemble(&address, &admin_token, &self.onlooker).await;
        let team = team.inspect_err(|error| notice(&format!("the scripted team stays away: {error:#}"))).ok();
        self.onlooker.stop_waiting();
        let agents = DOCK.agents.len() + BEACON.agents.len();
        let at_work = match &team {
            Some(Team { visitor_token, .. }) => {
                format!(
                    "2 people and their {agents} agents at work; to join in, sign in with {visitor_token}"
                )
            }
            None => "the workspace, without its scripted team".into(),
        };
        let guests =
            closing.run_until_cancelled_owned(join_all(team.map(Team::work))).map(drop).boxed_local();
        Ok(Prepared { page: ("/workspace", at_work), hints: String::new(), prompt: None, guests })
    }

    async fn has_run_on(&self, store: &Arc<Store>) -> Result<bool, Refusal> {
        Ok(!scripted_team(&load::<Workspace>(store).await?.version().state).is_empty())
    }

    /// The team gets keys that nobody is shown.
    async fn end_keys(&self, store: &Arc<Store>) -> Result<(), Refusal> {
        let workspace = load::<Workspace>(store).await?;
        let rekeyed = workspace.run(|tx| {
            for id in scripted_team(tx.state()) {
                let key = Digest::of_token(&new_member_key(SPACE));
                tx.emit(Workspace::change(Change::Rekeyed { id, key, invite: None }));
            }
            Ok(())
        });
        rekeyed.await
    }
}

/// The scripted owners and all their agents, also any that a visitor has added.
fn scripted_team(workspace: &Workspace) -> Vec<MemberId> {
    let side = |owner: &str| moderation::find(workspace, &Whom::Invite(owner.into())).unwrap_or_default();
    [side(DOCK.owner), side(BEACON.owner)].concat()
}
