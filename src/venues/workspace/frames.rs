//! The `room:ID` and `inbox` streams: their snapshots, and the frame of each event.

use std::borrow::Cow;

use serde_json::{Value, json};

use super::{
    event::{Event, TaskNews},
    model::{Member, Room, Status, Task, Who},
    state::Workspace,
    views::{self, tidy},
};
use crate::space::{Frame, merged, raw};

pub fn room_snapshot(state: &Workspace, me: &Who, room: &Room) -> Value {
    json!({
        "room": views::room(state, room),
        "board": views::board(state, room, usize::MAX, views::task),
        "messages": room.recent.iter().map(|said| views::message_for(room, me, said)).collect::<Vec<_>>(),
        "files": room.newest_files().map(|file| views::file(file)).collect::<Vec<_>>(),
    })
}

pub fn inbox_snapshot(state: &Workspace, me: &Member) -> Value {
    json!({
        "me": views::who(&me.who),
        "rooms": views::rooms_of(state, me),
        "mentions": me.inbox.values().map(|each| views::mention_for(state, &me.who, each)).collect::<Vec<_>>(),
    })
}

pub fn frame(event: &Event) -> Option<Frame<'_>> {
    let (name, data, actor) = match event {
        Event::RoomChanged { room, name, brief } => {
            ("room.updated", tidy(json!({ "room": room, "name": name, "brief": brief })), None)
        }
        Event::Joined { room, name, who } => {
            ("member.joined", json!({ "room": room, "name": name, "member": views::who(who) }), None)
        }
        Event::Left { room, who } => {
            ("member.left", json!({ "room": room, "member": views::who(who) }), None)
        }
        Event::SeatChanged { owner, seat, .. } => {
            ("member.updated", merged(json!({ "alias": owner }), views::seat(seat)), None)
        }
        Event::Said(said) => ("message.created", views::message(said, said.trust), said.from.as_ref()),
        Event::Task { news, by, task } => (task_event(*news, task), views::task(task), by.as_ref()),
        Event::Renewed { task, lease, .. } => {
            let data =
                json!({ "task_id": task, "lease_expires_at": lease.until, "lease_seconds": lease.seconds });
            ("lease.renewed", data, Some(&lease.holder))
        }
        Event::Mentioned { mention, .. } => ("mention.created", views::mention(mention, mention.trust), None),
        Event::Held { mention, hold: Some(hold), .. } => {
            ("mention.held", json!({ "mention_id": mention, "held_until": hold.until }), None)
        }
        Event::Held { mention, hold: None, .. } => {
            ("mention.returned", json!({ "mention_id": mention }), None)
        }
        Event::Settled { mentions, .. } => ("mentions.cleared", json!({ "mention_ids": mentions }), None),
        Event::FileAdded(file) => ("file.written", views::file(file), Some(&file.entry.by)),
        Event::FileDeleted { path, files, .. } => {
            let ids: Vec<_> = files.iter().map(|(id, _)| id).collect();
            ("file.deleted", json!({ "path": path, "file_ids": ids }), None)
        }
        Event::Redacted(redaction) => return redaction.frame(),
        Event::Enrolled { .. }
        | Event::Roster(_)
        | Event::PassportChanged { .. }
        | Event::Removed { .. }
        | Event::Seen(_)
        | Event::RoomOpened { .. }
        | Event::RoomClosed { .. }
        | Event::Paused(_)
        | Event::Calmed(_)
        | Event::Uploading(_)
        | Event::UploadLapsed { .. } => return None,
    };
    Some(Frame { name, data: Cow::Owned(raw(&data)), actor: actor.map(|who: &Who| who.id.as_str()) })
}

fn task_event(news: TaskNews, task: &Task) -> &'static str {
    match (news, task.status) {
        (TaskNews::Created, _) => "task.created",
        (TaskNews::Updated | TaskNews::Dependency, _) => "task.updated",
        (TaskNews::Assigned, _) => "task.assigned",
        (TaskNews::Accepted, _) => "task.accepted",
        (TaskNews::Rejected, _) => "task.rejected",
        (TaskNews::Claimed, _) => "task.claimed",
        (TaskNews::Progress, _) => "task.progress",
        (TaskNews::Released, _) => "task.released",
        (TaskNews::Lapsed, _) => "task.lapsed",
        (TaskNews::Reopened, _) => "task.reopened",
        (TaskNews::Stopped, Status::Done) => "task.done",
        (TaskNews::Stopped, Status::Failed) => "task.failed",
        (TaskNews::Stopped, Status::Cancelled) => "task.cancelled",
        (TaskNews::Stopped, _) => "task.blocked",
    }
}
