//! The workspace's routes. All but the admin's run a tool.

use std::sync::Arc;

use axum::{
    Router,
    extract::State,
    routing::{MethodFilter, MethodRouter, delete, get, on, post},
};
use serde_json::json;
use tokio::sync::Semaphore;

use super::{
    SPACE, Terms,
    ask::Said,
    mcp,
    rules::{Tx, people},
    state::Workspace,
    tools::{self, Object, Place, Ran},
    transfer, views,
};
use crate::{
    space::Spaces,
    transport::{Call, Reply, json},
};

const BASE: &str = "/api/v1/workspace";

pub fn routes(spaces: Arc<Spaces<Workspace>>, terms: Terms) -> Router {
    let table = [
        ("tools/{tool}", post(any_tool)),
        ("owners", post(add_owner).get(owners)),
        ("owners/{name}", delete(remove_owner)),
        ("owners/{name}/token", post(rekey_owner)),
        ("agents", tool(MethodFilter::POST, "issue_passport").merge(tool(MethodFilter::GET, "list_agents"))),
        (
            "agents/{plate}",
            tool(MethodFilter::PATCH, "update_passport").merge(tool(MethodFilter::DELETE, "revoke_passport")),
        ),
        ("rooms", tool(MethodFilter::POST, "create_room")),
        ("rooms/{room}", tool(MethodFilter::PATCH, "update_room")),
        ("rooms/{room}/members", tool(MethodFilter::POST, "add_member")),
        ("rooms/{room}/members/{member}", tool(MethodFilter::DELETE, "remove_member")),
        ("files/{link}", get(transfer::download).put(transfer::upload)),
    ];
    let routes = table
        .into_iter()
        .fold(Router::new(), |routes, (path, route)| routes.route(&format!("{BASE}/{path}"), route));
    let uploads = Arc::new(Semaphore::new(terms.max_uploads.into()));
    let routes = super::guide::PAGES.iter().fold(routes, |routes, (path, page)| {
        let serve = move |crate::transport::Public(call)| async move {
            ([(http::header::CONTENT_TYPE, "text/markdown; charset=utf-8")], call.hub.site.fill(page))
        };
        routes.route(path, get(serve))
    });
    routes.route("/mcp", post(mcp::serve)).with_state(Place { spaces, terms, uploads })
}

async fn any_tool(State(place): State<Place>, call: Call) -> Ran {
    let (tool, given) = (tools::find(call.param("tool"))?, call.json()?);
    tool.call(&place, call, given).await
}

/// A tool under a path of its own, whose parameters are arguments too.
fn tool(method: MethodFilter, name: &'static str) -> MethodRouter<Place> {
    on(method, move |State(place): State<Place>, call: Call| async move {
        let mut given: Object = call.json()?;
        for name in ["plate", "room", "member"].into_iter().filter(|name| !call.param(name).is_empty()) {
            given.insert(name.into(), call.param(name).into());
        }
        tools::find(name)?.call(&place, call, given).await
    })
}

async fn as_admin(place: &Place, call: &Call, rule: impl Fn(&mut Tx) -> Said + Send + Sync + 'static) -> Ran {
    call.write(&place.spaces, SPACE, move |tx| rule(tx).map(|answer| json(&answer))).await
}

async fn add_owner(State(place): State<Place>, call: Call) -> Ran {
    call.who().require_admin()?;
    let args = call.json()?;
    as_admin(&place, &call, move |tx| people::add_owner(tx, &args)).await
}

async fn owners(State(place): State<Place>, call: Call) -> Ran {
    call.who().require_admin()?;
    let version = call.read(&place.spaces, SPACE).await?.version();
    Ok(Reply::of(
        &json!({ "owners": version.state.owners().map(|owner| views::who(&owner.who)).collect::<Vec<_>>() }),
    ))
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
