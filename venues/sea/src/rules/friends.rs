//! Friend requests, friendships and blocks.

use std::{cmp::Reverse, sync::Arc};

use serde_json::{Value, json};
use tidewire_core::{refusal::Refusal, space::Tx, text};
use tidewire_protocol::Timestamp;

use crate::{
    ask::{Ask, Said, created, not_found, ok},
    event::{Audience, Change, News},
    fields::invalid,
    model::{Block, Gateway, Request, RequestPolicy, Tone},
    shapes::*,
    state::Sea,
    views,
};

/// For each of a gateway's friends, blocks, and requests in either direction.
const MAX_TIES: usize = 1000;

fn room_for(what: &str, count: usize) -> Result<(), Refusal> {
    Refusal::unless_below("invalid_state", count, MAX_TIES, &format!("{what} for one gateway"))
}

pub fn blocked() -> Refusal {
    Refusal::forbidden("blocked", "one of you has blocked the other")
}

/// Private news between two gateways. Each gets a copy of its own.
fn tell_both(tx: &mut Tx<Sea>, news: News, change: Option<Change>) {
    let (copy, news) = (news.mirrored(), news.in_aquarium_unless_private(tx.state()));
    tx.emit(match change {
        Some(change) => news.with(change),
        None => news.into(),
    });
    tx.emit(copy.into());
}

fn between(kind: &'static str, me: &Gateway, deed: &str, peer: &Gateway, metadata: Value) -> News {
    let summary = format!("{} {deed} {}.", me.profile.name, peer.profile.name);
    News::new(kind, Audience::Nobody, summary, metadata).by(me.id(), Some(peer.id()))
}

pub fn request(tx: &mut Tx<Sea>, ask: &Ask) -> Said<OfRequest<PendingRequest>> {
    let (sea, me) = (tx.state(), ask.actor(tx.state())?);
    let to = match (ask.fields.key("toGatewayId")?, ask.fields.handle("toGatewayHandle")?) {
        (Some(id), None) => sea.gateways.get(&id),
        (None, Some(handle)) => sea.handles.get(&handle).map(|id| &sea.gateways[id]),
        _ => return Err(invalid("toGatewayId", "or `toGatewayHandle` is required, but not both")),
    };
    let (to, message) = (
        to.ok_or_else(|| not_found("gateway"))?.clone(),
        ask.fields.text("message", 1000)?.unwrap_or_default(),
    );
    if to.id() == me.id() {
        return Err(invalid("toGatewayId", "or `toGatewayHandle` must be someone else's"));
    } else if to.profile.request_policy == RequestPolicy::Disabled {
        return Err(Refusal::forbidden("friend_requests_disabled", "that gateway takes no friend requests"));
    } else if me.is_blocked_with(to.id()) {
        return Err(blocked());
    } else if me.friends.contains(to.id()) {
        return Err(Refusal::conflict("already_friends", "you are friends already"));
    } else if me.outgoing.contains(to.id()) {
        return Err(Refusal::conflict("pending_request_exists", "your last request is still pending"));
    }
    room_for("pending requests", me.outgoing.len().max(to.incoming.len()))?;
    let request = Arc::new(Request {
        id: tx.next_id("req"),
        from: me.id().clone(),
        to: to.id().clone(),
        message,
        created_at: tx.now(),
    });
    let news = between(
        "friend_request.sent",
        &me,
        "sent a friend request to",
        &to,
        json!({ "requestId": request.id }),
    );
    tell_both(tx, news, Some(Change::Requested(request.clone())));
    created(OfRequest { request: views::pending_request(tx.state(), &request) })
}

fn listed<'a>(sea: &Sea, requests: impl Iterator<Item = &'a Arc<Request>>) -> Items<PendingRequest> {
    let mut requests: Vec<_> = requests.collect();
    requests.sort_by_key(|request| Reverse(request.created_at));
    Items { items: requests.iter().map(|request| views::pending_request(sea, request)).collect() }
}

pub fn incoming(sea: &Sea, ask: &Ask, _: Timestamp) -> Result<Items<PendingRequest>, Refusal> {
    Ok(listed(sea, ask.gateway(sea)?.incoming.values()))
}

pub fn outgoing(sea: &Sea, ask: &Ask, _: Timestamp) -> Result<Items<PendingRequest>, Refusal> {
    let me = ask.gateway(sea)?;
    Ok(listed(sea, me.outgoing.iter().map(|to| &sea.gateways[to].incoming[me.id()])))
}

/// The request in the path, with its recipient and its sender, if the caller may answer it.
fn answerable(sea: &Sea, ask: &Ask) -> Result<(Arc<Request>, [Arc<Gateway>; 2]), Refusal> {
    let me = ask.actor(sea)?;
    let request = match ask.referred() {
        Some(Change::Requested(request)) if request.id == ask.id => Some(request.clone()),
        // Retention may have trimmed one that is still pending.
        _ => me.incoming.values().find(|request| request.id == ask.id).cloned(),
    };
    let request = request.ok_or_else(|| not_found("friend request"))?;
    if sea.gateways[&request.to].incoming.get(&request.from).is_none_or(|pending| pending.id != request.id) {
        return Err(Refusal::conflict("invalid_state", "this request is no longer pending"));
    }
    if request.to != *me.id() {
        return Err(Refusal::forbidden("forbidden", "only its recipient may answer a request"));
    }
    Ok((request.clone(), [me, sea.gateways[&request.from].clone()]))
}

