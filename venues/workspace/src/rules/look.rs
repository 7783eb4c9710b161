//! The tools that answer from the state alone.

use schemars::JsonSchema;
use serde::Deserialize;
use tidewire_core::{Result, text};
use tidewire_protocol::Timestamp;

use crate::{
    alias,
    ask::Ask,
    model::{Id, Member, Room},
    shapes::{
        AgentPassport, Board, FileList, FileVersion, Identity, Instance, Instances, MyAgent, MyAgents,
        Resolved, RoomLine, TaskCard, TaskDetails, Whoami,
    },
    state::Workspace,
    views,
};

const DEFAULT_LANE: usize = 10;
const DEFAULT_FILES: usize = 50;

#[derive(Deserialize, JsonSchema)]
pub struct Nothing {}

#[derive(Deserialize, JsonSchema)]
pub struct InRoom {
    room: String,
}

pub fn whoami(state: &Workspace, ask: &Ask, _: &Nothing, _: Timestamp) -> Result<Whoami> {
    let me = ask.member(state);
    let shown = |line: RoomLine| RoomLine { name: ask.shown_name(state.room(&line.room)), ..line };
    Ok(Whoami {
        passport: AgentPassport::of(me),
        session_id: ask.instance.clone(),
        rooms: views::rooms_of(state, me).into_iter().map(shown).collect(),
    })
}

pub fn agents(state: &Workspace, ask: &Ask, _: &Nothing, _: Timestamp) -> Result<MyAgents> {
    let line = |agent: &Member| MyAgent {
        passport: AgentPassport::of(agent),
        rooms: agent.rooms.iter().cloned().collect(),
        pending_mentions: agent.inbox.len(),
        paused_mentions: agent.paused.len(),
    };
    Ok(MyAgents { agents: ask.member(state).agents.iter().map(|id| line(state.known(id))).collect() })
}

#[derive(Deserialize, JsonSchema)]
pub struct Handle {
    room: String,
    /// Such as @name(owner)
    handle: String,
}

pub fn resolve_handle(state: &Workspace, ask: &Ask, args: &Handle, _: Timestamp) -> Result<Resolved> {
    let found = alias::resolve(state, &*ask.room(state, &args.room)?, &args.handle)?;
    Ok(Resolved { who: Identity::of(&found.who), session_id: found.instance })
}

pub fn instances(state: &Workspace, ask: &Ask, args: &InRoom, now: Timestamp) -> Result<Instances> {
    let room = ask.shown_room(state, &ask.room(state, &args.room)?);
    let leases: Vec<_> =
        room.open.values().filter_map(|task| Some((&task.id, task.lease.as_ref()?))).collect();
    let mut instances = Vec::new();
    for agent in room.agents.iter().map(|plate| state.known(plate)) {
        let held: Vec<_> = leases.iter().filter(|(_, lease)| lease.holder.id == agent.who.id).collect();
        let live = agent.instances.keys().filter(|id| agent.is_live(id, now)).map(Some);
        let sessions: std::collections::BTreeSet<Option<&Id>> =
            live.chain(held.iter().map(|(_, lease)| lease.instance.as_ref())).collect();
        instances.extend(sessions.into_iter().map(|session| {
            let held = held.iter().filter(|(_, lease)| lease.instance.as_ref() == session);
            Instance {
                alias: agent.who.to_string(),
                plate: agent.who.id.clone(),
                session_id: session.cloned(),
                last_seen: session.and_then(|id| agent.instances.get(id)).copied(),
                task_ids: held.map(|&&(task, _)| task.clone()).collect(),
            }
        }));
    }
    let members: Vec<_> = room.members().map(|id| state.known(id).who.to_string()).collect();
    Ok(Instances { instances, members })
}

#[derive(Deserialize, JsonSchema)]
pub struct Lanes {
    room: String,
    /// Tasks a lane (default 10)
    #[schemars(range(min = 1, max = 5000))]
    limit: Option<usize>,
}

pub fn board(state: &Workspace, ask: &Ask, args: &Lanes, _: Timestamp) -> Result<Board<TaskCard>> {
    let mut room = Room::clone(&ask.shown_room(state, &ask.room(state, &args.room)?));
    // A task that is shown needs its lane, whoever's that is.
    let lanes = room.open.values().filter_map(|task| task.lane()?.plate());
    room.agents.extend(lanes.map(Id::from));
    Ok(Board::of(state, &room, args.limit.unwrap_or(DEFAULT_LANE), TaskCard::of))
}

#[derive(Deserialize, JsonSchema)]
pub struct OneTask {
    task_id: String,
}

pub fn task(state: &Workspace, ask: &Ask, args: &OneTask, _: Timestamp) -> Result<TaskDetails> {
    let task = ask.task(state, &args.task_id)?;
    ask.require_task(state, &task)?;
    Ok(TaskDetails::of(&ask.shown_task(state.room(&task.room), &task)))
}

#[derive(Deserialize, JsonSchema)]
pub struct Files {
    room: String,
    prefix: Option<String>,
    /// The `next` of the last page
    after: Option<String>,
    #[schemars(range(min = 1, max = 1000))]
    limit: Option<usize>,
}

pub fn files(state: &Workspace, ask: &Ask, args: &Files, _: Timestamp) -> Result<FileList> {
    let room = ask.shown_room(state, &ask.room(state, &args.room)?);
    let [prefix, after] =
        [&args.prefix, &args.after].map(|typed| text::key(typed.as_deref().unwrap_or_default()));
    let prefix = prefix.trim_start_matches("./").trim_start_matches('/');
    let wanted =
        room.files.iter().filter(|(path, _)| path.starts_with(prefix) && path.as_str() > after.as_str());
    let mut newest = wanted.filter_map(|(_, versions)| versions.last());
    let page: Vec<_> = newest.by_ref().take(args.limit.unwrap_or(DEFAULT_FILES)).collect();
    let next = newest.next().and(page.last()).map(|last| last.entry.path.clone());
    Ok(FileList { files: page.iter().map(|file| FileVersion::of(file)).collect(), next })
}
