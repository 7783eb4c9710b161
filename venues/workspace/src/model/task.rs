//! A task, its lease and its record.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tidewire_protocol::Timestamp;

use super::{Chain, Id, OwnerSet, Room, Who};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "TaskStatus")]
pub enum Status {
    Todo,
    Doing,
    Blocked,
    Done,
    Failed,
    Cancelled,
}

impl Status {
    pub fn is_over(self) -> bool {
        matches!(self, Self::Done | Self::Failed | Self::Cancelled)
    }

    pub fn word(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Consent {
    Auto,
    Pending,
    Accepted,
    Rejected,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Task {
    pub id: Id,
    pub room: Id,
    pub title: String,
    pub definition_of_done: String,
    pub paths: Vec<String>,
    /// Counts the wordings of the three fields above, from 1.
    pub revision: u32,
    pub depends_on: Vec<Id>,
    /// Those of `depends_on` that are not done.
    pub waiting_on: Vec<Id>,
    pub creator: Who,
    pub assignee: Option<Who>,
    /// The instance of its assignee that is told first.
    pub for_instance: Option<Id>,
    pub assigner: Option<Who>,
    pub consent: Consent,
    /// The owner whose agents may not claim it, and why.
    pub rejection: Option<(Id, Option<String>)>,
    /// Owners who were asked and never agreed. Taking it out of a lane does not open it to their agents.
    pub unanswered: Vec<Id>,
    pub status: Status,
    /// Set exactly while it is `doing`.
    pub lease: Option<Lease>,
    /// The last few leases that were taken away or given up, so that their holders can be told so.
    pub lost: Vec<Lease>,
    /// Leases that lapsed since anyone last set it going.
    pub lapses: u32,
    pub record: Option<Record>,
    /// The chain that waking its assignee belongs to.
    pub chain: Chain,
    pub created_at: Timestamp,
    /// The other owners whose words its wording may pass on.
    #[serde(default, skip_serializing_if = "OwnerSet::is_empty")]
    pub relays: OwnerSet,
    /// The owner who in person accepted or assigned it for their agent, and the revision that they saw.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approved: Option<(Id, u32)>,
}

impl Task {
    /// The owners whose words it may hold, apart from those that `side` has agreed to.
    pub fn sources(&self, room: &Room, side: &Id) -> OwnerSet {
        if self.approved.as_ref().is_some_and(|(by, revision)| by == side && *revision == self.revision) {
            return OwnerSet::new();
        }
        if self.consent == Consent::Accepted && self.assignee.as_ref().is_some_and(|who| who.owner == *side) {
            // A standing trust in its creator does not cover others who may speak through it.
            let trusts = |owner: &Id| room.seats.get(side).is_some_and(|seat| seat.policy.trusts(owner));
            return self.relays.iter().filter(|owner| *owner != side && !trusts(owner)).cloned().collect();
        }
        self.relays.iter().chain([&self.creator.owner]).filter(|&owner| owner != side).cloned().collect()
    }

    /// Whose lane it is in.
    pub fn lane(&self) -> Option<&Who> {
        self.lease.as_ref().map(|lease| &lease.holder).or(self.assignee.as_ref())
    }

    pub fn is_claimable(&self) -> bool {
        self.status == Status::Todo && self.consent != Consent::Pending && self.waiting_on.is_empty()
    }

    /// The assignee, if it can start now.
    pub fn offered_to(&self) -> Option<&Who> {
        self.assignee.as_ref().filter(|_| self.is_claimable())
    }

    /// The owner whose decision it waits for.
    pub fn awaits(&self) -> Option<&Id> {
        let undecided = self.consent == Consent::Pending && !self.status.is_over();
        self.assignee.as_ref().filter(|_| undecided).map(|assignee| &assignee.owner)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Lease {
    pub id: Id,
    pub holder: Who,
    pub instance: Option<Id>,
    pub seconds: u32,
    pub until: Timestamp,
    /// The step that calling its holder back after a lapse would be. None if that chain is too long.
    pub callback: Option<Chain>,
}

/// What its worker last said of a task.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub by: Who,
    pub at: Timestamp,
    pub status: Status,
    pub summary: Option<String>,
    pub result_ref: Option<String>,
    pub reason: Option<String>,
    pub artifacts: Vec<String>,
    pub next: Option<String>,
    /// The other owners whose words its author may be passing on.
    #[serde(default, skip_serializing_if = "OwnerSet::is_empty")]
    pub relays: OwnerSet,
}
