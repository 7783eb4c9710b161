//! Passes, and registering with one.

use std::sync::Arc;

use tidewire_core::{
    access::{
        Digest,
        roster::{Change, Invite, InviteId, MemberId, Spent},
    },
    refusal::Refusal,
    space::Tx,
};
use tidewire_protocol::Timestamp;

use super::{
    event::{Event, Profile},
    state::Bar,
};

/// The code of the refusal that counts as a wrong guess.
pub const WRONG_CODE: &str = "invalid_access_code";
const MAX_AGENTS: usize = 1000;

pub fn issue_pass(
    tx: &mut Tx<Bar>,
    code: Digest,
    max_agents: usize,
    expires_at: Option<Timestamp>,
) -> Result<InviteId, Refusal> {
    if !(1..=MAX_AGENTS).contains(&max_agents) {
        return Err(Refusal::invalid(
            "invalid_pass",
            format!("`max_agents` must be from 1 to {MAX_AGENTS}, not {max_agents}"),
        ));
    }
    if let Some(end) = expires_at.filter(|&end| end <= tx.now()) {
        return Err(Refusal::invalid(
            "invalid_pass",
            format!("`expires_at` must be in the future, not {end}"),
        ));
    }
    tx.state().roster.room_for_invite()?;
    let id = tx.next_id("pass");
    tx.emit(Event::Roster(Change::Invited {
        id: id.clone(),
        code,
        max_members: Some(max_agents),
        for_member: None,
        expires_at,
    }));
    Ok(id)
}

/// The pass admits nobody more. Agents that have used it keep their keys.
pub fn revoke_pass(tx: &mut Tx<Bar>, id: &str) -> Result<Invite, Refusal> {
    let unknown = || Refusal::not_found("unknown_pass", format!("there is no pass with the id `{id:.60}`"));
    let pass = tx.state().roster.invite(id).ok_or_else(unknown)?.clone();
    if pass.revoked_at.is_none() {
        tx.emit(Event::Roster(Change::InviteRevoked { id: pass.id.clone() }));
    }
    Ok(Invite { revoked_at: pass.revoked_at.or(Some(tx.now())), ..pass })
}

/// The pass behind a code, unless it was revoked.
pub fn pass_with_code(bar: &Bar, code: Digest) -> Result<&Invite, Refusal> {
    match bar.roster.invite_with_code(code) {
        Some(pass) if pass.revoked_at.is_some() => {
            Err(Refusal::forbidden("pass_revoked", "this pass was revoked; ask for a new one"))
        }
        Some(pass) => Ok(pass),
        None => Err(Refusal::forbidden(WRONG_CODE, "Invalid access_code")),
    }
}

/// With `local`, a code that admits nobody is passed over instead of refused.
pub fn register(
    tx: &mut Tx<Bar>,
    code: Digest,
    local: bool,
    key: Digest,
    profile: &Arc<Profile>,
) -> Result<MemberId, Refusal> {
    let admitted = pass_with_code(tx.state(), code).and_then(|pass| match pass.spent(tx.now()) {
        None => Ok(pass.id.clone()),
        Some(Spent::Full) => {
            let message =
                format!("this pass has admitted its {} agents; ask for a new one", pass.members.len());
            Err(Refusal::forbidden("pass_full", message))
        }
        Some(Spent::Expired | Spent::Revoked) => {
            Err(Refusal::forbidden("pass_expired", "this pass has expired; ask for a new one"))
        }
    });
    let invite = if local { admitted.ok() } else { Some(admitted?) };
    tx.state().roster.room_for_member()?;
    let id = tx.next_id("agent");
    tx.emit(Event::Roster(Change::Joined { id: id.clone(), key, invite, profile: profile.clone() }));
    Ok(id)
}
