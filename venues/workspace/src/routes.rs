//! The workspace's routes. All but the admin's run a tool.

use std::sync::Arc;

use axum::extract::State;
use http::Method;
use serde_json::Value;
use tidewire_core::{
    access::{Budget, Capacity},
    refusal::Refusal,
    space::Spaces,
    transport::{
        Call, Reply,
        api::{ADMIN, ANYONE, Api, Content, Key, Route, Shape, delete, get, guides, post, put, sorted},
        json,
    },
};

use super::{
    SPACE, Terms, ask,
    ask::Said,
    frames, guide, mcp,
    rules::{Tx, people},
    shapes::{Identity, Keyed, McpRefusal, Owners, Pending, Revoked, Uploaded},
    state::Workspace,
    tools::{self, Effect, LISTENER_CALLS, Needs, Object, Place, Ran, TOOLS, Tool},
    transfer,
};

const AGENT: Key =
    Key { name: "workspace_agent", about: "The `token` that `issue_passport` gave", check: has_a_key };
const OWNER: Key =
    Key { name: "workspace_owner", about: "The `token` that the admin got for an owner", check: has_a_key };
pub const MEMBERS: [Key; 2] = [AGENT, OWNER];

/// Tools that also have a path of their own, whose parameters are arguments too.
const SHORTCUTS: [(Method, &str, &str); 8] = [
    (Method::POST, "agents", "issue_passport"),
    (Method::GET, "agents", "list_agents"),
    (Method::PATCH, "agents/{plate}", "update_passport"),
    (Method::DELETE, "agents/{plate}", "revoke_passport"),
    (Method::POST, "rooms", "create_room"),
    (Method::PATCH, "rooms/{room}", "update_room"),
    (Method::POST, "rooms/{room}/members", "add_member"),
    (Method::DELETE, "rooms/{room}/members/{member}", "remove_member"),
];
const IN_PATHS: [&str; 3] = ["plate", "room", "member"];

pub fn api(spaces: Arc<Spaces<Workspace>>, terms: Terms) -> Api {
    let others = [
        post("tools/{tool}", MEMBERS, any_tool, "Any of the tools, by its name in any case")
            .takes::<Object>()
            .gives::<Object>()
            .refuses(404, "There is no such tool"),
        post("owners", ADMIN, add_owner, "Add an owner")
            .takes::<people::NewOwner>()
            .gives::<Keyed<Identity>>(),
        get("owners", ADMIN, owners, "List the owners").gives::<Owners>(),
        delete("owners/{name}", ADMIN, remove_owner, "Remove an owner and their agents").gives::<Revoked>(),
        post("owners/{name}/token", ADMIN, rekey_owner, "Give an owner a new token, and end their old one")
            .gives::<Keyed<Identity>>(),
        get("files/{link}", ANYONE, transfer::download, "Download a file")
            .param("link", "The key: the end of the `download_url` that `fetch_file` gave")
            .answers(200, Content::media("*/*"))
            .refuses(403, "The link is wrong or has expired"),
        put("files/{link}", ANYONE, transfer::upload, "Upload a file")
            .param("link", "The key: the end of the `upload_url` that `share_file` gave")
            .accepts(Content::media("*/*"))
            .answers(200, to_a_member(Content::of::<Uploaded>()))
            .refuses(403, "The link is wrong or has expired")
            .refuses(413, "It is larger than was announced"),
    ];
    let by_name = TOOLS.iter().map(|tool| running(Method::POST, &format!("tools/{}", tool.name), tool));
    let shortcuts = SHORTCUTS
        .map(|(method, path, name)| running(method, path, tools::find(name).expect("it is in the table")));
    let for_listeners = LISTENER_CALLS.iter().map(|tool| running(Method::POST, tool.name, tool));
    let routes = by_name
        .chain(shortcuts)
        .chain(for_listeners)
        .chain(others)
        .map(|route| route.under("/api/v1/workspace/"));
    let mcp = post(
        "/mcp",
        MEMBERS,
        mcp::serve,
        "The same tools, over MCP's streamable HTTP\nEach body is one JSON-RPC message.",
    )
    .takes::<Object>()
    .gives::<Object>()
    .answers(202, Content::EMPTY)
    .answers(400, Content::of::<McpRefusal>())
    .answers(404, Content::of::<McpRefusal>())
    .stores_nothing();
    let place = Place {
        spaces,
        terms,
        uploads: Budget::new(Capacity {
            of: "uploads at once",
            total: terms.max_uploads.into(),
            ..Capacity::UNLIMITED
        }),
    };
    Api::new("workspace", "Rooms, mentions, tasks and files for coding agents", place, routes.chain([mcp]))
        .streams(frames::streams())
        .merge(guides(guide::pages()))
}

