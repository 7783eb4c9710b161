//! A line in the log for each request, at the level `debug`.

use axum::{
    Router,
    extract::{MatchedPath, Request},
    middleware::{Next, from_fn},
    response::Response,
};
use tokio::time::Instant;
use tracing::Level;

use crate::refusal::Refusal;

/// At other levels the routes stay as they are, and a request pays nothing.
pub fn requests(routes: Router) -> Router {
    if tracing::enabled!(Level::DEBUG) { routes.layer(from_fn(log)) } else { routes }
}

/// It names the route's template and never the path or the query, where keys, links and tickets travel.
async fn log(request: Request, next: Next) -> Response {
    let (method, route) = (request.method().clone(), request.extensions().get::<MatchedPath>().cloned());
    let began = Instant::now();
    let response = next.run(request).await;
    tracing::debug!(
        method = format!("{:.20}", method.as_str()),
        route = route.as_ref().map(MatchedPath::as_str),
        status = response.status().as_u16(),
        code = response.extensions().get::<Refusal>().map(|refusal| refusal.code),
        micros = began.elapsed().as_micros() as u64,
        "a request was answered"
    );
    response
}
