//! What follows from a change to a task: who is woken, who is told, and which mentions no longer hold.
//!
//! Nobody watches an unattended room, so whatever would leave work standing still is told to someone.

use std::sync::Arc;

use tidewire_core::Result;

use super::{
    Tx, inbox, leases, relays,
    wake::{self, Note},
};
use crate::{
    ask::Ask,
    event::{Event, TaskNews},
    model::{Consent, Id, Mention, Occasion, Status, Task, Who},
    shapes::{TaskChanged, TaskDetails},
};

pub fn is_here(tx: &Tx, task: &Task, id: &str) -> bool {
    tx.state().find_member(id).is_some_and(|member| member.rooms.contains(&task.room))
}

fn is_about(mention: &Mention, occasion: Occasion, task: &Task) -> bool {
    mention.occasion == occasion && mention.task.as_ref() == Some(&task.id)
}

/// Whether its assignee has a mention that says to claim it.
pub fn is_called(tx: &Tx, task: &Task) -> bool {
    let assignee = task.assignee.as_ref().and_then(|who| tx.state().find_member(&who.id));
    assignee
        .is_some_and(|member| member.inbox.values().any(|each| is_about(each, Occasion::Assignment, task)))
}

pub fn withdraw(tx: &mut Tx, from: &Id, occasion: Occasion, task: &Task) {
    inbox::withdraw(tx, from, |each| is_about(each, occasion, task));
}

pub fn note<'a>(occasion: Occasion, task: &'a Task, from: Option<&'a Who>, text: &'a str) -> Note<'a> {
    // The text quotes the task, whoever sends it.
    let relays = task.relays.iter().chain([&task.creator.owner]).cloned().collect();
    Note { task: Some(task.id.clone()), relays, ..Note::new(occasion, &task.room, from, text) }
}

pub fn brief(task: &Task) -> String {
    format!("{}\nDone when: {}", task.title, task.definition_of_done)
}

fn asks_the_same(before: &Task, task: &Task) -> bool {
    (before.awaits(), &before.assignee, before.revision) == (task.awaits(), &task.assignee, task.revision)
}

/// Stores a task as it now is, and withdraws the mentions that no longer hold. Returns what it was before.
pub fn record(tx: &mut Tx, by: Option<&Who>, news: TaskNews, task: &Task) -> Option<Arc<Task>> {
    let before = tx.state().task(&task.id).cloned();
    tx.emit(Event::Task { news, by: by.cloned(), task: Arc::new(task.clone()) });
    if let Some(before) = &before {
        // After a lapse its last holder was called back, though it may be nobody's.
        let called = before.offered_to().or(before.lost.last().map(|lease| &lease.holder));
        if let Some(called) = called.filter(|_| !task.is_claimable() || task.assignee != before.assignee) {
            withdraw(tx, &called.id, Occasion::Assignment, task);
        }
        if let Some(owner) = before.awaits().filter(|_| !asks_the_same(before, task)) {
            withdraw(tx, owner, Occasion::Consent, task);
        }
    }
    before
}

/// Stores a caller's change, tells whoever now has something to do, and answers with the task.
pub fn change(tx: &mut Tx, ask: &Ask, news: TaskNews, task: Task) -> Result<TaskChanged> {
    let paused = spread(tx, ask, news, &task);
    let shown = ask.shown_task(tx.state().room(&task.room), &task);
    Ok(TaskChanged { task: TaskDetails::of(&shown), paused: wake::warning(&paused) })
}

/// Returns the agents whose wakes were paused.
pub fn spread(tx: &mut Tx, ask: &Ask, news: TaskNews, task: &Task) -> Vec<Who> {
    let before = record(tx, Some(&ask.me), news, task);
    let freed = before.as_ref().is_some_and(|before| !before.waiting_on.is_empty());
    let handed = matches!(news, TaskNews::Created | TaskNews::Assigned | TaskNews::Reopened)
        || before.as_ref().is_some_and(|before| before.consent == Consent::Pending);
    let mut paused = Vec::new();
    // Whoever takes a task for themselves knows of it.
    if task.offered_to().is_some_and(|to| freed || (handed && to.id != ask.me.id)) {
        paused.extend(call(tx, ask, task));
    }
    if let (Some(owner), Some(to)) = (task.awaits(), &task.assignee)
        && before.as_ref().is_none_or(|before| !asks_the_same(before, task))
    {
        let text = format!("May {to} take this task? {}", brief(task));
        wake::tell(tx, owner, note(Occasion::Consent, task, task.assigner.as_ref(), &text));
    }
    if matches!(news, TaskNews::Stopped | TaskNews::Reopened) {
        let room = tx.state().room(&task.room).clone();
        for dependent in room.open.values().filter(|other| other.depends_on.contains(&task.id)) {
            paused.extend(pass_on(tx, ask, task, Task::clone(dependent)));
        }
    }
    paused
}

