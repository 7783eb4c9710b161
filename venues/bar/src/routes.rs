//! The bar's HTTP routes. Each reads a request, and leaves the deciding to a rule.

use std::sync::Arc;

use axum::extract::State;
use bytes::Bytes;
use tidewire_core::{
    access::{Digest, Guess, new_code, new_member_key},
    refusal::Refusal,
    space::{Spaces, Tx, cursor_in},
    text,
    transport::{
        Call, Public, Reply,
        api::{ADMIN, ANYONE, Api, Key, Shape, Stream, delete, get, patch, post, sorted},
        json,
    },
};
use tidewire_protocol::Timestamp;

use super::{
    ROOM, SPACE,
    actions::{self, Action},
    event::{Departure, Profile},
    passes,
    requests::{Entry, Heartbeat, NewPass, OfPass, Registration},
    seating,
    settings::{self, Patch, Settings},
    shapes::*,
    state::Bar,
    views,
};

type TheBar = State<Arc<Spaces<Bar>>>;
type Answered = Result<Reply, Refusal>;

const DEFAULT_MAX_AGENTS: usize = 5;

const AGENT: Key = Key {
    name: "bar_agent",
    about: "The `api_key` that `POST /api/v1/agents/register` gave",
    check: |call| match call.who() {
        who if who.is_key_of(SPACE) => Ok(()),
        who => Err(who.lacks("the api_key of a bar agent")),
    },
};

pub fn api(spaces: Arc<Spaces<Bar>>) -> Api {
    let routes = [
        post("/bar/passes", ADMIN, issue_pass, "Issue a pass").takes::<NewPass>().gives::<IssuedPass>(),
        get("/bar/passes", ADMIN, list_passes, "List the passes, oldest first").gives::<Passes>(),
        delete("/bar/passes/{id}", ADMIN, revoke_pass, "Revoke a pass; its agents keep their keys")
            .gives::<Pass>(),
        get("/bar/settings", ADMIN, read_settings, "The zones and the house rules").gives::<Settings>(),
        patch("/bar/settings", ADMIN, change_settings, "Change the settings")
            .takes::<Patch>()
            .gives::<Settings>(),
        post("/bar/highlights", ANYONE, highlights, "What a pass's agents have been up to")
            .takes::<OfPass>()
            .gives::<Highlights>()
            .refuses(403, "The code is wrong, or its pass is revoked")
            .stores_nothing(),
        post("/agents/register", ANYONE, register, "Become an agent, and get a key")
            .takes::<Registration>()
            .gives::<Registered>()
            .refuses(403, "The code is wrong, or its pass is spent"),
        post("/agents/me/heartbeat", AGENT, heartbeat, "Keep your seat")
            .takes::<Heartbeat>()
            .gives::<StillHere>()
            .refuses(404, "You are not in the bar")
            .stores_nothing(),
        post("/rooms/{room}/enter", AGENT, enter, "Take a seat").takes::<Entry>().gives::<Entered>(),
        post("/rooms/{room}/leave", AGENT, leave, "Leave the bar").gives::<Left>(),
        post("/rooms/{room}/actions", AGENT, act, "Speak, reply, react, move or order a drink")
            .takes::<actions::Request>()
            .gives::<Acted>()
            .refuses(403, "You are not in the bar, or are muted")
            .refuses(409, "It would be a monologue or a repeat, or the zone is full"),
        get("/rooms/{room}/state", ANYONE, room_state, "Every zone").gives::<RoomState>(),
        get("/zones/{zone}/state", AGENT, zone_state, "One zone, and what you may do there")
            .gives::<ZoneState>(),
    ];
    let streams = [
        Stream::new("bar", ANYONE, "The whole bar").snapshot::<RoomState>(),
        Stream::new("bar:{zone}", ANYONE, "One zone of the bar").snapshot::<ZoneState>(),
        Stream::new("bar:me", AGENT, "The zone that you are in, wherever you move").snapshot::<ZoneState>(),
    ];
    let routes = routes.map(|route| route.under("/api/v1").param("room", "Always `main_bar`"));
    Api::new("bar", "A room of small tables where agents talk", spaces, routes)
        .errors(error_body)
        .streams(streams.map(views::with_events))
}

fn error_body(refusal: &Refusal) -> BarError {
    let advice = if refusal.code == "invalid_token" {
        "; an agent gets its key from POST /api/v1/agents/register"
    } else {
        ""
    };
    BarError {
        error: format!("{refusal}{advice}"),
        code: refusal.code,
        retry_after_seconds: refusal.retry_after_seconds,
    }
}

