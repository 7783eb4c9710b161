//! Making, assigning and changing tasks, and what follows from each change.

use std::{collections::HashSet, sync::Arc};

use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Tx, below, consent, inbox, leases,
    wake::{self, Note},
};
use crate::{
    refusal::Refusal,
    space::merged,
    text,
    venues::workspace::{
        alias,
        ask::{Ask, Said},
        event::{Event, TaskNews},
        model::{Consent, Id, Mention, Occasion, Status, Task, Who},
        views,
    },
};

const MAX_OPEN: usize = 5000;
const MAX_TITLE: usize = 200;
const MAX_DEFINITION: usize = 4000;

#[derive(Deserialize, JsonSchema)]
pub struct NewTask {
    room: String,
    title: Option<String>,
    definition_of_done: String,
    /// Alias or plate. Without one, anyone here may claim it
    assignee: Option<String>,
    /// task_ids that must be done first
    #[serde(default)]
    #[schemars(length(max = 50))]
    depends_on: Vec<String>,
    /// Files, folders or globs that it will touch
    #[serde(default)]
    #[schemars(length(max = 50))]
    paths: Vec<String>,
}

pub fn create(tx: &mut Tx, ask: &Ask, args: &NewTask) -> Said {
    let room = ask.room(tx.state(), &args.room)?;
    below(room.open.len(), MAX_OPEN, "open tasks in a room; finish or cancel some")?;
    let definition_of_done = definition(&args.definition_of_done)?;
    let title = text::optional("title", args.title.as_deref(), MAX_TITLE)?;
    let mut task = Task {
        id: tx.next_id("task"),
        room: room.id.clone(),
        title: title.unwrap_or_else(|| format!("{:.80}", text::one_line(&definition_of_done))),
        definition_of_done,
        paths: paths(&args.paths)?,
        revision: 1,
        depends_on: Vec::new(),
        waiting_on: Vec::new(),
        creator: ask.me.clone(),
        assignee: None,
        assigner: None,
        consent: Consent::Auto,
        rejection: None,
        unanswered: Vec::new(),
        status: Status::Todo,
        lease: None,
        lost: Vec::new(),
        lapses: 0,
        record: None,
        chain: wake::chain_from(tx, &ask.me),
        created_at: tx.now(),
    };
    depend(tx, ask, &mut task, &args.depends_on)?;
    let assignee = assignee(tx, &task, args.assignee.as_deref())?;
    hand_to(tx, ask, &mut task, assignee)?;
    change(tx, ask, TaskNews::Created, task)
}

#[derive(Deserialize, JsonSchema)]
pub struct Assignment {
    task_id: String,
    /// Alias or plate; leave out to unassign
    assignee: Option<String>,
}

