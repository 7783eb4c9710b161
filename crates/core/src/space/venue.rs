//! The seam between the core and a venue: the core owns order, storage and delivery, and a venue its rules.

use std::{borrow::Cow, time::Duration};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, value::RawValue};
use tidewire_log::{BlobFate, SpaceId, Topics};
use tidewire_protocol::{Cursor, Timestamp};

use super::{Redaction, Tx};
use crate::{
    access::{Credential, MemberKeys, roster::MemberId},
    refusal::Refusal,
};

/// The state of one space, and the rules that read and change it.
///
/// No method does I/O or reads a clock. Cloning must be cheap, since each batch is decided on a clone.
pub trait Venue: Clone + Default + Serialize + DeserializeOwned + Send + Sync + 'static {
    /// What the log stores. Clients see only what [`Venue::frame`] makes of it.
    type Event: Serialize + DeserializeOwned + Send + Sync;
    /// What [`Venue::sees`] and [`Venue::snapshot`] need to know about a follower.
    type Viewer: PartialEq + Send + Sync;

    /// Spaces of this venue are named `NAME` or `NAME:…`.
    const NAME: &'static str;
    /// Each of its streams is named one of these, alone or before a colon.
    const STREAMS: &'static [&'static str] = &[Self::NAME];
    /// The version of the serialized state. A checkpoint of another version stops the space.
    const FORMAT: u32;
    /// Whether its streams' names are the same in any letter case.
    const FOLDS_CASE: bool = false;
    /// Whether it issues keys. If not, a key that names one of its spaces is refused without loading that.
    const HAS_MEMBERS: bool = false;
    /// No event sets a deadline less than this ahead. The core then asks for [`Venue::deadline`] that seldom,
    /// so finding it may take a scan.
    const NOTICE: Duration = Duration::ZERO;

    /// The space that a stream is a view of.
    fn space_of(stream: &str) -> Result<SpaceId, Refusal>;

    fn apply(&mut self, at: Stamp, event: &Self::Event);

    fn topics(event: &Self::Event) -> Topics;

    /// The blobs that storing this event keeps or deletes.
    fn blobs(_event: &Self::Event) -> Vec<BlobFate> {
        Vec::new()
    }

    /// What `who` gets by following `stream`. Asked again at every delivery.
    fn view(&self, who: &Credential, stream: &str) -> Result<View<Self::Viewer>, Refusal>;

    /// Whether a viewer may see an event filed under its view's topics.
    fn sees(&self, _viewer: &Self::Viewer, _event: &Self::Event) -> bool {
        true
    }

    /// The event as clients see it, the same for all of them. `None` keeps it inside the hub.
    fn frame(at: Stamp, event: &Self::Event) -> Option<Frame<'_>>;

    fn snapshot(&self, viewer: &Self::Viewer, at: Stamp) -> Box<RawValue>;

    /// Names a viewer who sees other events than a stranger does.
    fn viewer_name(_viewer: &Self::Viewer) -> Option<&str> {
        None
    }

    /// The member of this space that holds the credential.
    fn member(&self, who: &Credential) -> Option<&MemberId> {
        self.member_keys()?.identify(who)
    }

    /// The keys of its roster, if it has one. The core then enforces mutes and bans, closes connections, and
    /// keeps the space in memory.
    fn member_keys(&self) -> Option<&MemberKeys> {
        None
    }

    /// Whether a muted member is refused a command that emits this.
    fn is_speech(_event: &Self::Event) -> bool {
        false
    }

    /// The redaction that this event is a step of.
    fn redaction(_event: &Self::Event) -> Option<&Redaction> {
        None
    }

    /// When [`Venue::expire`] next has work, on a node that has been up since `up_since`.
    fn deadline(&self, _up_since: Timestamp) -> Option<Timestamp> {
        None
    }

    /// Emits the events of every deadline that has passed.
    fn expire(_tx: &mut Tx<Self>, _up_since: Timestamp) {}

    /// Records that these members showed signs of life in the last few seconds.
    fn seen(_tx: &mut Tx<Self>, _members: &[MemberId]) {}
}

/// Where and when an event happened.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stamp {
    pub cursor: Cursor,
    pub at: Timestamp,
}

/// An event with its place in the log.
pub struct Stamped<V: Venue> {
    pub stamp: Stamp,
    pub event: V::Event,
}

/// One follower's window on a space.
#[derive(PartialEq)]
pub struct View<Viewer> {
    /// A change of access must be filed under one of these, which is how a follower learns of it at once.
    pub topics: Topics,
    pub viewer: Viewer,
    /// The event that gave the stream its present meaning. A follower from before it gets `view_changed`.
    pub since: Cursor,
    /// The member that stays present for as long as it follows.
    pub attends: Option<MemberId>,
}

impl<Viewer> View<Viewer> {
    pub fn new(topics: Topics, viewer: Viewer) -> Self {
        Self { topics, viewer, since: Cursor::ORIGIN, attends: None }
    }
}

/// The public face of an event.
pub struct Frame<'a> {
    pub name: &'a str,
    pub data: Cow<'a, RawValue>,
    /// Who caused it, for `exclude_self`.
    pub actor: Option<&'a str>,
}

/// A frame's data or a snapshot, as JSON text.
pub fn raw(value: &impl Serialize) -> Box<RawValue> {
    serde_json::value::to_raw_value(value).expect("views have string keys only")
}

/// The fields of both objects.
pub fn merged(mut base: Value, more: Value) -> Value {
    if let (Value::Object(base), Value::Object(more)) = (&mut base, more) {
        base.extend(more);
    }
    base
}