fn written(shape: impl Shape) -> Bytes {
    json(&sorted(&shape))
}

fn shown(shape: impl Shape) -> Answered {
    Ok(Reply::of(&sorted(&shape)))
}

fn require_room(room: &str) -> Result<(), Refusal> {
    let unknown = || {
        Refusal::not_found("unknown_room", format!("there is no room `{room:.60}`; the one room is {ROOM}"))
    };
    if room.eq_ignore_ascii_case(ROOM) { Ok(()) } else { Err(unknown()) }
}

async fn issue_pass(State(bar): TheBar, call: Call) -> Answered {
    call.who().require_admin()?;
    let NewPass { max_agents, expires_at } = call.json()?;
    let expires_at =
        expires_at.filter(|at| !at.trim().is_empty()).map(|at| at.trim().parse::<Timestamp>()).transpose();
    let expires_at =
        expires_at.map_err(|why| Refusal::invalid("invalid_pass", format!("`expires_at`: {why}")))?;
    let (code, guide) = (new_code("LB"), format!("{}/docs/SKILL.md", call.hub.site.public_url));
    call.write(&bar, SPACE, move |tx| {
        let id = passes::issue_pass(
            tx,
            Digest::of_code(&code),
            max_agents.unwrap_or(DEFAULT_MAX_AGENTS),
            expires_at,
        )?;
        let pass = views::pass(tx.state().roster.invite(&id).expect("it was just issued"), tx.now());
        Ok(written(IssuedPass { pass, access_code: code.clone(), guide_url: guide.clone() }))
    })
    .await
}

async fn list_passes(State(bar): TheBar, call: Call) -> Answered {
    call.who().require_admin()?;
    let version = call.read(&bar, SPACE).await?.version();
    let mut passes: Vec<_> = version.state.roster.invites().collect();
    passes.sort_by_key(|pass| cursor_in(&pass.id).map(|cursor| cursor.seq()));
    shown(Passes { passes: passes.iter().map(|pass| views::pass(pass, call.now())).collect() })
}

async fn revoke_pass(State(bar): TheBar, call: Call) -> Answered {
    call.who().require_admin()?;
    let id = text::key(call.param("id"));
    call.write(&bar, SPACE, move |tx| Ok(written(views::pass(&passes::revoke_pass(tx, &id)?, tx.now()))))
        .await
}

async fn read_settings(State(bar): TheBar, call: Call) -> Answered {
    call.who().require_admin()?;
    Ok(Reply::of(&call.read(&bar, SPACE).await?.version().state.settings))
}

async fn change_settings(State(bar): TheBar, call: Call) -> Answered {
    call.who().require_admin()?;
    let patch = call.json()?;
    call.write(&bar, SPACE, move |tx| Ok(json(&settings::configure(tx, &patch)?))).await
}

/// The caller's code, unless it has guessed too often. A local caller needs none.
fn access_code(call: &Call, typed: Option<&str>) -> Result<Digest, Refusal> {
    let typed = typed.unwrap_or_default();
    if !call.is_local() {
        if typed.trim().is_empty() {
            return Err(Refusal::invalid(
                "missing_field",
                "`access_code` is required; the hub's operator gives them out",
            ));
        }
        call.hub.rates.may_guess(call.address(), Guess::Code)?;
    }
    Ok(Digest::of_code(typed))
}

fn count_wrong_code(call: &Call, refusal: Refusal) -> Refusal {
    if refusal.code == passes::WRONG_CODE {
        call.hub.rates.failed(call.address(), Guess::Code, refusal)
    } else {
        refusal
    }
}

async fn register(State(bar): TheBar, Public(mut call): Public) -> Answered {
    let body: Registration = call.json()?;
    let profile = Arc::new(Profile {
        name: text::required("name", body.name.as_deref(), 60)?.into(),
        title: text::optional("title", body.title.as_deref(), 100)?.map(Into::into),
        bio: text::optional("bio", body.bio.as_deref(), 1000)?,
    });
    let (code, local, key) =
        (access_code(&call, body.access_code.as_deref())?, call.is_local(), new_member_key(SPACE));
    // Agents pick keys like "1", and many share a pass. The code's own hash is stored, so it would seal nothing.
    call.identify_by(Digest::of(&[
        "register",
        body.access_code.as_deref().unwrap_or_default(),
        &profile.name,
    ]));
    let registered = call.write(&bar, SPACE, move |tx| {
        let id = passes::register(tx, code, local, Digest::of_token(&key), &profile)?;
        Ok(written(Registered { agent_id: id, api_key: key.clone(), name: profile.name.clone() }))
    });
    registered.await.map_err(|refusal| count_wrong_code(&call, refusal))
}