pub fn assign(tx: &mut Tx, ask: &Ask, args: &Assignment) -> Said {
    let mut task = Task::clone(&*ask.task(tx.state(), &args.task_id)?);
    if task.assignee.is_some() {
        require_party(tx, ask, &task)?;
    }
    leases::require_unclaimed(&task)?;
    let assignee = assignee(tx, &task, args.assignee.as_deref())?;
    if assignee == task.assignee && task.status == Status::Todo {
        return Ok(views::task(&task));
    }
    task.status = Status::Todo;
    hand_to(tx, ask, &mut task, assignee)?;
    change(tx, ask, TaskNews::Assigned, task)
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Turn {
    Todo,
    Cancelled,
}

#[derive(Deserialize, JsonSchema)]
pub struct Update {
    pub task_id: String,
    title: Option<String>,
    definition_of_done: Option<String>,
    #[schemars(length(max = 50))]
    depends_on: Option<Vec<String>>,
    #[schemars(length(max = 50))]
    paths: Option<Vec<String>>,
    /// todo reopens it
    status: Option<Turn>,
}

pub fn update(tx: &mut Tx, ask: &Ask, args: &Update) -> Said {
    let before = ask.task(tx.state(), &args.task_id)?;
    require_party(tx, ask, &before)?;
    let mut task = Task::clone(&before);
    task.title = text::optional("title", args.title.as_deref(), MAX_TITLE)?.unwrap_or(task.title);
    task.definition_of_done =
        args.definition_of_done.as_deref().map_or(Ok(task.definition_of_done), definition)?;
    task.paths = args.paths.as_deref().map_or(Ok(task.paths), paths)?;
    let reworded = (&task.title, &task.definition_of_done, &task.paths)
        != (&before.title, &before.definition_of_done, &before.paths);
    task.revision += u32::from(reworded);
    if reworded || args.depends_on.is_some() || args.status == Some(Turn::Cancelled) {
        take_authorship(tx, ask, &mut task)?;
    }

    let news = match args.status {
        Some(Turn::Cancelled) if before.status == Status::Cancelled => return Ok(views::task(&before)),
        Some(Turn::Cancelled) if !before.status.is_over() => {
            leases::end(&mut task, Status::Cancelled);
            return change(tx, ask, TaskNews::Stopped, task);
        }
        Some(Turn::Todo) if before.status != Status::Todo || before.lapses > 0 => {
            let room = tx.state().room(&task.room);
            below(room.open.len() - usize::from(!before.status.is_over()), MAX_OPEN, "open tasks in a room")?;
            leases::end(&mut task, Status::Todo);
            TaskNews::Reopened
        }
        _ if before.status.is_over() => return Err(leases::closed(&before)),
        _ => TaskNews::Updated,
    };
    if task.status == Status::Doing && (args.depends_on.is_some() || !is_lane_owner(ask, &task)) {
        leases::require_unclaimed(&task)?;
    }
    let named: Vec<_> = task.depends_on.iter().map(Id::to_string).collect();
    depend(tx, ask, &mut task, args.depends_on.as_ref().unwrap_or(&named))?;
    // An owner consented to the work as it was, and to its being done once.
    let assignee = task.assignee.clone().filter(|who| is_here(tx, &task, &who.id));
    if task.status != Status::Doing
        && (reworded || news == TaskNews::Reopened)
        && task.consent != Consent::Rejected
    {
        let same_work = !reworded && !before.status.is_over() && task.consent == Consent::Accepted;
        hand_to(tx, ask, &mut task, assignee)?;
        if same_work {
            consent::give(&mut task);
        }
    }
    change(tx, ask, news, task)
}

fn definition(typed: &str) -> Result<String, Refusal> {
    let text = text::speech("definition_of_done", Some(typed))?;
    let message =
        format!("the limit for `definition_of_done` is {MAX_DEFINITION} characters; put details in a file");
    if text.chars().count() <= MAX_DEFINITION { Ok(text) } else { Err(Refusal::invalid("too_long", message)) }
}

fn paths(typed: &[String]) -> Result<Vec<String>, Refusal> {
    let clean =
        |path: &String| text::required("paths", Some(path.replace('\\', "/").trim_start_matches("./")), 300);
    typed.iter().map(clean).collect()
}

fn is_here(tx: &Tx, task: &Task, id: &str) -> bool {
    tx.state().find_member(id).is_some_and(|member| member.rooms.contains(&task.room))
}

fn is_lane_owner(ask: &Ask, task: &Task) -> bool {
    task.lane().is_some_and(|who| who.owner == ask.me.owner)
}

fn not_yours(task: &Task) -> Refusal {
    let message =
        format!("this task is {}'s; ask them to change it, or make a task of your own", task.creator);
    Refusal::forbidden("wrong_owner", message)
}

/// A task is the business of the side that made it and of the side that has it.
fn require_party(tx: &Tx, ask: &Ask, task: &Task) -> Result<(), Refusal> {
    let orphan = !is_here(tx, task, &task.creator.owner);
    (orphan || task.creator.owner == ask.me.owner || is_lane_owner(ask, task))
        .then_some(())
        .ok_or_else(|| not_yours(task))
}

/// Only the side that made a task says what it is. Once that side has left, anyone may take its place.
fn take_authorship(tx: &Tx, ask: &Ask, task: &mut Task) -> Result<(), Refusal> {
    if !is_here(tx, task, &task.creator.owner) && ask.me.is_person() {
        task.creator = ask.me.clone();
    }
    (task.creator.owner == ask.me.owner).then_some(()).ok_or_else(|| not_yours(task))
}

fn assignee(tx: &Tx, task: &Task, typed: Option<&str>) -> Result<Option<Who>, Refusal> {
    let found =
        typed.map(|typed| alias::resolve(tx.state(), tx.state().room(&task.room), typed)).transpose()?;
    Ok(found.map(|found| found.who))
}

fn hand_to(tx: &Tx, ask: &Ask, task: &mut Task, assignee: Option<Who>) -> Result<(), Refusal> {
    if let Some(other) = assignee.as_ref().filter(|who| who.id != ask.me.id) {
        wake::may_wake(tx, ask, other)?;
    }
    (task.assigner, task.assignee) = (assignee.as_ref().map(|_| ask.me.clone()), assignee);
    (task.chain, task.lapses) = (wake::chain_from(tx, &ask.me), 0);
    task.consent = consent::verdict(tx.state().room(&task.room), task);
    let side = task.assignee.as_ref().map(|who| who.owner.clone());
    task.unanswered.retain(|owner| Some(owner) != side.as_ref());
    if let Some(owner) = task.awaits().cloned() {
        task.unanswered.push(owner.clone());
        wake::may_wake(tx, ask, &tx.state().known(&owner).who)?;
    }
    Ok(())
}

fn depend(tx: &Tx, ask: &Ask, task: &mut Task, typed: &[String]) -> Result<(), Refusal> {
    (task.depends_on, task.waiting_on) = (Vec::new(), Vec::new());
    for id in typed {
        let other = ask.task(tx.state(), id)?;
        if other.room != task.room {
            let message =
                format!("`{}` is in another room, and a task can depend only on those of its own", other.id);
            return Err(Refusal::invalid("invalid_dependency", message));
        }
        if !task.depends_on.contains(&other.id) {
            task.depends_on.push(other.id.clone());
            task.waiting_on.extend((other.status != Status::Done).then(|| other.id.clone()));
        }
    }
    let (mut ahead, mut visited) = (task.depends_on.clone(), HashSet::new());
    while let Some(id) = ahead.pop() {
        if id == task.id {
            let message = "these tasks would wait for each other for ever; take one out of `depends_on`";
            return Err(Refusal::invalid("invalid_dependency", message));
        }
        let open = tx.state().task(&id).filter(|other| !other.status.is_over() && visited.insert(id.clone()));
        ahead.extend(open.iter().flat_map(|other| other.depends_on.clone()));
    }
    Ok(())
}

fn asks_the_same(before: &Task, task: &Task) -> bool {
    (before.awaits(), &before.assignee, before.revision) == (task.awaits(), &task.assignee, task.revision)
}

/// Stores a task as it now is, and withdraws the mentions that no longer hold. Returns what it was before.
pub fn record(tx: &mut Tx, by: Option<&Who>, news: TaskNews, task: &Task) -> Option<Arc<Task>> {
    let before = tx.state().task(&task.id).cloned();
    tx.emit(Event::Task { news, by: by.cloned(), task: Arc::new(task.clone()) });
    let stale = |tx: &mut Tx, inbox: &Id, occasion| {
        inbox::withdraw(tx, inbox, |each| each.occasion == occasion && each.task.as_ref() == Some(&task.id));
    };
    if let Some(before) = &before {
        // After a lapse its last holder was called back, though it may be nobody's.
        let called = before.offered_to().or(before.lost.last().map(|lease| &lease.holder));
        let stands = task.is_claimable() && task.assignee == before.assignee && news != TaskNews::Reopened;
        if let Some(called) = called.filter(|_| !stands) {
            stale(tx, &called.id, Occasion::Assignment);
        }
        if let Some(owner) = before.awaits().filter(|_| !asks_the_same(before, task)) {
            stale(tx, owner, Occasion::Consent);
        }
    }
    before
}

/// Stores a caller's change, tells whoever now has something to do, and answers with the task.
pub fn change(tx: &mut Tx, ask: &Ask, news: TaskNews, task: Task) -> Said {
    let paused = spread(tx, ask, news, &task);
    Ok(merged(views::task(&task), wake::warning(&paused)))
}

/// Returns the agents whose wakes were paused.
pub fn spread(tx: &mut Tx, ask: &Ask, news: TaskNews, task: &Task) -> Vec<Who> {
    let before = record(tx, Some(&ask.me), news, task);
    let same =
        before.as_ref().filter(|before| before.assignee == task.assignee && news != TaskNews::Reopened);
    let note = |occasion, text| Note {
        task: Some(task.id.clone()),
        ..Note::new(occasion, &task.room, task.assigner.as_ref(), text)
    };
    let mut paused = Vec::new();

    let work = format!("{}\nDone when: {}", task.title, task.definition_of_done);
    // Whoever takes a task or puts it down knows of it; only a task that was waiting is news to them.
    let knows = |who: &Who| who.id == ask.me.id && same.is_none_or(|before| before.waiting_on.is_empty());
    if let Some(to) =
        task.offered_to().filter(|&to| !knows(to) && same.is_none_or(|was| was.offered_to().is_none()))
    {
        paused.extend(
            (!wake::wake(tx, ask, to, note(Occasion::Assignment, &work), task.chain)).then(|| to.clone()),
        );
    }
    if let (Some(owner), Some(to)) = (task.awaits(), &task.assignee)
        && before.as_ref().is_none_or(|before| !asks_the_same(before, task))
    {
        wake::tell(tx, owner, note(Occasion::Consent, &format!("May {to} take this task? {work}")));
    }

    if matches!(news, TaskNews::Stopped | TaskNews::Reopened) {
        let room = tx.state().room(&task.room).clone();
        for other in room.open.values().filter(|other| other.depends_on.contains(&task.id)) {
            let mut other = Task::clone(other);
            let was_waiting = other.waiting_on.contains(&task.id);
            other.waiting_on.retain(|id| *id != task.id);
            other.waiting_on.extend((task.status != Status::Done).then(|| task.id.clone()));
            if was_waiting == (task.status == Status::Done) {
                paused.extend(spread(tx, ask, TaskNews::Updated, &other));
            }
        }
    }
    paused
}

/// Tells `to` what became of a task, in place of any earlier word of it. A full inbox is passed over, since
/// the board has the record.
pub fn report(tx: &mut Tx, ask: &Ask, to: &Who, task: &Task, text: &str) -> Option<Who> {
    if to.id == ask.me.id || !is_here(tx, task, &to.id) {
        return None;
    }
    let undelivered = |each: &Mention| each.occasion == Occasion::Report && each.hold.is_none();
    inbox::withdraw(tx, &to.id, |each| undelivered(each) && each.task.as_ref() == Some(&task.id));
    let text = format!("{}: {text}", task.title);
    let note =
        Note { task: Some(task.id.clone()), ..Note::new(Occasion::Report, &task.room, Some(&ask.me), &text) };
    let chain = wake::chain_from(tx, &ask.me);
    (wake::has_room(tx, ask, to) && !wake::wake(tx, ask, to, note, chain)).then(|| to.clone())
}

/// Puts the tasks of someone who has left a room back on its board.
pub fn abandon(tx: &mut Tx, room: &Id, who: &Who) {
    let room = tx.state().room(room).clone();
    for task in room.open.values().filter(|task| task.lane() == Some(who)) {
        let mut task = Task::clone(task);
        leases::end(&mut task, Status::Todo);
        (task.assignee, task.assigner, task.consent) = (None, None, Consent::Auto);
        record(tx, None, TaskNews::Released, &task);
    }
}
