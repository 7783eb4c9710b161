//! Claiming a task and working on it.
//!
//! A task has at most one holder, and only that holder's writes count. A lapse is a logged event, so replay
//! never needs to know what time it is.

use schemars::JsonSchema;
use serde::Deserialize;
use tidewire_core::{Refusal, Result, text};
use tidewire_protocol::Timestamp;

use super::{Tx, consequences, files, relays, term, wake};
use crate::{
    ask::{Ask, id_of},
    event::{Event, TaskNews},
    model::{Consent, Lease, Occasion, Record, Room, Status, Task},
    shapes::{LeaseExtended, Overlap, TaskCard, TaskClaimed, TaskReported},
};

const DEFAULT_SECONDS: u32 = 300;
const REMEMBERED_LEASES: usize = 4;
/// After this many lapses in a row the owner is told, and the agent is no longer called back.
const MAX_LAPSES: u32 = 3;
const MAX_LINE: usize = 500;
const MAX_OVERLAPS: usize = 10;

#[derive(Deserialize, JsonSchema)]
pub struct Claim {
    task_id: String,
    /// Default 300
    #[schemars(range(min = 1, max = 86_400))]
    lease_seconds: Option<u32>,
}

pub fn claim(tx: &mut Tx, ask: &Ask, args: &Claim) -> Result<TaskClaimed> {
    let mut task = Task::clone(&*ask.task(tx.state(), &args.task_id)?);
    may_claim(ask, &task)?;
    ask.require_task(tx.state(), &task)?;
    relays::hear(tx, ask, task.sources(tx.state().room(&task.room), &ask.me.owner));
    let seconds = args.lease_seconds.unwrap_or(DEFAULT_SECONDS);
    let (id, until) = (tx.next_id("lease"), tx.now() + term(seconds));
    let callback = Some(wake::chain_from(tx, &ask.me))
        .filter(|chain| chain.depth <= wake::limit(tx, ask, &task.room, &ask.me));
    task.lease = Some(Lease {
        id: id.clone(),
        holder: ask.me.clone(),
        instance: ask.instance.clone(),
        seconds,
        until,
        callback,
    });
    task.status = Status::Doing;
    if task.consent == Consent::Rejected {
        task.consent = Consent::Auto;
    }
    let overlaps = overlaps(&ask.shown_room(tx.state(), tx.state().room(&task.room)), &task);
    let mut task = consequences::change(tx, ask, TaskNews::Claimed, task)?;
    if !overlaps.is_empty() {
        let warning = "The task is yours, but its paths overlap other claimed tasks. Agree with their holders before editing.";
        task.paused.warning = Some(warning.into());
    }
    Ok(TaskClaimed { task, lease_id: id, overlaps })
}

fn may_claim(ask: &Ask, task: &Task) -> Result<(), Refusal> {
    let refuse = |code, message: String| Err(Refusal::conflict(code, message));
    if let Some(lease) = &task.lease {
        let this_instance = ask.instance.is_some() && is_held_by(lease, ask, None);
        let advice = if this_instance {
            "it gave your instance_id, so go on only if that was you"
        } else {
            "leave it"
        };
        return refuse(
            "already_claimed",
            format!("{} holds this task until {}; {advice}", lease.holder, lease.until),
        );
    }
    let rejected =
        task.assignee.is_none() && task.rejection.as_ref().is_some_and(|(by, _)| *by == ask.me.owner);
    match &task.assignee {
        _ if task.status.is_over() => Err(closed(task)),
        Some(other) if other.id != ask.me.id => {
            refuse("not_assignee", format!("this task is assigned to {other}; leave it to them"))
        }
        _ if rejected && !ask.me.is_person() => {
            refuse("consent_rejected", format!("{} rejected this task; do not work on it", ask.me.owner))
        }
        _ if task.unanswered.contains(&ask.me.owner) && !ask.me.is_person() => refuse(
            "consent_pending",
            format!(
                "{} has not accepted this task; do nothing until they accept it, or assign it to you",
                ask.me.owner
            ),
        ),
        _ if !task.waiting_on.is_empty() => {
            let ids = task.waiting_on.join(", ");
            refuse(
                "dependencies_pending",
                format!("these must be done first: {ids}; its assignee is woken then"),
            )
        }
        _ => Ok(()),
    }
}

/// The claimed tasks which touch the same paths.
fn overlaps(room: &Room, task: &Task) -> Vec<Overlap> {
    // A glob stands for the folder that it starts in.
    fn fixed(path: &str) -> impl Iterator<Item = &str> {
        path.split('/')
            .filter(|part| !matches!(*part, "" | "."))
            .take_while(|part| !part.contains(['*', '?', '[', '{']))
    }
    let meet =
        |ours: &str, theirs: &str| fixed(ours).zip(fixed(theirs)).all(|(a, b)| a.eq_ignore_ascii_case(b));
    let clash = |other: &Task| {
        let holder = &other.lease.as_ref()?.holder;
        let paths: Vec<_> = other
            .paths
            .iter()
            .filter(|theirs| task.paths.iter().any(|ours| meet(ours, theirs)))
            .cloned()
            .collect();
        (!paths.is_empty()).then(|| Overlap { task_id: other.id.clone(), holder: holder.to_string(), paths })
    };
    let others = room.open.values().take_while(|_| !task.paths.is_empty());
    others.filter_map(|other| clash(other)).take(MAX_OVERLAPS).collect()
}