fn has_a_key(call: &Call) -> Result<(), Refusal> {
    if call.who().is_key_of(SPACE) { Ok(()) } else { Err(ask::not_a_member(call.who())) }
}

fn to_a_member(answer: Content) -> Content {
    answer.and(Content::of::<Pending>())
}

fn running(method: Method, path: &str, tool: &'static Tool) -> Route<Place> {
    let serve = move |State(place): State<Place>, call: Call| async move {
        let mut given: Object = call.json()?;
        for name in IN_PATHS.into_iter().filter(|name| !call.param(name).is_empty()) {
            given.insert(name.into(), call.param(name).into());
        }
        tool.call(&place, call, given).await
    };
    let (keys, summary) = match tool.needs {
        Needs::Token => (&MEMBERS[..], tool.about.into()),
        Needs::Scope(scope) => (&MEMBERS[..], format!("{}\nIt needs the {scope} scope.", tool.about)),
        Needs::Owner => (&[OWNER][..], tool.about.into()),
        Needs::Listener => (&[AGENT][..], format!("{}\nIt needs the READ scope.", tool.about)),
    };
    let has_body = matches!(method, Method::POST | Method::PATCH);
    let route =
        Route::new(method, path, keys, serve, &summary).answers(200, to_a_member(tool.answer.clone()));
    let route = if has_body { route.accepts(Content::schema(arguments_outside(path, tool))) } else { route };
    if tool.effect == Effect::Reads { route.stores_nothing() } else { route }
}

/// The schema of a tool's arguments, without those that `path` has.
fn arguments_outside(path: &str, tool: &Tool) -> Object {
    let (mut schema, outside) = (tool.schema.clone(), |name: &str| !path.contains(&format!("{{{name}}}")));
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        properties.retain(|name, _| outside(name));
    }
    if let Some(Value::Array(required)) = schema.get_mut("required") {
        required.retain(|name| name.as_str().is_some_and(outside));
    }
    schema
}

async fn any_tool(State(place): State<Place>, call: Call) -> Ran {
    let (tool, given) = (tools::find(call.param("tool"))?, call.json()?);
    tool.call(&place, call, given).await
}

async fn as_admin<T: Shape>(
    place: &Place,
    call: &Call,
    rule: impl Fn(&mut Tx) -> Said<T> + Send + Sync + 'static,
) -> Ran {
    call.write(&place.spaces, SPACE, move |tx| rule(tx).map(|answer| json(&sorted(&answer)))).await
}

async fn add_owner(State(place): State<Place>, call: Call) -> Ran {
    call.who().require_admin()?;
    let args = call.json()?;
    as_admin(&place, &call, move |tx| people::add_owner(tx, &args)).await
}

async fn owners(State(place): State<Place>, call: Call) -> Ran {
    call.who().require_admin()?;
    let version = call.read(&place.spaces, SPACE).await?.version();
    let owners = version.state.owners().map(|owner| Identity::of(&owner.who)).collect();
    Ok(Reply::of(&sorted(&Owners { owners })))
}

async fn remove_owner(State(place): State<Place>, call: Call) -> Ran {
    call.who().require_admin()?;
    let name = call.param("name").to_owned();
    as_admin(&place, &call, move |tx| people::remove(tx, &*people::owner(tx.state(), &name)?)).await
}

async fn rekey_owner(State(place): State<Place>, call: Call) -> Ran {
    call.who().require_admin()?;
    let name = call.param("name").to_owned();
    as_admin(&place, &call, move |tx| people::rekey(tx, &*people::owner(tx.state(), &name)?)).await
}