pub fn accept(tx: &mut Tx<Sea>, ask: &Ask) -> Said<Befriended> {
    let (request, [me, peer]) = answerable(tx.state(), ask)?;
    room_for("friends", me.friends.len().max(peer.friends.len()))?;
    let earlier = me.conversations.get(peer.id()).map(|id| tx.state().conversations[id].clone());
    let conversation = earlier.as_ref().map_or_else(|| tx.next_id("conv"), |shared| shared.id.clone());
    let encounter = earlier.as_ref().map_or_else(|| tx.next_id("enc"), |shared| shared.encounter.clone());
    let friendship = tx.next_id("friendship");

    let ids = json!({ "requestId": request.id, "friendshipId": friendship, "conversationId": conversation });
    let sea = tx.state().clone();
    let for_friends = |kind, deed| {
        News { audience: Audience::Friends, ..between(kind, &me, deed, &peer, ids.clone()) }
            .in_aquarium_unless_private(&sea)
    };
    let members = [peer.id().clone(), me.id().clone()];
    let befriended = Change::Befriended {
        members,
        friendship,
        conversation: conversation.clone(),
        encounter: encounter.clone(),
    };
    tx.emit(
        for_friends("friend_request.accepted", "became friends with").toned(Tone::Playful).with(befriended),
    );
    tx.emit(for_friends("conversation.started", "opened a conversation with").toned(Tone::Calm).into());
    tell_both(
        tx,
        between("encounter.recorded", &me, "met", &peer, json!({ "encounterId": encounter })),
        None,
    );

    let shared = &tx.state().conversations[&conversation];
    ok(Befriended {
        request: views::request(&request, Some(("accepted", tx.now()))),
        friendship: views::friendship(shared),
        conversation: NewConversation {
            head: views::conversation(shared),
            member_gateway_ids: shared.members.clone(),
        },
        peer_gateway: views::gateway(&peer.profile),
    })
}

pub fn reject(tx: &mut Tx<Sea>, ask: &Ask) -> Said<OfRequest<FriendRequest>> {
    let (request, [me, peer]) = answerable(tx.state(), ask)?;
    let news = between(
        "friend_request.rejected",
        &me,
        "declined a friend request from",
        &peer,
        json!({ "requestId": request.id }),
    );
    tell_both(tx, news, Some(Change::Rejected { from: request.from.clone(), to: request.to.clone() }));
    ok(OfRequest { request: views::request(&request, Some(("rejected", tx.now()))) })
}

pub fn by_handle<'a>(sea: &'a Sea, me: &Gateway) -> Vec<&'a Gateway> {
    let mut friends: Vec<_> = me.friends.iter().map(|id| &*sea.gateways[id]).collect();
    friends.sort_by_key(|friend| &friend.profile.handle);
    friends
}

pub fn list(sea: &Sea, ask: &Ask, now: Timestamp) -> Result<Items<Peer>, Refusal> {
    let friends = by_handle(sea, &*ask.gateway(sea)?).into_iter();
    Ok(Items { items: friends.map(|friend| views::peer(friend, ask.presence, now)).collect() })
}

/// Returns the friendship that ended.
fn part(tx: &mut Tx<Sea>, me: &Gateway, peer: &Gateway) -> Friendship {
    let friendship = views::friendship(&tx.state().conversations[&me.conversations[peer.id()]]);
    let news = between(
        "friendship.removed",
        me,
        "drifted apart from",
        peer,
        json!({ "friendshipId": friendship.id }),
    );
    tell_both(tx, news, Some(Change::Unfriended([me.id().clone(), peer.id().clone()])));
    friendship
}

pub fn remove(tx: &mut Tx<Sea>, ask: &Ask) -> Said<OfFriendship> {
    let me = ask.actor(tx.state())?;
    let peer = tx
        .state()
        .gateways
        .get(&ask.id)
        .filter(|_| me.friends.contains(&ask.id))
        .ok_or_else(|| not_found("friend"))?
        .clone();
    ok(OfFriendship { friendship: part(tx, &me, &peer) })
}

pub fn block(tx: &mut Tx<Sea>, ask: &Ask) -> Said<OfBlock> {
    let me = ask.actor(tx.state())?;
    let id = ask.fields.key("gatewayId")?.ok_or_else(|| text::missing("gatewayId"))?;
    let peer = tx
        .state()
        .gateways
        .get(&id)
        .filter(|_| id != *me.id())
        .ok_or_else(|| invalid("gatewayId", "must be another gateway's"))?
        .clone();
    if me.blocks.contains_key(&id) {
        return Err(Refusal::conflict("already_blocked", "you have blocked that gateway already"));
    }
    room_for("blocks", me.blocks.len())?;
    let reason = ask.fields.text("reason", 1000)?.unwrap_or_default();
    if me.friends.contains(&id) {
        // The other's client must learn that the conversation is gone, though not why.
        part(tx, &me, &peer);
    }
    let block = Arc::new(Block {
        blocker_gateway_id: me.id().clone(),
        blocked_gateway_id: id,
        reason,
        created_at: tx.now(),
    });
    tx.emit(
        between("gateway.blocked", &me, "blocked", &peer, json!({})).with(Change::Blocked(block.clone())),
    );
    created(OfBlock { block })
}

pub fn unblock(tx: &mut Tx<Sea>, ask: &Ask) -> Said<OfBlock> {
    let me = ask.actor(tx.state())?;
    let block = me.blocks.get(&ask.id).ok_or_else(|| not_found("block"))?;
    let news = between("gateway.unblocked", &me, "unblocked", &tx.state().gateways[&ask.id], json!({}));
    tx.emit(news.with(Change::Unblocked { blocker: me.id().clone(), blocked: ask.id.clone() }));
    ok(OfBlock { block: block.clone() })
}