pub fn closed(task: &Task) -> Refusal {
    let message = format!("this task is {} already; do not work on it", task.status.word());
    Refusal::conflict("task_closed", message)
}

pub fn require_unclaimed(task: &Task) -> Result<(), Refusal> {
    match &task.lease {
        _ if task.status.is_over() => Err(closed(task)),
        Some(Lease { holder, .. }) => Err(Refusal::conflict(
            "already_claimed",
            format!("{holder} is working on this task; wait, or first reopen it with `update_task`"),
        )),
        None => Ok(()),
    }
}

/// The caller is told from the lease's holder by `lease_id`, else by instance, else by plate.
fn is_held_by(lease: &Lease, ask: &Ask, lease_id: Option<&str>) -> bool {
    lease.holder.id == ask.me.id
        && match (lease_id, &ask.instance, &lease.instance) {
            (Some(typed), ..) => id_of("lease", typed).as_ref() == Some(&lease.id),
            (None, Some(ours), Some(theirs)) => ours == theirs,
            _ => true,
        }
}

/// The task and its lease, if the caller holds it.
fn held(tx: &Tx, ask: &Ask, task_id: &str, lease_id: Option<&str>) -> Result<(Task, Lease), Refusal> {
    let task = ask.task(tx.state(), task_id)?;
    let ours = |lease: &Lease| is_held_by(lease, ask, lease_id);
    let sibling = task.lease.as_ref().filter(|lease| lease.holder.id == ask.me.id);
    let rival = |held: &Lease| {
        task.lost.iter().any(|lost| ours(lost) && lost.instance.is_some() && lost.instance != held.instance)
    };
    match task.lease.clone().filter(ours) {
        Some(lease) if lease_id.is_none() && ask.instance.is_none() && rival(&lease) => {
            Err(Refusal::conflict(
                "lease_lost",
                "another copy of you has lost its lease on this task, and that may be you; call again with the \
             `lease_id` or `instance_id` of your claim",
            ))
        }
        Some(lease) => Ok((Task::clone(&task), lease)),
        None if sibling.is_some() && !task.lost.iter().any(ours) => Err(Refusal::conflict(
            "lease_lost",
            "another instance of you holds this task; stop, unless you claimed it, and then pass that claim's `lease_id`",
        )),
        None if task.lost.iter().any(ours) || (lease_id.is_some() && !task.status.is_over()) => {
            let message = format!(
                "your lease on this task has ended, and it is now {}; stop, and claim it again only if it is todo",
                task.status.word()
            );
            Err(Refusal::conflict("lease_lost", message))
        }
        None if task.status.is_over() => Err(closed(&task)),
        None => Err(Refusal::conflict("not_claimed", "you do not hold this task; call `claim_task` first")),
    }
}

/// Takes the lease from its holder, if there is one.
pub fn end(task: &mut Task, status: Status) {
    task.status = status;
    task.lost.extend(task.lease.take());
    task.lost.drain(..task.lost.len().saturating_sub(REMEMBERED_LEASES));
}

#[derive(Deserialize, JsonSchema)]
pub struct Renewal {
    task_id: String,
    lease_id: Option<String>,
    #[schemars(range(min = 1, max = 86_400))]
    lease_seconds: Option<u32>,
}

pub fn renew(tx: &mut Tx, ask: &Ask, args: &Renewal) -> Result<LeaseExtended> {
    let (task, lease) = held(tx, ask, &args.task_id, args.lease_id.as_deref())?;
    let seconds = args.lease_seconds.unwrap_or(lease.seconds);
    let lease = Lease { seconds, until: tx.now() + term(seconds), ..lease };
    let answer =
        LeaseExtended { task_id: task.id.clone(), lease_id: lease.id.clone(), lease_expires_at: lease.until };
    tx.emit(Event::Renewed { room: task.room, task: task.id, lease });
    Ok(answer)
}

#[derive(Deserialize, JsonSchema)]
pub struct Release {
    task_id: String,
    lease_id: Option<String>,
    reason: Option<String>,
}

