//! What the core needs to let clients follow a space: who may, and what they are sent.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::value::RawValue;
use tidewire_log::{SpaceId, Topics};
use tidewire_protocol::Cursor;

use super::{Redaction, Stamp, StateMachine};
use crate::{
    Result,
    access::{Credential, roster::MemberId},
    json,
};

/// A state that can be followed. Each of its streams is a view of one space.
pub trait Streams: StateMachine {
    /// What [`Self::sees`] and [`Self::snapshot`] need to know about a follower.
    type Viewer: PartialEq + Send + Sync;

    /// Each of its streams is named one of these, alone or before a colon.
    const PREFIXES: &'static [&'static str] = &[Self::NAME];
    /// Whether what follows the colon in a stream's name is the same in any letter case. What precedes it always is.
    const FOLDS_CASE: bool = false;

    /// The space that a stream is a view of.
    fn space_of(stream: &str) -> Result<SpaceId>;

    /// What `who` gets by following `stream`. Asked again at every delivery.
    fn view(&self, who: &Credential, stream: &str) -> Result<View<Self::Viewer>>;

    /// Whether a viewer may see an event filed under its view's topics.
    fn sees(&self, _viewer: &Self::Viewer, _event: &Self::Event) -> bool {
        true
    }

    /// The event as clients see it, the same for all of them. `None` keeps it inside the hub.
    fn frame(at: Stamp, event: &Self::Event) -> Option<Frame<'_>>;

    /// The state as a viewer may see it.
    fn snapshot(&self, viewer: &Self::Viewer, at: Stamp) -> Box<RawValue>;

    /// Names a viewer who sees other events than a stranger does.
    fn viewer_name(_viewer: &Self::Viewer) -> Option<&str> {
        None
    }

    /// The redaction that this event is a step of.
    fn redaction(_event: &Self::Event) -> Option<&Redaction> {
        None
    }
}

/// What one follower gets of a space.
#[derive(PartialEq)]
pub struct View<Viewer> {
    /// A change of access must be filed under one of these, which is how a follower learns of it at once.
    pub topics: Topics,
    /// Who is following, for the venue's own use.
    pub viewer: Viewer,
    /// The event that gave the stream its present meaning. A follower from before it gets `view_changed`.
    pub since: Cursor,
    /// The member that stays present for as long as it follows.
    pub attends: Option<MemberId>,
}

impl<Viewer> View<Viewer> {
    /// A view that has always meant the same, and keeps nobody present.
    pub fn new(topics: Topics, viewer: Viewer) -> Self {
        Self { topics, viewer, since: Cursor::ORIGIN, attends: None }
    }
}

/// An event as clients see it.
pub struct Frame<'a> {
    /// Such as `message.created`.
    pub name: &'a str,
    /// Its JSON.
    pub data: Cow<'a, RawValue>,
    /// Who caused it, for `exclude_self`.
    pub actor: Option<&'a str>,
}

impl<'a> Frame<'a> {
    /// A frame with `data` as its JSON.
    pub fn new(name: &'a str, data: &impl Serialize, actor: Option<&'a str>) -> Self {
        Self { name, data: Cow::Owned(json::raw(data)), actor }
    }
}
