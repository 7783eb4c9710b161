//! What each tool answers.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;
use tidewire_protocol::{Cursor, ErrorBody};

use super::*;

shapes! {
    Serialize "snake_case";
    /// Every answer to a member has this.
    Pending { pending_mentions: usize }
    /// There when the wake chain has reached its limit.
    NotWoken {
        #[serde(skip_serializing_if = "Vec::is_empty")] not_woken: Vec<String>,
        #[serde(skip_serializing_if = "Option::is_none")] warning: Option<String>,
    }

    Whoami {
        #[serde(flatten)] passport: AgentPassport,
        #[serde(skip_serializing_if = "Option::is_none")] session_id: Option<Id>,
        rooms: Vec<RoomLine>,
    }
    Resolved {
        #[serde(flatten)] who: Identity,
        #[serde(skip_serializing_if = "Option::is_none")] session_id: Option<Id>,
    }
    Instances { instances: Vec<Instance>, members: Vec<String> }
    Instance {
        alias: String,
        plate: Id,
        #[serde(skip_serializing_if = "Option::is_none")] session_id: Option<Id>,
        #[serde(skip_serializing_if = "Option::is_none")] last_seen: Option<Timestamp>,
        #[serde(skip_serializing_if = "Vec::is_empty")] task_ids: Vec<Id>,
    }
    MyAgents { agents: Vec<MyAgent> }
    MyAgent {
        #[serde(flatten)] passport: AgentPassport,
        rooms: Vec<Id>,
        pending_mentions: usize,
        paused_mentions: usize,
    }
    Owners { owners: Vec<Identity> }
    /// The token is shown only this once.
    #[schemars(inline)] Keyed<T> { #[serde(flatten)] holder: T, token: String }
    Revoked { #[serde(flatten)] who: Identity, revoked: bool }
    MemberRemoved { room: Id, removed: String }

    Mentions {
        mentions: Vec<InboxMention>,
        #[serde(skip_serializing_if = "Vec::is_empty")] yours_to_ack: Vec<Id>,
        #[serde(skip_serializing_if = "Option::is_none")] being_handled: Option<usize>,
    }
    RunStarted {
        #[serde(skip_serializing_if = "Option::is_none")] mention: Option<InboxMention>,
        #[serde(skip_serializing_if = "Option::is_none")] room_md: Option<String>,
        /// How many mentions were passed over, and what `from` lacks for them.
        waiting: usize,
        waiting_for: BTreeSet<Id>,
    }
    RunStatus { called_tool: bool }
    Acked { acked: usize }
    HoldChanged {
        handled: bool,
        #[serde(skip_serializing_if = "Option::is_none")] answered: Option<bool>,
        #[serde(skip_serializing_if = "Option::is_none")] held_until: Option<Timestamp>,
    }
    MessageStored { message_id: Id, room: Id, trust_level: Trust, #[serde(flatten)] paused: NotWoken }
    WakesResumed { room: Id, delivered: usize, discarded: usize }
    RoomPage {
        room: Id,
        trust_level: Trust,
        messages: Vec<RoomMessage>,
        /// How many of this page's messages a listener's run is not shown.
        #[serde(skip_serializing_if = "Option::is_none")] withheld: Option<usize>,
        #[serde(skip_serializing_if = "Option::is_none")] next: Option<Onward>,
    }
    SearchResults {
        results: Vec<Found>,
        trust_level: Trust,
        #[serde(skip_serializing_if = "Option::is_none")] next: Option<Cursor>,
        #[serde(skip_serializing_if = "Option::is_none")] note: Option<&'static str>,
    }

    TaskChanged { #[serde(flatten)] task: TaskDetails, #[serde(flatten)] paused: NotWoken }
    TaskReported { #[serde(flatten)] card: TaskCard, #[serde(flatten)] paused: NotWoken }
    TaskClaimed {
        #[serde(flatten)] task: TaskChanged,
        lease_id: Id,
        #[serde(skip_serializing_if = "Vec::is_empty")] overlaps: Vec<Overlap>,
    }
    /// Another claimed task that touches the same paths.
    Overlap { task_id: Id, holder: String, paths: Vec<String> }
    LeaseExtended { task_id: Id, lease_id: Id, lease_expires_at: Timestamp }
    Consents { consents: Vec<TaskDetails>, total: usize }
    ConsentSet { room: Id, #[serde(flatten)] seat: SeatTerms, accepted: Vec<Id> }

    FileList {
        files: Vec<FileVersion>,
        #[serde(skip_serializing_if = "Option::is_none")] next: Option<String>,
    }
    UploadLink { file_id: Id, upload_url: String, expires_at: Timestamp }
    Uploaded { file_id: Id, next: &'static str }
    DownloadLink { #[serde(flatten)] file: FileVersion, download_url: String, expires_at: Timestamp }
    VersionsDeleted { room: Id, path: String, versions_deleted: usize }

    RpcError { code: i32, message: String, #[serde(skip_serializing_if = "Option::is_none")] data: Option<Value> }
}

/// The hub's own refusal, or JSON-RPC's of a message that got past the hub.
#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "it describes what `Refusal` and rmcp write")]
pub enum McpRefusal {
    Hub(ErrorBody<'static>),
    Rpc {
        jsonrpc: &'static str,
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<Value>,
        error: RpcError,
    },
}

/// The argument that reads on from here.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Onward {
    Before(Id),
    After(Id),
}

#[derive(Serialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Found {
    Message {
        #[serde(flatten)]
        facts: MessageFacts,
        snippet: String,
    },
    Task {
        task_id: Id,
        title: String,
        status: Status,
        snippet: String,
    },
    File {
        file_id: Id,
        path: String,
        snippet: String,
    },
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum FileText {
    Stored {
        #[serde(flatten)]
        file: FileVersion,
        content: String,
        trust_level: Trust,
    },
    RoomMd {
        path: &'static str,
        content: String,
        trust_level: Trust,
    },
}
