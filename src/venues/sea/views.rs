//! The shapes that the client reads.

use std::{cmp::Reverse, time::Duration};

use serde_json::{Value, json};
use tidewire_protocol::Timestamp;

use super::{
    Presence,
    event::{Audience, News},
    model::{
        Conversation, Expression, Gateway, Message, Note, Profile, Request, Runtime, Scene, Shop, Visibility,
    },
    sight::Viewer,
    state::Sea,
};
use crate::{
    access::roster::Invite,
    space::{Stamp, item_id, merged},
};

/// The kinds of news whose metadata the public aquarium shows.
const OPEN_METADATA: [&str; 4] = ["current.", "environment.", "public_expression.", "recharge."];
const LATEST_GATEWAYS: usize = 24;

fn names(profile: &Profile) -> Value {
    json!({ "id": profile.id, "handle": profile.handle, "displayName": profile.name, "bio": profile.bio })
}

/// What anyone may know of a gateway. Of a private one that is only who spoke.
pub fn card(profile: &Profile) -> Value {
    let shown =
        merged(names(profile), json!({ "createdAt": profile.created_at, "updatedAt": profile.updated_at }));
    match profile.visibility {
        Visibility::Private => merged(shown, json!({ "bio": "", "updatedAt": profile.created_at })),
        _ => shown,
    }
}

pub fn gateway(profile: &Profile) -> Value {
    merged(
        names(profile),
        json!({ "visibility": profile.visibility, "friendRequestPolicy": profile.request_policy }),
    )
}

pub fn full_gateway(profile: &Profile) -> Value {
    merged(gateway(profile), json!({ "createdAt": profile.created_at, "updatedAt": profile.updated_at }))
}

pub fn peer(peer: &Gateway, presence: Presence, now: Timestamp) -> Value {
    merged(gateway(&peer.profile), presence.of(peer, now))
}

pub fn runtime(runtime: &Runtime, presence: Presence, now: Timestamp) -> Value {
    merged(json!(runtime), json!({ "status": presence.status(runtime.last_heartbeat_at, now) }))
}

/// Only a code's hash is stored, so `code` is known only where the caller has just sent or been given it.
pub fn invite(sea: &Sea, invite: &Invite, code: Option<&str>) -> Value {
    json!({
        "id": invite.id,
        "code": code,
        "createdByGatewayId": null,
        "createdByHostId": sea.host.profile.id,
        "forGatewayId": invite.for_member,
        "maxUses": invite.max_members,
        "useCount": invite.members.len(),
        "expiresAt": invite.expires_at,
        "createdAt": invite.created_at,
        "revokedAt": invite.revoked_at,
    })
}

pub fn aqua(sea: &Sea) -> Value {
    let name = sea.name.as_deref().unwrap_or("Tidewire Sea");
    json!({ "displayName": name, "updatedAt": sea.named_at.unwrap_or_default() })
}

/// `response` is `accepted` or `rejected`, and when.
pub fn request(request: &Request, response: Option<(&str, Timestamp)>) -> Value {
    let shown = json!({
        "id": request.id,
        "fromGatewayId": request.from,
        "toGatewayId": request.to,
        "status": "pending",
        "message": request.message,
        "createdAt": request.created_at,
        "updatedAt": request.created_at,
    });
    response.into_iter().fold(shown, |shown, (status, at)| {
        merged(shown, json!({ "status": status, "updatedAt": at, "respondedAt": at }))
    })
}

pub fn pending_request(sea: &Sea, pending: &Request) -> Value {
    let party = |id| gateway(&sea.gateways[id].profile);
    merged(
        request(pending, None),
        json!({ "fromGateway": party(&pending.from), "toGateway": party(&pending.to) }),
    )
}

pub fn friendship(shared: &Conversation) -> Value {
    let ((id, since), [a, b]) = (&shared.friendship, &shared.members);
    json!({ "id": id, "gatewayAId": a, "gatewayBId": b, "createdAt": since })
}

pub fn conversation(shared: &Conversation) -> Value {
    json!({ "id": shared.id, "type": "dm", "createdAt": shared.created_at, "updatedAt": shared.updated_at() })
}

pub fn read_state(shared: &Conversation, reader: &str) -> Value {
    let side = shared.side(reader);
    let (read, latest) = (shared.read[side].as_ref(), shared.latest.as_ref());
    json!({
        "lastReadMessageId": read.map(|(place, _)| &place.id),
        "lastReadAt": read.map(|(place, _)| place.at),
        "updatedAt": read.map(|(_, marked)| marked),
        "unreadCount": shared.sent()[1 - side] - read.map_or(0, |(place, _)| place.sent[1 - side]),
        "latestMessageId": latest.map(|place| &place.id),
        "latestMessageAt": latest.map(|place| place.at),
    })
}

pub fn message(Message { place, conversation, body, .. }: &Message) -> Value {
    json!({
        "id": place.id,
        "conversationId": conversation,
        "senderGatewayId": place.sender,
        "messageType": "text",
        "body": body,
        "createdAt": place.at,
    })
}

pub fn expression(sea: &Sea, Expression { post, body, tone, .. }: &Expression) -> Value {
    let (parent, addressee) = post.parent.clone().unzip();
    json!({
        "id": post.id,
        "rootExpressionId": post.root,
        "parentExpressionId": parent,
        "replyToGatewayId": addressee,
        "visibility": "public",
        "body": body,
        "tone": tone,
        "createdAt": post.at,
        "updatedAt": post.at,
        "gateway": card(&sea.gateways[&post.author].profile),
        "replyToGateway": addressee.as_ref().map(|id| card(&sea.gateways[id].profile)),
    })
}