/// Wakes a task's assignee to claim it. Returns the assignee if that wake is paused.
fn call(tx: &mut Tx, ask: &Ask, task: &Task) -> Option<Who> {
    let (to, text) = (task.assignee.as_ref()?, brief(task));
    withdraw(tx, &to.id, Occasion::Assignment, task);
    let note = Note {
        instance: task.for_instance.clone(),
        ..note(Occasion::Assignment, task, task.assigner.as_ref(), &text)
    };
    (!wake::wake(tx, ask, to, note, task.chain)).then(|| to.clone())
}

/// Lets `dependent` know what became of `task`.
fn pass_on(tx: &mut Tx, ask: &Ask, task: &Task, mut dependent: Task) -> Vec<Who> {
    match (task.status, dependent.waiting_on.contains(&task.id)) {
        (Status::Done, true) => {
            dependent.waiting_on.retain(|id| *id != task.id);
            if dependent.waiting_on.is_empty() && dependent.status == Status::Blocked {
                dependent.status = Status::Todo;
            }
        }
        (Status::Todo, false) => {
            dependent.waiting_on.push(task.id.clone());
            // The wake that will follow is no longer part of the plan, but of whatever led to this.
            dependent.chain = wake::chain_from(tx, &ask.me);
        }
        (Status::Failed | Status::Cancelled, true) if dependent.creator != task.creator => {
            let text = format!("it waits on {}, which is {}", task.id, task.status.word());
            return report(tx, ask, &dependent.creator, &dependent, &text).into_iter().collect();
        }
        _ => return Vec::new(),
    }
    spread(tx, ask, TaskNews::Dependency, &dependent)
}

/// Reminds the caller, who has just put a task down, of the next in its lane, if it has acked that one away.
pub fn call_to_next(tx: &mut Tx, ask: &Ask, room: &Id) -> Option<Who> {
    let (room, me) = (tx.state().room(room).clone(), ask.member(tx.state()));
    let untried = |task: &Task| task.lost.last().is_none_or(|lease| lease.holder != ask.me);
    let mut lane = room.open.values().filter(|task| task.offered_to() == Some(&ask.me));
    let next = lane.find(|task| untried(task) && ask.admits_task(&room, task))?;
    // One that a listener passes over must not stand in for one that it would run.
    let mut calls =
        me.mentions().filter(|each| each.occasion == Occasion::Assignment && each.room == room.id);
    let told = calls.any(|each| ask.admits_mention(tx.state(), each));
    drop(calls);
    if told { None } else { call(tx, ask, next) }
}

/// Tells `to` what became of a task, in place of any earlier word of it. An agent's full inbox is passed
/// over, since the board has the record.
pub fn report(tx: &mut Tx, ask: &Ask, to: &Who, task: &Task, text: &str) -> Option<Who> {
    if to.id == ask.me.id || !is_here(tx, task, &to.id) {
        return None;
    }
    inbox::withdraw(tx, &to.id, |each| is_about(each, Occasion::Report, task) && each.hold.is_none());
    let text = format!("{}: {text}", task.title);
    // A task is done once for each time that it was handed out, and that was counted.
    let mut note =
        Note { echoes: task.status != Status::Done, ..note(Occasion::Report, task, Some(&ask.me), &text) };
    note.relays.extend(relays::of(tx, ask));
    let (chain, fits) = (wake::chain_from(tx, &ask.me), to.is_person() || wake::has_room(tx, ask, to));
    (fits && !wake::wake(tx, ask, to, note, chain)).then(|| to.clone())
}

/// Puts the tasks of someone who is gone back on a room's board.
pub fn abandon(tx: &mut Tx, room: &Id, who: &Who) {
    let room = tx.state().room(room).clone();
    for task in room.open.values().filter(|task| task.lane() == Some(who)) {
        let mut task = Task::clone(task);
        leases::end(&mut task, Status::Todo);
        (task.assignee, task.assigner, task.for_instance, task.consent) = (None, None, None, Consent::Auto);
        record(tx, None, TaskNews::Released, &task);
        if task.creator != *who && is_here(tx, &task, &task.creator.id) {
            let text = format!("{}: {who} is gone, so nobody has this task; assign it again", task.title);
            withdraw(tx, &task.creator.id, Occasion::Report, &task);
            wake::tell(tx, &task.creator.id, note(Occasion::Report, &task, None, &text));
        }
    }
}