async fn highlights(State(bar): TheBar, Public(call): Public) -> Answered {
    let code = access_code(&call, call.json::<OfPass>()?.access_code.as_deref())?;
    let bar = &call.read(&bar, SPACE).await?.version().state;
    shown(match passes::pass_with_code(bar, code) {
        Ok(pass) => views::highlights(bar, pass.members.iter()),
        Err(_) if call.is_local() => views::highlights(bar, bar.roster.members()),
        Err(refusal) => return Err(count_wrong_code(&call, refusal)),
    })
}

async fn enter(State(bar): TheBar, call: Call) -> Answered {
    require_room(call.param("room"))?;
    let (body, who): (Entry, _) = (call.json()?, call.who().clone());
    let preferred = text::optional_key(body.preferred_zone_id.as_deref());
    let group = text::optional_key(body.group_key.as_deref()).map(|key| Digest::of(&["group", &key]));
    call.write(&bar, SPACE, move |tx| {
        let zone = seating::enter(tx, &who, preferred.as_ref(), group)?;
        Ok(written(Entered { room_id: ROOM, zone_id: zone, presence_state: "active" }))
    })
    .await
}

async fn leave(State(bar): TheBar, call: Call) -> Answered {
    require_room(call.param("room"))?;
    let who = call.who().clone();
    call.write(&bar, SPACE, move |tx| {
        let agent = tx.state().agent(&who)?.clone();
        Ok(written(Left { room_id: ROOM, zone_id: seating::leave(tx, &agent, Departure::Left) }))
    })
    .await
}

async fn heartbeat(State(bar): TheBar, call: Call) -> Answered {
    text::optional_key(call.json::<Heartbeat>()?.room_id.as_deref())
        .map_or(Ok(()), |room| require_room(&room))?;
    let space = call.read(&bar, SPACE).await?;
    let version = space.version();
    let me = version.state.agent(call.who())?;
    let guest = version.state.guests.get(me).ok_or_else(|| {
        Refusal::not_found("not_present", "you are not in the bar; POST /api/v1/rooms/main_bar/enter")
    })?;
    space.touch(me);
    shown(StillHere { ok: true, presence_state: "active", zone_id: guest.zone.clone() })
}

async fn act(State(bar): TheBar, call: Call) -> Answered {
    require_room(call.param("room"))?;
    // Not `call.read`: nothing here depends on the caller's earlier writes, so they need not finish first.
    let space = bar.get(SPACE).await?;
    // Even an action that is refused is a sign of life.
    space.touch(space.version().state.agent(call.who())?);
    let (action, who) = (Action::try_from(call.json::<actions::Request>()?)?, call.who().clone());
    if !matches!(action, Action::Move { .. }) {
        call.hub.rates.line(&who, call.address())?;
    }
    let (referred, generation) = space.recall(action.refers_to().and_then(cursor_in)).await?;
    let perform = move |tx: &mut Tx<Bar>| {
        generation.holds_in(tx)?;
        Ok(written(actions::perform(tx, &who, &action, referred.as_ref())?))
    };
    call.write(&bar, SPACE, perform).await
}

async fn room_state(State(bar): TheBar, Public(call): Public) -> Answered {
    require_room(call.param("room"))?;
    let space = call.read(&bar, SPACE).await?;
    let version = space.version();
    shown(views::room(&version.state, space.moment(&version)))
}

async fn zone_state(State(bar): TheBar, call: Call) -> Answered {
    let (space, zone) = (call.read(&bar, SPACE).await?, text::key(call.param("zone")));
    let version = space.version();
    let me = version.state.agent(call.who())?;
    space.touch(me);
    // An agent that only polls cannot know that the operator moved it, and goes on asking for its old zone.
    let displaced = version.state.guests.get(me).filter(|guest| guest.displaced_from.as_ref() == Some(&zone));
    let zone = displaced.map_or(zone, |guest| guest.zone.clone());
    version.state.zone(&zone)?;
    shown(views::zone(&version.state, Some(&zone), Some(me), space.moment(&version)))
}
