//! A passport that can only read the scripted room. The page is handed it, so watching takes no sign-in.

use std::sync::Arc;

use axum::{Router, routing::get};
use http::header::{CACHE_CONTROL, CONTENT_TYPE};
use serde::Deserialize;
use serde_json::json;
use tidewire_client::{Client, Error};
use tidewire_core::{refusal::Refusal, transport::Public};
use tokio::sync::SetOnce;

const NAME: &str = "onlooker";
/// Below `/web`. On any other hub this is one of the page's files, and holds no token.
const PATH: &str = "/workspace/onlooker.json";

#[derive(Clone, Default)]
pub struct Onlooker {
    /// None if the team could not be assembled.
    token: Arc<SetOnce<Option<String>>>,
}

impl Onlooker {
    /// A page that asks before the team is assembled waits for it.
    pub fn routes(&self) -> Router {
        let token = self.token.clone();
        let offer = async move |Public(call): Public| {
            // Every answer of the hub is readable across origins, and this one is a key.
            if call.is_foreign() {
                let message = "a page from another origin needs the hub's --allow-origin for this";
                return Err(Refusal::forbidden("origin_not_allowed", message));
            }
            let headers = [(CONTENT_TYPE, "application/json"), (CACHE_CONTROL, "no-store")];
            Ok((headers, json!({ "token": token.wait().await }).to_string()))
        };
        Router::new().route(PATH, get(offer))
    }

    /// Answers the pages that wait, if no passport was issued.
    pub fn stop_waiting(&self) {
        self.token.set(None).ok();
    }

    /// Issues the passport as `owner`, or gives an earlier run's a new token.
    pub(super) async fn admit(&self, owner: &mut Client, room: &str) -> Result<(), Error> {
        #[derive(Deserialize)]
        struct Passport {
            token: String,
        }
        let issued =
            owner.tool("issue_passport", json!({ "name": NAME, "scopes": ["READ", "DOWNLOAD"] })).await;
        let Passport { token } = match issued {
            Err(error) if error.code() == Some("name_taken") => {
                owner.tool("reissue_passport", json!({ "plate": NAME })).await?
            }
            issued => issued?,
        };
        owner.act("add_member", json!({ "room": room, "plate": NAME })).await?;
        self.token.set(Some(token)).expect("the team is assembled once");
        Ok(())
    }
}