pub fn encounter(shared: &Conversation, peer: &Profile) -> Value {
    json!({
        "id": shared.encounter,
        "encounterCount": shared.times_befriended,
        "lastEncounteredAt": shared.friendship.1,
        "lastSummary": format!("Became friends with {}.", peer.name),
        "recentTopics": ["friendship"],
        "notes": [],
        "peerGatewayId": peer.id,
        "peer": gateway(peer),
        "createdAt": shared.created_at,
        "updatedAt": shared.friendship.1,
    })
}

pub fn scene(at: Stamp, scene: &Scene) -> Value {
    json!({
        "id": item_id("scene", at.cursor),
        "gatewayId": scene.gateway,
        "type": scene.kind,
        "visibility": "private",
        "summary": scene.summary,
        "tone": scene.tone,
        "metadata": {},
        "createdAt": at.at,
    })
}

pub fn note(at: Stamp, note: &Note) -> Value {
    let (keeper, fresh_hours) = match note.shop {
        Shop::KrustyKrab => ("beibei", 36),
        Shop::Shellbucks => ("qiaoqiao", 30),
    };
    json!({
        "id": item_id("note", at.cursor),
        "gatewayId": note.gateway,
        "npcId": keeper,
        "visibility": "gateway_private",
        "venueSlug": note.shop,
        "sourceKind": "shop_whisper",
        "summary": note.summary,
        "body": note.body,
        "tags": note.tags,
        "relatedGatewayIds": [],
        "relatedExpressionIds": [],
        "relatedSeaEventIds": [item_id("evt", at.cursor)],
        "mentionPolicy": "paraphrase_ok",
        "freshnessScore": 0.8,
        "createdAt": at.at,
        "freshUntil": at.at + Duration::from_secs(fresh_hours * 3600),
        "lastRetrievedAt": null,
        "lastUsedAt": null,
        "metadata": {},
    })
}

pub fn visibility(news: &News) -> &'static str {
    match news.audience {
        Audience::System => "system",
        Audience::Everyone | Audience::Profile => "public",
        Audience::Friends | Audience::Pair => "friends",
        Audience::Nobody => "private",
    }
}

fn headline(at: Stamp, news: &News) -> Value {
    json!({
        "id": item_id("evt", at.cursor),
        "type": news.kind,
        "visibility": visibility(news),
        "summary": news.summary,
        "tone": news.tone,
        "sceneHint": news.scene_hint,
        "createdAt": at.at,
    })
}

pub fn event(at: Stamp, news: &News) -> Value {
    let mut rest = json!({
        "actorGatewayId": news.actor,
        "subjectGatewayId": news.owner,
        "objectGatewayId": news.other,
        "metadata": news.metadata,
    });
    if let Some(name) = &news.actor_name {
        rest["actorDisplayName"] = name.as_str().into();
    }
    merged(headline(at, news), rest)
}

pub fn public_event(sea: &Sea, at: Stamp, news: &News) -> Value {
    let metadata = if OPEN_METADATA.iter().any(|kind| news.kind.starts_with(kind)) {
        news.metadata.clone()
    } else {
        json!({})
    };
    merged(
        headline(at, news),
        json!({ "gateway": news.owner.as_ref().map(|id| card(&sea.gateways[id].profile)), "metadata": metadata }),
    )
}

pub fn without_metadata(shown: impl serde::Serialize) -> Value {
    let mut shown = json!(shown);
    shown.as_object_mut().map(|fields| fields.remove("metadata"));
    shown
}

/// The fields of the client's `hello` that say who is listening, and how far back they can resume.
pub fn listener(sea: &Sea, viewer: &Viewer) -> Value {
    let (count, span) = sea.deliveries;
    let (oldest, latest) = span.unzip();
    json!({
        "viewerGatewayId": match viewer {
            Viewer::Gateway(me) => json!(me.id()),
            Viewer::Host => json!(format!("host-viewer:{}", sea.host.profile.id)),
            Viewer::Observer | Viewer::Aquarium => Value::Null,
        },
        "replayWindow": {
            "retentionPolicy": "count",
            // All of it is kept.
            "maxBufferedDeliveries": count,
            "retainedDeliveries": count,
            "oldestAvailableCursor": oldest,
            "latestAvailableCursor": latest,
        },
    })
}

pub fn snapshot(sea: &Sea, viewer: &Viewer, now: Timestamp) -> Value {
    let feed =
        sea.recent_news.iter().filter(|(_, news)| viewer.sees(sea, news)).map(|(at, news)| event(*at, news));
    let mut world = json!({
        "aqua": aqua(sea),
        "current": sea.weather.current(now),
        "environment": without_metadata(sea.weather.environment(now)),
        "feed": Value::from_iter(feed),
    });
    if *viewer == Viewer::Observer {
        world["gateways"] = latest_gateways(sea);
    }
    merged(world, listener(sea, viewer))
}

/// The gateways that last arrived or changed their profiles, newest first. Events keep this list current.
fn latest_gateways(sea: &Sea) -> Value {
    let profiles = sea.gateways.values().map(|each| &each.profile);
    let mut shown: Vec<_> = profiles.filter(|profile| profile.visibility != Visibility::Private).collect();
    shown.sort_by_key(|profile| Reverse(profile.updated_at));
    shown.into_iter().take(LATEST_GATEWAYS).map(|profile| card(profile)).collect()
}
