//! A passport that can only read the scripted room. The page is handed it, so watching takes no sign-in.

use std::sync::Arc;

use axum::{Router, routing::get};
use http::header::{CACHE_CONTROL, CONTENT_TYPE};
use serde::Deserialize;
use serde_json::json;
use tokio::sync::SetOnce;

use crate::client::{Client, Error};

const NAME: &str = "onlooker";
/// Below `/web`. On any other hub this is one of the page's files, and holds no token.
const PATH: &str = "/workspace/onlooker.json";

#[derive(Clone, Default)]
pub struct Onlooker {
    token: Arc<SetOnce<String>>,
}

impl Onlooker {
    /// A page that asks before the team is assembled waits for it.
    pub fn routes(&self) -> Router {
        let token = self.token.clone();
        let offer = async move || {
            let headers = [(CONTENT_TYPE, "application/json"), (CACHE_CONTROL, "no-store")];
            (headers, json!({ "token": token.wait().await }).to_string())
        };
        Router::new().route(PATH, get(offer))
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
        self.token.set(token).expect("the team is assembled once");
        Ok(())
    }
}
