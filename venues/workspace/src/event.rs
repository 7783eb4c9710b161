//! What happens in the workspace, and where each event is filed.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use smallvec::smallvec;
use smol_str::format_smolstr;
use tidewire_core::{
    access::{Digest, roster::Change},
    space::Redaction,
};
use tidewire_log::{BlobFate, BlobId, Topic, Topics};

use super::model::{
    File, Hold, Id, Lease, Mention, Message, OwnerSet, Passport, Seat, Task, Upload, Wakefulness, Who,
};

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    Enrolled {
        who: Who,
        key: Digest,
        passport: Passport,
    },
    /// A new key, or a decision of the operator's.
    Roster(Change<()>),
    /// `rooms` are the member's, whose followers must be judged again.
    PassportChanged {
        who: Who,
        passport: Passport,
        rooms: Vec<Id>,
    },
    /// It has left every room by now.
    Removed {
        id: Id,
    },
    /// Plates and their instances that have called.
    Seen(Vec<(Id, Id)>),

    RoomOpened {
        room: Id,
        name: String,
        founder: Id,
    },
    RoomChanged {
        room: Id,
        name: String,
        brief: Option<String>,
        #[serde(default)]
        named_by: Option<Id>,
        #[serde(default)]
        brief_by: Option<Id>,
    },
    Joined {
        room: Id,
        name: String,
        who: Who,
    },
    Left {
        room: Id,
        who: Who,
    },
    SeatChanged {
        room: Id,
        owner: Id,
        seat: Seat,
    },
    /// Its last owner has left.
    RoomClosed {
        room: Id,
        blobs: Vec<BlobId>,
    },

    Said(Arc<Message>),
    /// The whole task after the change, so that the last of these stands for one that has left the state.
    Task {
        news: TaskNews,
        by: Option<Who>,
        task: Arc<Task>,
    },
    Renewed {
        room: Id,
        task: Id,
        lease: Lease,
    },

    Mentioned {
        mention: Arc<Mention>,
        woken: Option<Wakefulness>,
    },
    Paused(Arc<Mention>),
    /// A mention was handed out, is kept for longer, or with no hold is back in the inbox.
    Held {
        to: Id,
        mention: Id,
        hold: Option<Hold>,
        deliveries: u32,
    },
    /// Acknowledged, or made needless.
    Settled {
        to: Id,
        mentions: Vec<Id>,
    },
    /// The owner has stepped in, so these agents are in no chain.
    Calmed(Vec<Id>),
    /// A listener has passed these over.
    Waiting {
        to: Id,
        mentions: Vec<Id>,
    },

    /// A listener has taken a mention, and runs its command as this instance.
    RunStarted {
        agent: Id,
        instance: Id,
        from: OwnerSet,
    },
    /// That run has called its first tool.
    RunCalled {
        agent: Id,
        instance: Id,
    },
    /// An agent has been given the words of these other owners.
    Heard {
        agent: Id,
        owners: OwnerSet,
    },

    FileAdded(Arc<File>),
    FileDeleted {
        room: Id,
        path: String,
        files: Vec<(Id, BlobId)>,
    },
    /// Announced, or its bytes have arrived.
    Uploading(Arc<Upload>),
    UploadLapsed {
        room: Id,
        id: Id,
        blob: Option<BlobId>,
    },

    Redacted(Box<Redaction>),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskNews {
    Created,
    Updated,
    Assigned,
    Accepted,
    Rejected,
    Claimed,
    Progress,
    Released,
    Lapsed,
    Reopened,
    /// A task that it depends on was done, or reopened.
    Dependency,
    /// It has become blocked, done, failed or cancelled.
    Stopped,
}

/// The messages of a room, or of a thread.
pub fn talk_topic(room_or_thread: &str) -> Topic {
    format_smolstr!("talk:{room_or_thread}")
}

/// The tasks of a room, each time one is over.
pub fn closed_topic(room: &str) -> Topic {
    format_smolstr!("closed:{room}")
}

impl Event {
    /// A room's id is the topic of its stream, a member's that of its inbox, and a task's that of its endings.
    pub fn topics(&self) -> Topics {
        match self {
            Self::Redacted(redaction) => redaction.topics(),
            Self::Enrolled { .. }
            | Self::Roster(_)
            | Self::Seen(_)
            | Self::RoomOpened { .. }
            | Self::RoomClosed { .. }
            | Self::Calmed(_)
            | Self::Waiting { .. }
            | Self::RunStarted { .. }
            | Self::RunCalled { .. }
            | Self::Heard { .. }
            | Self::Uploading(_)
            | Self::UploadLapsed { .. } => smallvec![],
            Self::PassportChanged { who: Who { id, .. }, rooms, .. } => {
                rooms.iter().chain([id]).cloned().collect()
            }
            Self::Joined { room, who, .. } | Self::Left { room, who } => {
                smallvec![room.clone(), who.id.clone()]
            }
            Self::RoomChanged { room, .. }
            | Self::SeatChanged { room, .. }
            | Self::Renewed { room, .. }
            | Self::FileDeleted { room, .. } => smallvec![room.clone()],
            Self::FileAdded(file) => smallvec![file.entry.room.clone()],
            Self::Said(message) => {
                let talks = message.thread.iter().chain([&message.room]).map(|id| talk_topic(id));
                talks.chain([message.room.clone()]).collect()
            }
            Self::Task { task, .. } if task.status.is_over() => {
                smallvec![task.room.clone(), task.id.clone(), closed_topic(&task.room)]
            }
            Self::Task { task, .. } => smallvec![task.room.clone()],
            Self::Mentioned { mention, .. } | Self::Paused(mention) => smallvec![mention.to.clone()],
            Self::Removed { id: to } | Self::Held { to, .. } | Self::Settled { to, .. } => {
                smallvec![to.clone()]
            }
        }
    }

    /// The room whose affairs it tells of.
    pub fn room(&self) -> Option<&Id> {
        match self {
            Self::Mentioned { mention, .. } | Self::Paused(mention) => Some(&mention.room),
            Self::Joined { room, .. } => Some(room),
            _ => None,
        }
    }

    pub fn blobs(&self) -> Vec<BlobFate> {
        match self {
            Self::FileAdded(file) => vec![BlobFate::Keep(file.blob.id.clone())],
            Self::Uploading(upload) => {
                upload.blob.iter().map(|blob| BlobFate::Keep(blob.id.clone())).collect()
            }
            Self::FileDeleted { files, .. } => {
                files.iter().map(|(_, blob)| BlobFate::Delete(blob.clone())).collect()
            }
            Self::UploadLapsed { blob, .. } => blob.iter().cloned().map(BlobFate::Delete).collect(),
            Self::RoomClosed { blobs, .. } => blobs.iter().cloned().map(BlobFate::Delete).collect(),
            _ => Vec::new(),
        }
    }
}
