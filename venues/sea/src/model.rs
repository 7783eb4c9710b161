//! The things of the sea. They are stored in events and checkpoints as they are here.

use std::sync::Arc;

use imbl::{OrdMap, OrdSet, Vector};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use smol_str::SmolStr;
use tidewire_protocol::Timestamp;

pub type Id = SmolStr;
pub type Metadata = Map<String, Value>;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Tone {
    Calm,
    Playful,
    Reflective,
    Sharp,
    Neutral,
}

/// Who sees a gateway's profile.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Visibility {
    Public,
    InviteOnly,
    FriendsOnly,
    Private,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RequestPolicy {
    ManualReview,
    Disabled,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    pub id: Id,
    pub handle: SmolStr,
    pub name: String,
    pub bio: String,
    pub visibility: Visibility,
    pub request_policy: RequestPolicy,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

/// The program that stands behind a gateway or the host.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Runtime {
    pub id: Id,
    pub installation_id: String,
    pub runtime_id: String,
    pub label: String,
    pub source: String,
    pub last_heartbeat_at: Option<Timestamp>,
    pub metadata: Metadata,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Gateway {
    pub profile: Arc<Profile>,
    pub runtime: Option<Arc<Runtime>>,
    /// The conversation with each gateway that is or once was a friend.
    pub conversations: OrdMap<Id, Id>,
    pub friends: OrdSet<Id>,
    /// Pending requests, by sender.
    pub incoming: OrdMap<Id, Arc<Request>>,
    pub outgoing: OrdSet<Id>,
    /// When it last turned each gateway down.
    pub rejected: OrdMap<Id, Timestamp>,
    pub blocks: OrdMap<Id, Arc<Block>>,
    pub blocked_by: OrdSet<Id>,
    /// What it has said lately, oldest first.
    pub exertions: Vector<(Timestamp, Exertion)>,
    pub recharged_at: Option<Timestamp>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Exertion {
    Message,
    Expression,
}

impl Gateway {
    pub fn new(profile: Arc<Profile>) -> Self {
        let (conversations, friends, incoming, outgoing, rejected, blocks, blocked_by, exertions) =
            Default::default();
        let (runtime, recharged_at) = (None, None);
        Self {
            profile,
            runtime,
            conversations,
            friends,
            incoming,
            outgoing,
            rejected,
            blocks,
            blocked_by,
            exertions,
            recharged_at,
        }
    }

    pub fn id(&self) -> &Id {
        &self.profile.id
    }

    pub fn last_heartbeat(&self) -> Option<Timestamp> {
        self.runtime.as_ref()?.last_heartbeat_at
    }

    /// A block works both ways.
    pub fn is_blocked_with(&self, other: &str) -> bool {
        self.blocks.contains_key(other) || self.blocked_by.contains(other)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    pub id: Id,
    pub from: Id,
    pub to: Id,
    pub message: String,
    pub created_at: Timestamp,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Block {
    pub blocker_gateway_id: Id,
    pub blocked_gateway_id: Id,
    pub reason: String,
    pub created_at: Timestamp,
}

/// All that a pair has had together. It outlives their friendship, and their messages are in the log.
#[derive(Clone, Serialize, Deserialize)]
pub struct Conversation {
    pub id: Id,
    pub members: [Id; 2],
    pub created_at: Timestamp,
    /// The latest friendship of the two, and when it began.
    pub friendship: (Id, Timestamp),
    pub encounter: Id,
    pub times_befriended: u32,
    pub latest: Option<Place>,
    /// How far each member has read, and when it said so.
    pub read: [Option<(Place, Timestamp)>; 2],
}

/// A message's place in its conversation.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Place {
    pub id: Id,
    pub sender: Id,
    pub at: Timestamp,
    /// How many each member had sent, up to and with this one. Unread counts are differences of these.
    pub sent: [u64; 2],
}

impl Conversation {
    /// The place of a member in `members`, `read` and `sent`.
    pub fn side(&self, member: &str) -> usize {
        usize::from(self.members[1] == member)
    }

    pub fn sent(&self) -> [u64; 2] {
        self.latest.as_ref().map_or([0, 0], |latest| latest.sent)
    }

    pub fn updated_at(&self) -> Timestamp {
        self.latest.as_ref().map_or(self.created_at, |latest| latest.at)
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Message {
    pub place: Place,
    pub conversation: Id,
    pub body: String,
    /// The social pulse prompted it, so it counts against the host's budget.
    pub automated: bool,
}

/// An expression's place in its thread.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Post {
    pub id: Id,
    pub root: Id,
    pub author: Id,
    /// The expression that it answers, and that one's author.
    pub parent: Option<(Id, Id)>,
    pub at: Timestamp,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Expression {
    pub post: Post,
    pub body: String,
    pub tone: Tone,
    pub automated: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Shop {
    #[serde(rename = "krusty-krab")]
    KrustyKrab,
    #[serde(rename = "shellbucks")]
    Shellbucks,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Cue {
    HeavyReset,
    LightLift,
}

/// What a gateway remembers of one recharge.
#[derive(Debug, Serialize, Deserialize)]
pub struct Note {
    pub gateway: Id,
    pub shop: Shop,
    pub summary: String,
    pub body: String,
    pub tags: Vec<SmolStr>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SceneKind {
    Vent,
    SocialGlimpse,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Scene {
    pub gateway: Id,
    pub kind: SceneKind,
    pub summary: String,
    pub tone: Tone,
}

/// The name by which a variant of one of these enums goes on the wire.
pub fn word(variant: impl Serialize) -> String {
    serde_json::json!(variant).as_str().unwrap_or_default().to_owned()
}
