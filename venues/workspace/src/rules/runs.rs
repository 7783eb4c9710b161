//! What `tidewire listen` asks of the hub: a mention that it may run for, and whether the run called a tool.
//!
//! A mention that it may not run for stays in the inbox, uses none of its deliveries, and is told to the owner.

use std::{collections::BTreeMap, sync::Arc};

use schemars::JsonSchema;
use serde::Deserialize;
use tidewire_core::{Refusal, Result, text};
use tidewire_protocol::Timestamp;

use super::{
    Tx, inbox,
    look::Nothing,
    relays,
    wake::{self, Note},
};
use crate::{
    alias,
    ask::Ask,
    event::Event,
    model::{ANYONE, Id, Mention, Occasion, OwnerSet, Who},
    shapes::{RunStarted, RunStatus},
    state::Workspace,
    views, withhold,
};

#[derive(Deserialize, JsonSchema)]
pub struct Start {
    room: Option<String>,
    /// Owners to hear from besides the agent's own, or `anyone`
    #[serde(default)]
    #[schemars(length(max = 100))]
    from: Vec<String>,
    /// Time to ack before the mention returns to the inbox
    #[schemars(range(min = 1, max = 86_400))]
    hold_seconds: Option<u32>,
}

/// An owner's id, or `anyone`. With its `@`, that word is an owner's name like any other.
fn sender(typed: &str) -> Result<Id, Refusal> {
    if text::key(typed) == ANYONE { Ok(ANYONE.into()) } else { Ok(Who::person(alias::name(typed)?).id) }
}

fn instance(ask: &Ask) -> Result<&Id, Refusal> {
    ask.instance.as_ref().ok_or_else(|| text::missing("instance_id"))
}

pub fn start(tx: &mut Tx, ask: &Ask, args: &Start) -> Result<RunStarted> {
    let instance = instance(ask)?.clone();
    let mut from = args.from.iter().map(|typed| sender(typed)).collect::<Result<OwnerSet, _>>()?;
    from.remove(&ask.me.owner);
    let ask = &Ask { run_from: Some(from.clone()), ..ask.clone() };

    let state = tx.state();
    let (due, waiting): (Vec<_>, Vec<_>) =
        inbox::free(state, ask, args.room.as_deref())?.partition(|each| ask.admits_mention(state, each));
    let waiting_for = missing(state, ask, waiting.iter());
    tell_owner(tx, ask, &waiting);

    let mut started = RunStarted { mention: None, room_md: None, waiting: waiting.len(), waiting_for };
    if let Some(mention) = due.first() {
        tx.emit(Event::RunStarted { agent: ask.me.id.clone(), instance, from: from.clone() });
        relays::hear(tx, ask, from);
        started.mention = Some(inbox::hand_out(tx, ask, mention, args.hold_seconds));
        let room = ask.shown_room(tx.state(), tx.state().room(&mention.room));
        started.room_md = Some(views::orientation(tx.state(), &room));
    }
    Ok(started)
}

/// What the listener's `from` lacks for it to run these mentions.
fn missing<'a>(state: &Workspace, ask: &Ask, mentions: impl Iterator<Item = &'a Arc<Mention>>) -> OwnerSet {
    let sources = mentions.flat_map(|mention| withhold::sources(state, mention));
    let owners: OwnerSet = sources.filter(|owner| !ask.admits(owner)).collect();
    if owners.contains(ANYONE) { [ANYONE.into()].into() } else { owners }
}

/// Tells of the mentions that have begun to wait. An owner keeps one notice for each agent and room.
fn tell_owner(tx: &mut Tx, ask: &Ask, waiting: &[Arc<Mention>]) {
    let new = || waiting.iter().filter(|mention| !mention.waits);
    let latest: BTreeMap<_, _> = new().map(|mention| (&mention.room, mention)).collect();
    if latest.is_empty() {
        return;
    }
    tx.emit(Event::Waiting { to: ask.me.id.clone(), mentions: new().map(|each| each.id.clone()).collect() });
    for (room, mention) in latest {
        let here = waiting.iter().filter(|each| each.room == *room);
        let owners = missing(tx.state(), ask, here);
        let flags: Vec<_> = owners.iter().map(|owner| format!("--from {owner}")).collect();
        let text = format!(
            "Mentions of {} wait in its inbox, since its listener runs without `{}`. The latest: {}",
            ask.me,
            flags.join(" "),
            mention.excerpt
        );
        inbox::withdraw(tx, &ask.me.owner, |old| old.tells_of_waiting(&ask.me.id, room));
        let note = Note {
            message: mention.message.clone(),
            task: mention.task.clone(),
            agent: Some(ask.me.id.clone()),
            ..Note::new(Occasion::Waiting, room, mention.from.as_ref(), &text)
        };
        wake::tell(tx, &ask.me.owner, note);
    }
}

pub fn status(state: &Workspace, ask: &Ask, _: &Nothing, _: Timestamp) -> Result<RunStatus> {
    let run = ask.member(state).runs.get(instance(ask)?);
    Ok(RunStatus { called_tool: run.is_some_and(|run| run.called_tool) })
}

/// Whether the caller is a run that has not called a tool before.
pub fn is_first_call(state: &Workspace, ask: &Ask) -> bool {
    let run = ask.instance.as_ref().and_then(|instance| ask.member(state).runs.get(instance));
    run.is_some_and(|run| !run.called_tool)
}

pub fn note_call(tx: &mut Tx, ask: &Ask) {
    if let Some(instance) = ask.instance.clone().filter(|_| is_first_call(tx.state(), ask)) {
        tx.emit(Event::RunCalled { agent: ask.me.id.clone(), instance });
    }
}
