//! The host: its sessions, its local runtime, and its controls.

use std::sync::Arc;

use serde_json::json;
use tidewire_core::{
    access::{Digest, new_code, roster},
    refusal::Refusal,
    space::Tx,
};
use tidewire_protocol::Timestamp;

use super::joining::{beat, bound};
use crate::{
    SPACE,
    ask::{Ask, Said, created, not_found, ok},
    event::{Audience, Change, News},
    fields::invalid,
    shapes::*,
    state::{Sea, Session},
    views,
};

pub fn bootstrap_local(tx: &mut Tx<Sea>, ask: &Ask) -> Said<HostSignedIn> {
    ask.require_local()?;
    sign_in(tx, ask, "local_session")
}

/// The route has already signed the caller in with its `bootstrapKey`.
pub fn bootstrap_hosted(tx: &mut Tx<Sea>, ask: &Ask) -> Said<HostSignedIn> {
    ask.who
        .require_admin()
        .map_err(|_| Refusal::unauthorized("unauthorized", "`bootstrapKey` must be the hub's admin token"))?;
    sign_in(tx, ask, "hosted_session")
}

fn sign_in(tx: &mut Tx<Sea>, ask: &Ask, kind: &'static str) -> Said<HostSignedIn> {
    let (mut profile, first) = (tx.state().host.profile.clone(), tx.state().host.sessions.is_empty());
    if first {
        profile.handle = ask.fields.handle("handle")?.unwrap_or(profile.handle);
        profile.display_name = ask.fields.text("displayName", 100)?.map_or(profile.display_name, Into::into);
        profile.bio = ask.fields.text("bio", 1000)?.unwrap_or_default().into();
    }
    let (token, key) = ask.sessions.start(SPACE);
    let session = Session {
        id: tx.next_id("session"),
        host_id: profile.id.clone(),
        created_at: tx.now(),
        kind: kind.into(),
    };
    let login = HostSignedIn {
        host: profile.clone(),
        session: session.clone(),
        credential: SeaCredential { token, kind: Some(kind) },
        owner: HostOwner { is_primary: true, created: Some(first) },
    };
    tx.emit(Change::HostSignedIn { profile, key, session }.into());
    if first { created(login) } else { ok(login) }
}

pub fn session(sea: &Sea, ask: &Ask, _: Timestamp) -> Result<HostIdentity, Refusal> {
    ask.require_local()?;
    ask.host(sea)?;
    let (host, session) = (sea.host.profile.clone(), sea.host.session(&ask.who).cloned());
    Ok(HostIdentity { host, session, owner: HostOwner { is_primary: true, created: None } })
}

pub fn local_runtime(sea: &Sea, ask: &Ask, now: Timestamp) -> Result<LocalRuntime, Refusal> {
    ask.require_local()?;
    ask.host(sea)?;
    let runtime = sea.host.runtime.as_ref().ok_or_else(|| not_found("runtime; bind one first"))?;
    let (runtime, host) = (views::runtime(runtime, ask.presence, now), sea.host.profile.clone());
    Ok(LocalRuntime { runtime, host, gateway: (), presence: () })
}

pub fn bind_local(tx: &mut Tx<Sea>, ask: &Ask) -> Said<BoundRuntime> {
    ask.require_local()?;
    ask.host(tx.state())?;
    let old = tx.state().host.runtime.clone();
    let mut runtime = bound(tx, &ask.fields, old.as_deref(), "local")?;
    runtime.last_heartbeat_at = old.as_ref().and_then(|old| old.last_heartbeat_at);
    tx.emit(Change::Runtime { gateway: None, runtime: runtime.into() }.into());
    let local = BoundRuntime { local: local_runtime(tx.state(), ask, tx.now())?, created: old.is_none() };
    if old.is_none() { created(local) } else { ok(local) }
}

pub fn local_heartbeat(tx: &mut Tx<Sea>, ask: &Ask) -> Said<Beaten<LocalRuntime>> {
    local_runtime(tx.state(), ask, tx.now())?;
    let runtime = tx.state().host.runtime.clone().expect("it was just shown");
    let connection_type = beat(tx, &ask.fields, None, &runtime)?;
    ok(Beaten { runtime: local_runtime(tx.state(), ask, tx.now())?, connection_type })
}

pub fn invite(tx: &mut Tx<Sea>, ask: &Ask) -> Said<OfInvite> {
    ask.host(tx.state())?;
    tx.state().roster.room_for_invite()?;
    // Passing over a misspelt limit would make an invite without one.
    if let Some(stray) =
        ask.fields.names().find(|name| !["maxUses", "expiresAt", "forGatewayId"].contains(name))
    {
        return Err(invalid(stray, "is unknown; an invite takes maxUses, expiresAt and forGatewayId"));
    }
    let for_member = ask.fields.key("forGatewayId")?;
    if for_member.as_ref().is_some_and(|id| !tx.state().gateways.contains_key(id)) {
        return Err(not_found("gateway as `forGatewayId`"));
    }
    let max_members =
        ask.fields.count("maxUses")?.map(|uses| uses as usize).or(for_member.as_ref().map(|_| 1));
    let (id, code, expires_at) =
        (tx.next_id("invite"), new_code("SEA"), ask.fields.future_time("expiresAt", tx.now())?);
    let invited = roster::Change::Invited {
        id: id.clone(),
        code: Digest::of_code(&code),
        max_members,
        for_member,
        expires_at,
    };
    let news = News::new(
        "invite.created",
        Audience::Nobody,
        "The host made an invite.".into(),
        json!({ "inviteId": id }),
    );
    tx.emit(news.with(Change::Roster(invited)));
    let made = tx.state().roster.invite(&id).expect("it was just made");
    created(OfInvite { invite: views::invite(tx.state(), made, Some(code)) })
}

pub fn invites(sea: &Sea, ask: &Ask, _: Timestamp) -> Result<Page<SeaInvite>, Refusal> {
    ask.host(sea)?;
    let mut all: Vec<_> = sea.roster.invites().collect();
    all.sort_by_key(|invite| std::cmp::Reverse(invite.created_at));
    super::page(&ask.fields, &all, |invite| &invite.id, |invite| views::invite(sea, invite, None))
}

pub fn revoke_invite(tx: &mut Tx<Sea>, ask: &Ask) -> Said<OfInvite> {
    ask.host(tx.state())?;
    let find = |sea: &Sea| sea.roster.invite(&ask.id).cloned().ok_or_else(|| not_found("invite"));
    if find(tx.state())?.revoked_at.is_none() {
        tx.emit(Change::Roster(roster::Change::InviteRevoked { id: ask.id.clone() }).into());
    }
    ok(OfInvite { invite: views::invite(tx.state(), &find(tx.state())?, None) })
}

pub fn rename(tx: &mut Tx<Sea>, ask: &Ask) -> Said<OfAqua> {
    ask.host(tx.state())?;
    tx.emit(Change::Renamed(ask.fields.required("displayName", 100)?).into());
    ok(OfAqua { aqua: views::aqua(tx.state()) })
}

pub fn policy(sea: &Sea, ask: &Ask, _: Timestamp) -> Result<OfPolicy, Refusal> {
    ask.host(sea).map(|()| OfPolicy { policy: sea.policy.clone() })
}

pub fn set_policy(tx: &mut Tx<Sea>, ask: &Ask) -> Said<OfPolicy> {
    let sea = tx.state();
    ask.host(sea)?;
    let policy = Arc::new(sea.policy.patched(&ask.fields, &sea.host.profile.id, tx.now())?);
    tx.emit(Change::Policy(policy.clone()).into());
    ok(OfPolicy { policy })
}