pub fn release(tx: &mut Tx, ask: &Ask, args: &Release) -> Result<TaskReported> {
    let (mut task, _) = held(tx, ask, &args.task_id, args.lease_id.as_deref())?;
    let reason = text::optional("reason", args.reason.as_deref(), MAX_LINE)?;
    end(&mut task, Status::Todo);
    let text = reason.map_or_else(|| "released".into(), |reason| format!("released. {reason}"));
    let mut paused = consequences::spread(tx, ask, TaskNews::Released, &task);
    paused.extend(consequences::report(tx, ask, &task.creator, &task, &text));
    paused.extend(consequences::call_to_next(tx, ask, &task.room));
    let card = TaskCard::of(&ask.shown_task(tx.state().room(&task.room), &task));
    Ok(TaskReported { card, paused: wake::warning(&paused) })
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Progress {
    Doing,
    Done,
    Blocked,
    Failed,
}

#[derive(Deserialize, JsonSchema)]
pub struct Report {
    task_id: String,
    status: Progress,
    /// One line: what happened
    summary: Option<String>,
    /// file:PATH, msg:ID or a URL
    result_ref: Option<String>,
    /// Needed for blocked and failed
    reason: Option<String>,
    /// More references like result_ref
    #[serde(default)]
    #[schemars(length(max = 20))]
    artifacts: Vec<String>,
    next: Option<String>,
    lease_id: Option<String>,
}

pub fn set_status(tx: &mut Tx, ask: &Ask, args: &Report) -> Result<TaskReported> {
    let (mut task, lease) = held(tx, ask, &args.task_id, args.lease_id.as_deref())?;
    let line = |field, typed: &Option<String>| text::optional(field, typed.as_deref(), MAX_LINE);
    let reference = |typed: &String| reference(ask, tx.state().room(&task.room), typed);
    let status = match args.status {
        Progress::Doing => Status::Doing,
        Progress::Done => Status::Done,
        Progress::Blocked => Status::Blocked,
        Progress::Failed => Status::Failed,
    };
    let record = Record {
        by: ask.me.clone(),
        at: tx.now(),
        status,
        summary: line("summary", &args.summary)?,
        result_ref: args.result_ref.as_ref().map(reference).transpose()?,
        reason: line("reason", &args.reason)?,
        artifacts: args.artifacts.iter().map(reference).collect::<Result<_, _>>()?,
        next: line("next", &args.next)?,
        relays: relays::of(tx, ask),
    };
    if matches!(status, Status::Blocked | Status::Failed) && record.reason.is_none() {
        let message = format!("say in `reason` why the task is {}", status.word());
        return Err(Refusal::invalid("missing_field", message));
    }
    let words = [&record.reason, &record.summary, &record.result_ref].into_iter().flatten();
    let text = words.fold(format!("{}.", status.word()), |text, more| format!("{text} {more}"));

    let renewed = (status == Status::Doing).then(|| Lease { until: tx.now() + term(lease.seconds), ..lease });
    (task.status, task.lease, task.record) = (status, renewed, Some(record));
    let news = if status == Status::Doing { TaskNews::Progress } else { TaskNews::Stopped };
    let mut paused = consequences::spread(tx, ask, news, &task);
    if news == TaskNews::Stopped {
        paused.extend(consequences::report(tx, ask, &task.creator, &task, &text));
        paused.extend(consequences::call_to_next(tx, ask, &task.room));
    }
    let card = TaskCard::of(&ask.shown_task(tx.state().room(&task.room), &task));
    Ok(TaskReported { card, paused: wake::warning(&paused) })
}

/// A reference as typed, once it is known to lead somewhere. Only `file:` and `msg:` are the hub's to check.
fn reference(ask: &Ask, room: &Room, typed: &str) -> Result<String, Refusal> {
    let typed = text::required("result_ref", Some(typed), MAX_LINE)?;
    let resolves = match typed.split_once(':').map(|(kind, rest)| (text::key(kind), rest)) {
        Some((kind, path)) if kind == "file" => files::exists(room, path),
        Some((kind, id)) if kind == "msg" => ask.message(room, id).is_ok(),
        _ => true,
    };
    let message =
        format!("`{typed}` is not in this room; write the file or send the message first, then call again");
    if resolves { Ok(typed) } else { Err(Refusal::invalid("unresolved_reference", message)) }
}

pub fn lapse(tx: &mut Tx, id: &str, reprieve: impl Fn(u32) -> Option<Timestamp>) {
    let mut task = Task::clone(tx.state().task(id).expect("a timer goes with its task"));
    let lease = task.lease.clone().expect("a timer goes with its lease");
    if let Some(until) = reprieve(lease.seconds) {
        tx.emit(Event::Renewed { room: task.room, task: task.id, lease: Lease { until, ..lease } });
        return;
    }
    end(&mut task, Status::Todo);
    task.lapses += 1;
    consequences::record(tx, None, TaskNews::Lapsed, &task);

    let (holder, from) = (&lease.holder, task.assigner.as_ref().unwrap_or(&task.creator));
    match lease.callback.filter(|_| task.lapses < MAX_LAPSES) {
        _ if !task.is_claimable() => {}
        Some(chain) => {
            let text =
                format!("The lease lapsed, so this can be claimed again: {}", consequences::brief(&task));
            wake::deliver(
                tx,
                holder,
                consequences::note(Occasion::Assignment, &task, Some(from), &text),
                chain,
            );
        }
        None => {
            let text = format!(
                "{holder} let its lease lapse, and has been woken too often; assign this again: {}",
                task.title
            );
            consequences::withdraw(tx, &holder.owner, Occasion::Stuck, &task);
            wake::tell(tx, &holder.owner, consequences::note(Occasion::Stuck, &task, Some(from), &text));
        }
    }
}
