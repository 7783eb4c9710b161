//! Muting, kicking and banning members and replacing their keys, in any venue that has a roster.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tidewire_protocol::Timestamp;

use super::{StateMachine, Tx};
use crate::{
    Refusal,
    access::{
        Digest, Standing, new_member_key,
        roster::{Change, MemberId, Roster},
    },
};

/// What moderation needs of a venue whose one space has a roster.
pub trait Moderated: StateMachine {
    /// What it knows about a member.
    type Profile;

    /// Its members and invites.
    fn roster(&self) -> &Roster<Self::Profile>;

    /// The event that makes a change to the roster.
    fn change(change: Change<Self::Profile>) -> Self::Event;

    /// What others know a member by.
    fn name_of(&self, member: &MemberId) -> String;

    /// The members who came in through this one, as if it were their invite.
    fn sponsored_by(&self, _member: &str) -> Vec<MemberId> {
        Vec::new()
    }

    /// Takes from a kicked or banned member whatever keeps others waiting, such as a seat.
    fn evict(_tx: &mut Tx<Self>, _member: &MemberId) {}
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Action {
    Mute,
    Unmute,
    Kick,
    Ban,
    Unban,
    Reissue,
}

/// The members that an order is about.
pub enum Whom {
    /// By id, or by a name that only it has.
    Member(String),
    /// Everyone that it let in.
    Invite(String),
}

pub(crate) struct Order {
    pub action: Action,
    pub whom: Whom,
    pub reason: Option<String>,
    /// How long a mute lasts.
    pub term: Option<Duration>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Listed {
    pub id: MemberId,
    pub name: String,
    /// What let it in.
    invite: Option<MemberId>,
    #[serde(flatten)]
    standing: Standing,
    /// Its new key, shown this once.
    #[serde(skip_serializing_if = "Option::is_none")]
    token: Option<String>,
}

pub(crate) fn listed<V: Moderated>(state: &V, id: &MemberId, now: Timestamp) -> Listed {
    let (roster, name) = (state.roster(), state.name_of(id));
    let invite = roster.let_in_by(id).cloned();
    Listed { id: id.clone(), name, invite, standing: roster.member_keys().standing(id, now), token: None }
}

/// Their ids, or a refusal if there are none or a name is not unique.
pub fn find<V: Moderated>(state: &V, whom: &Whom) -> Result<Vec<MemberId>, Refusal> {
    match whom {
        Whom::Member(typed) => one(state, typed).map(|id| vec![id]),
        Whom::Invite(typed) => match state.roster().invite(&crate::text::key(typed)) {
            Some(invite) => Ok(invite.members.iter().cloned().collect()),
            None => one(state, typed).map(|id| [state.sponsored_by(&id), vec![id]].concat()).map_err(|_| {
                Refusal::not_found(
                    "unknown_invite",
                    format!("`{}` has no invite with the id `{typed:.80}`", V::NAME),
                )
            }),
        },
    }
}

fn one<V: Moderated>(state: &V, typed: &str) -> Result<MemberId, Refusal> {
    let bare = |text: &str| text.trim().trim_start_matches('@').to_lowercase();
    let (wanted, members) = (bare(typed), || state.roster().members());
    // A member chooses its name, and could choose another's id.
    if let Some(id) = members().find(|id| bare(id) == wanted) {
        return Ok(id.clone());
    }
    match members().filter(|id| bare(&state.name_of(id)) == wanted).take(10).collect::<Vec<_>>()[..] {
        [id] => Ok(id.clone()),
        [] => Err(Refusal::not_found("unknown_member", format!("`{}` has no member `{typed:.80}`", V::NAME))),
        ref several => {
            let ids = several.iter().map(|id| id.as_str()).collect::<Vec<_>>().join(", ");
            Err(Refusal::conflict(
                "ambiguous_member",
                format!("several members are called `{typed:.80}`; use an id: {ids}"),
            ))
        }
    }
}

/// Returns those whom it concerned, as they now stand.
pub(crate) fn carry_out<V: Moderated>(tx: &mut Tx<V>, order: &Order) -> Result<Vec<Listed>, Refusal> {
    let members = find(tx.state(), &order.whom)?;
    if let (Whom::Invite(typed), Action::Ban) = (&order.whom, order.action) {
        let open =
            tx.state().roster().invite(&crate::text::key(typed)).filter(|invite| invite.revoked_at.is_none());
        if let Some(id) = open.map(|invite| invite.id.clone()) {
            tx.emit(V::change(Change::InviteRevoked { id }));
        }
    }
    Ok(members.iter().map(|id| apply(tx, id, order)).collect())
}

fn apply<V: Moderated>(tx: &mut Tx<V>, id: &MemberId, order: &Order) -> Listed {
    let before = tx.state().roster().member_keys().standing(id, tx.now());
    let (mut standing, mut token) = (before.clone(), None);
    match order.action {
        Action::Mute => {
            (standing.muted, standing.muted_until) = (true, order.term.map(|term| tx.now() + term))
        }
        Action::Unmute => (standing.muted, standing.muted_until) = (false, None),
        Action::Kick => standing.kicks += 1,
        Action::Ban => {
            (standing.banned, standing.kicks) = (true, standing.kicks + u32::from(!standing.banned))
        }
        Action::Unban => standing.banned = false,
        Action::Reissue => {
            let key = Digest::of_token(token.insert(new_member_key(V::NAME)));
            tx.emit(V::change(Change::Rekeyed { id: id.clone(), key, invite: None }));
        }
    }
    standing.reason = order.reason.clone().or(standing.reason).filter(|_| standing.muted || standing.banned);
    if standing.kicks > before.kicks {
        V::evict(tx, id);
    }
    if standing != before {
        tx.emit(V::change(Change::Judged { id: id.clone(), standing }));
    }
    Listed { token, ..listed(tx.state(), id, tx.now()) }
}
