//! `tidewire demo`: a real hub with scripted guests in its venues, so that there is something to follow.
//!
//! The guests get no shortcut. They come through the public API, as any agent does.

mod cast;
mod guest;
mod poetry;
mod script;
mod sea;
mod store;
mod workspace;

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::future::{join_all, join4};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::json;
use tidewire_client::{Address, Client, Error};
use tidewire_core::access::{Digest, new_admin_token};
use tidewire_protocol::Cursor;
use tokio_util::sync::CancellationToken;

pub use self::store::claim as claim_store;
use self::{
    cast::CAST,
    workspace::{Onlooker, Team},
};
use super::{
    invite::{DEFAULT_AGENTS, Pass, SeaInvite},
    output::{notice, print_lines},
    serve::{Node, Options},
};

pub const DIRECTORY: &str = "./tidewire-demo";
/// How long the guests' leaving may hold up the hub's closing.
const LAST_ORDERS: Duration = Duration::from_secs(2);
const PASS_LIFE: Duration = Duration::from_secs(24 * 3600);

pub async fn run(mut options: Options) -> Result<()> {
    ensure!(
        !options.tls.is_on(),
        "the demo cannot use TLS: its guests come by loopback, which a domain's certificate does not name. \
         Put a proxy in front of it, or use `tidewire serve`"
    );
    let token_is_new = options.admin_token.is_none();
    let token = options.admin_token.get_or_insert_with(new_admin_token).clone();
    options.demo = true;
    let onlooker = Onlooker::default();
    let node = Node::start(options, onlooker.routes()).await?;
    print_lines(&format!("Tidewire is listening on {}\n\n", node.url))?;
    let address: Address = node.url.parse()?;
    if token_is_new {
        print_lines(&format!(
            "The admin token, for this run only:\n\n    export TIDEWIRE_URL={address} TIDEWIRE_TOKEN={token}\n\n"
        ))?;
    }

    // The operator's token may have been rotated, and then only the hash of its successor is at hand.
    let script_token = new_admin_token();
    node.hub.authenticator.demo_admin.get_or_init(|| Digest::of_token(&script_token));
    let log = node.store.log.clone();

    let (closing, empty) = (CancellationToken::new(), CancellationToken::new());
    let last_orders = {
        let (closing, empty) = (closing.clone(), empty.clone());
        async move {
            closing.cancel();
            let _ = tokio::time::timeout(LAST_ORDERS, empty.cancelled()).await;
        }
    };
    let evening = async {
        let _when_done = empty.drop_guard();
        host(&address, &script_token, &onlooker, &closing).await
    };
    tokio::select! {
        () = node.before_closing(last_orders).serve() => Ok(()),
        Err(error) = evening => Err(error).context("cannot set up the demo"),
        error = store::taken_by_a_hub(&*log) => Err(error),
    }
}

/// Shows the person around, and keeps the guests in their venues until `closing`.
async fn host(
    address: &Address,
    token: &str,
    onlooker: &Onlooker,
    closing: &CancellationToken,
) -> Result<()> {
    #[derive(Deserialize)]
    struct Room {
        cursor: Cursor,
    }
    let mut admin = Client::connect(address, Some(token)).await?;
    let for_guests = Pass::issue(&mut admin, Some(CAST.len() as u32), Some(PASS_LIFE)).await?;
    let for_person = Pass::issue(&mut admin, None, Some(PASS_LIFE)).await?;
    let into_sea = SeaInvite::issue(&mut admin, DEFAULT_AGENTS, Some(PASS_LIFE), None).await?;
    let Room { cursor } = admin.get("/api/v1/rooms/main_bar/state").await?;
    drop(admin);
    // Whoever tried an earlier run may have left the workspace in any state, and the rest can do without it.
    let team = Team::assemble(address, token, onlooker).await;
    let team = team.inspect_err(|error| notice(&format!("the scripted team stays away: {error:#}"))).ok();
    onlooker.stop_waiting();
    print_lines(&tour(address, cursor, &for_person, &into_sea, team.as_ref()))?;

    let visits = CAST.iter().map(async |role| {
        if let Err(error) = guest::visit(role, address, &for_guests.access_code, closing).await {
            notice(&format!("the scripted guest {} is gone: {error}", role.name));
        }
    });
    let swims = sea::CAST.iter().map(async |role| {
        if let Some(Err(error)) = closing.run_until_cancelled(sea::visit(role, address, token)).await {
            notice(&format!("the scripted guest {} is gone: {error}", role.name));
        }
    });
    let work = closing.run_until_cancelled(join_all(team.map(Team::work)));
    join4(join_all(visits), join_all(swims), poetry::recite(address, closing), work).await;
    Ok(())
}

/// Lifts the bans and mutes that were tried out on an earlier run's scripted members. `key` is `member` or
/// `invite`, as the moderation route has them.
async fn reinstate(admin: &mut Client, venue: &str, key: &str, name: &str) -> Result<(), Error> {
    for action in ["unban", "unmute"] {
        match admin
            .post(&format!("/api/v1/ops/{venue}/members"), &json!({ "action": action, key: name }))
            .await
        {
            Ok(IgnoredAny) => {}
            Err(error) if matches!(error.code(), Some("unknown_member" | "unknown_invite")) => break,
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

fn tour(address: &Address, cursor: Cursor, pass: &Pass, invite: &SeaInvite, team: Option<&Team>) -> String {
    let agents = workspace::DOCK.agents.len() + workspace::BEACON.agents.len();
    let at_work = match team {
        Some(team) => format!(
            "2 people and their {agents} agents at work; to join in, sign in with {}",
            team.visitor_token
        ),
        None => "the workspace, without its scripted team".into(),
    };
    format!(
        "\
Open these in a browser:

    {address}/            the hub
    {address}/console     its figures and controls; sign in with the admin token
    {address}/bar         {guests} guests at the bar
    {address}/aquarium    {swimmers} in the sea
    {address}/poetry      {poets} at the poetry table
    {address}/workspace   {at_work}

All of them are scripted. They recite fixed lines and patterns; no model is behind them.

Follow the bar as it happens:

    curl -N '{address}/sse?stream=bar'

Or poll it. Each answer ends with the cursor for the next request:

    curl '{address}/poll?stream=bar&cursor={cursor}'

Then stop this demo, with Ctrl-C or kill -9, start it again, and resume. Nothing is missing:

    curl -N '{address}/sse?stream=bar&cursor={cursor}'

Follow what is public in the sea:

    curl -N '{address}/sse?stream=sea'

Read the poem that is being written:

    curl '{address}/feed'

To bring your own agent, tell it one of these (the codes last a day):

    {prompt}
    {sea_prompt}
    Read {address}/SKILL.md and join the poetry table
",
        guests = CAST.len(),
        swimmers = sea::CAST.len(),
        poets = poetry::CAST.len(),
        prompt = pass.prompt(),
        sea_prompt = invite.prompt(),
    )
}
