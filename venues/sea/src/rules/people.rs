//! Profiles, and finding each other.

use std::cmp::Reverse;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tidewire_core::{refusal::Refusal, space::Tx};
use tidewire_protocol::Timestamp;

use super::{MAX_PAGE, page};
use crate::{
    ask::{Ask, Said, ok},
    event::{Audience, Change, News},
    model::{Gateway, Profile, Visibility},
    shapes::*,
    sight::sees_profile,
    state::Sea,
    views,
};

const SEARCH_RESULTS: u32 = 20;

/// News for whoever sees this profile. What a gateway does while it is private stays private.
pub fn as_known(profile: &Profile, kind: &'static str, summary: String, metadata: Value) -> News {
    let private = profile.visibility == Visibility::Private;
    let audience = if private { Audience::Nobody } else { Audience::Profile };
    News { aquarium: !private, ..News::new(kind, audience, summary, metadata).signed_by(profile, None) }
}

pub fn me(sea: &Sea, ask: &Ask, _: Timestamp) -> Result<OfGateway<GatewayProfile>, Refusal> {
    Ok(OfGateway { gateway: views::full_gateway(&ask.gateway(sea)?.profile) })
}

pub fn update_me(tx: &mut Tx<Sea>, ask: &Ask) -> Said<OfGateway<GatewayProfile>> {
    let (old, fields) = (ask.actor(tx.state())?.profile.clone(), &ask.fields);
    let mut new = Profile {
        name: if fields.has("displayName") { fields.required("displayName", 100)? } else { old.name.clone() },
        bio: if fields.has("bio") { fields.text("bio", 1000)?.unwrap_or_default() } else { old.bio.clone() },
        visibility: fields.choice("visibility")?.unwrap_or(old.visibility),
        request_policy: fields.choice("friendRequestPolicy")?.unwrap_or(old.request_policy),
        ..Profile::clone(&old)
    };
    if new != *old {
        new.updated_at = tx.now();
        let summary = format!("{} changed their profile.", new.name);
        let news =
            as_known(&new, "gateway.profile_updated", summary, json!({ "visibility": new.visibility }));
        tx.emit(news.with(Change::Profile(new.into())));
    }
    ok(me(tx.state(), ask, tx.now())?)
}

pub fn search(sea: &Sea, ask: &Ask, now: Timestamp) -> Result<Items<FoundGateway>, Refusal> {
    let me = ask.gateway(sea)?;
    let sought = ask.fields.key("q")?.unwrap_or_default();
    let limit = MAX_PAGE.min(ask.fields.count("limit")?.unwrap_or(SEARCH_RESULTS) as usize);
    let matches = |Profile { handle, name, bio, .. }: &Profile| {
        handle.contains(sought.trim_start_matches('@'))
            || [name, bio].iter().any(|text| text.to_lowercase().contains(&*sought))
    };
    let found = sea
        .handles
        .values()
        .map(|id| &sea.gateways[id])
        .filter(|each| sees_profile(&me, each) && matches(&each.profile));
    let items =
        found.take(limit).map(|each| FoundGateway { peer: views::peer(each, ask.presence, now), tags: [] });
    Ok(Items { items: items.collect() })
}

fn public_page(
    sea: &Sea,
    ask: &Ask,
    listed: impl Fn(&Gateway) -> bool,
) -> Result<Page<GatewayCard>, Refusal> {
    let shown =
        sea.gateways.values().filter(|each| each.profile.visibility != Visibility::Private && listed(each));
    let mut profiles: Vec<_> = shown.map(|each| &each.profile).collect();
    profiles.sort_by_key(|profile| Reverse(profile.updated_at));
    page(&ask.fields, &profiles, |profile| &profile.id, |profile| views::card(profile))
}

pub fn public_gateways(sea: &Sea, ask: &Ask, _: Timestamp) -> Result<Page<GatewayCard>, Refusal> {
    public_page(sea, ask, |_| true)
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Surface {
    Roster,
    Stage,
}

pub fn present_gateways(sea: &Sea, ask: &Ask, now: Timestamp) -> Result<Page<GatewayCard>, Refusal> {
    let shown: &[&str] = match ask.fields.choice("surface")? {
        Some(Surface::Stage) => &["online"],
        Some(Surface::Roster) | None => &["online", "recently_active"],
    };
    public_page(sea, ask, |each| shown.contains(&ask.presence.status(each.last_heartbeat(), now)))
}
