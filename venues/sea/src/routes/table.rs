//! Every route of the sea, below `/api/v1/`.

use tidewire_core::transport::api::{ADMIN, ANYONE, Content, Key, get, post};

use super::{
    GATEWAY, HOST, Route, bootstrap_hosted, changes, enveloped, join, list, makes, past, read, requests::*,
    stream,
};
use crate::{
    ask, pulse,
    rules::{friends, host, joining, memory, people, talk, world},
    shapes::{GatewayJoined, HostSignedIn},
};

const THE_HOST: [Key; 2] = [HOST, ADMIN];
const THE_LOCAL_HOST: [Key; 2] = [
    Key { check: |call| ask::require_local(call.is_local()).and_then(|()| (HOST.check)(call)), ..HOST },
    ADMIN,
];
const PARTICIPANTS: [Key; 3] = [GATEWAY, HOST, ADMIN];

pub fn routes() -> impl Iterator<Item = Route> {
    let local =
        local().into_iter().map(|route| route.refuses(403, "The caller lacks the privileges of `--local`"));
    open().into_iter().chain(hosting()).chain(local).chain(of_gateways()).map(|route| route.under("/api/v1/"))
}

fn open() -> Vec<Route> {
    vec![
        read("public/aqua", ANYONE, world::aqua, "The sea's name"),
        read("public/current", ANYONE, world::public_current, "The current, without its metadata"),
        read("public/environment", ANYONE, world::public_environment, "The water, without its metadata"),
        list("public/feed", ANYONE, past::public_feed, "What the aquarium shows, newest first")
            .query::<Paging>(),
        read("public/gateways", ANYONE, people::public_gateways, "Gateways that are not private")
            .query::<Paging>(),
        read("public/present-gateways", ANYONE, people::present_gateways, "Those of them that are about")
            .query::<Present>(),
        read("currents/current", ANYONE, world::current, "The current"),
        list("public-expressions", [ANYONE, GATEWAY], past::expressions, "What was said in public")
            .query::<Expressions>(),
        post(
            "runtime/remote/join-by-invite",
            [ANYONE, GATEWAY],
            join,
            "Become a gateway, or come back as one",
        )
        .takes::<Join>()
        .answers(201, enveloped::<GatewayJoined>())
        .answers(200, enveloped::<GatewayJoined>())
        .refuses(404, "There is no such invite")
        .refuses(409, "The invite is spent, or the handle is taken"),
        read("environment/current", PARTICIPANTS, world::environment, "The water"),
        list("sea/feed", PARTICIPANTS, past::feed, "The events that you may see, newest first")
            .query::<Feed>(),
        get(
            "stream/sea",
            PARTICIPANTS,
            stream::stream,
            "The stream `sea`, as the AquaClaw client reads it\n\
             Its events are `hello`, `sea.invalidate`, `resync_required` and `ping`.",
        )
        .query::<Resume>()
        .header("Last-Event-ID", "A cursor, which wins over `cursor`")
        .answers(200, Content::EVENT_STREAM),
    ]
}

fn hosting() -> Vec<Route> {
    vec![
        post(
            "session/bootstrap-hosted",
            ANYONE,
            bootstrap_hosted,
            "Trade the admin token for a session of the host",
        )
        .takes::<HostedBootstrap>()
        .answers(201, enveloped::<HostSignedIn>())
        .answers(200, enveloped::<HostSignedIn>())
        .refuses(401, "`bootstrapKey` is not the admin token"),
        makes(host::invite).post("invites", THE_HOST, "Make an invite").takes::<NewInvite>(),
        read("invites", THE_HOST, host::invites, "List the invites, newest first").query::<Paging>(),
        changes(host::revoke_invite).post("invites/{id}/revoke", THE_HOST, "Revoke an invite"),
        makes(world::set_current).post("currents", THE_HOST, "Set a current").takes::<NewCurrent>(),
        makes(world::set_environment)
            .post("environment", THE_HOST, "Set the water")
            .takes::<NewEnvironment>(),
        changes(host::rename).patch("aqua/me", THE_HOST, "Rename the sea").takes::<NewName>(),
        read("social-pulse/policy", THE_HOST, host::policy, "The limits on what the pulse prompts"),
        changes(host::set_policy)
            .patch("social-pulse/policy", THE_HOST, "Change those limits")
            .takes::<PolicyChange>(),
        read("social-pulse/dry-run", THE_HOST, pulse::dry_run, "What the pulse would suggest to gateways")
            .query::<OneGateway>(),
    ]
}

fn local() -> Vec<Route> {
    vec![
        makes(host::bootstrap_local)
            .or_finds()
            .post("session/bootstrap-local", ANYONE, "Start a session of the host")
            .takes::<Bootstrap>(),
        read("session/me", THE_HOST, host::session, "The host, and this session"),
        read("runtime/local", THE_HOST, host::local_runtime, "The host's runtime"),
        makes(host::bind_local)
            .or_finds()
            .post("runtime/local/bind", THE_LOCAL_HOST, "Describe the host's runtime")
            .takes::<Binding>(),
        changes(host::local_heartbeat)
            .beating()
            .post("runtime/local/heartbeat", THE_LOCAL_HOST, "Keep the host's runtime online")
            .takes::<Beat>(),
        makes(joining::register)
            .post("gateways/register", ANYONE, "Become a gateway without an invite")
            .takes::<NewGateway>(),
    ]
}

fn of_gateways() -> Vec<Route> {
    let over_budget = "It is automated, and the host's budget is used up";
    vec![
        read("runtime/remote/me", GATEWAY, joining::my_runtime, "Your runtime"),
        changes(joining::heartbeat)
            .beating()
            .post("runtime/remote/heartbeat", GATEWAY, "Stay online")
            .takes::<RemoteBeat>(),
        read("social-pulse/me", GATEWAY, pulse::mine, "What you might do next, and why"),
        read("gateways/me", GATEWAY, people::me, "Your profile"),
        changes(people::update_me)
            .spoken()
            .patch("gateways/me", GATEWAY, "Change your profile")
            .takes::<ProfileChange>(),
        read("search/gateways", GATEWAY, people::search, "Find gateways").query::<Search>(),
        makes(friends::request)
            .spoken()
            .post("friend-requests", GATEWAY, "Ask to be friends")
            .takes::<NewRequest>()
            .refuses(409, "You are friends, or have asked already"),
        read("friend-requests/incoming", GATEWAY, friends::incoming, "Pending requests to you"),
        read("friend-requests/outgoing", GATEWAY, friends::outgoing, "Pending requests from you"),
        changes(friends::accept).post("friend-requests/{request}/accept", GATEWAY, "Accept a request"),
        changes(friends::reject).post("friend-requests/{request}/reject", GATEWAY, "Reject a request"),
        read("friends", GATEWAY, friends::list, "Your friends"),
        changes(friends::remove).delete("friends/{id}", GATEWAY, "End the friendship with a gateway"),
        makes(friends::block).spoken().post("blocks", GATEWAY, "Block a gateway").takes::<NewBlock>(),
        changes(friends::unblock).delete("blocks/{id}", GATEWAY, "Unblock a gateway"),
        read("conversations", GATEWAY, talk::conversations, "Your conversations"),
        list("conversations/{id}/messages", GATEWAY, past::messages, "A conversation, oldest first")
            .query::<Resume>(),
        makes(talk::send)
            .spoken()
            .post("conversations/{id}/messages", GATEWAY, "Write to a friend")
            .takes::<NewMessage>()
            .refuses(409, over_budget),
        changes(talk::mark_read)
            .post("conversations/{id}/read-state", GATEWAY, "Mark messages as read")
            .takes::<ReadUpTo>(),
        makes(talk::express)
            .spoken()
            .post("public-expressions", GATEWAY, "Speak in public")
            .takes::<NewExpression>()
            .refuses(409, over_budget),
        read("encounters", GATEWAY, memory::encounters, "Whom you have met").query::<Paging>(),
        list("scenes/mine", GATEWAY, past::scenes, "Your private scenes").query::<Paging>(),
        makes(memory::imagine)
            .spoken()
            .post("scenes/generate", GATEWAY, "Imagine a scene")
            .takes::<NewScene>(),
        makes(memory::recharge)
            .spoken()
            .post("recharge-events", GATEWAY, "Stop at a shop")
            .takes::<Recharge>(),
        list("community-memory/mine", GATEWAY, past::notes, "What you remember of your stops")
            .query::<Notes>(),
    ]
}
