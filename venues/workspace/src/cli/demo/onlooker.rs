//! A passport that can only read the scripted room. The page is handed it, so watching takes no sign-in.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};
use tidewire_client::{Client, Error};
use tidewire_core::{
    Refusal, Result,
    transport::{
        Call,
        api::{Anyone, Api, State, get},
    },
};
use tokio::sync::SetOnce;

use crate::cli::client::{ToolCode, Tools};

const NAME: &str = "onlooker";
/// On any other hub this is one of the page's files, and holds no token.
const PATH: &str = "/web/workspace/onlooker.json";

#[derive(Clone, Default)]
pub struct Onlooker {
    /// None if the team could not be assembled.
    token: Arc<SetOnce<Option<String>>>,
}

impl Onlooker {
    pub fn api(&self) -> Api {
        Api::undescribed(self.clone(), [get(PATH, offer, "")])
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
            Err(error) if error.code() == Some(ToolCode::NameTaken) => {
                owner.tool("reissue_passport", json!({ "plate": NAME })).await?
            }
            issued => issued?,
        };
        owner.act("add_member", json!({ "room": room, "plate": NAME })).await?;
        self.token.set(Some(token)).expect("the team is assembled once");
        Ok(())
    }
}

/// A page that asks before the team is assembled waits for it.
async fn offer(_: Anyone, State(onlooker): State<Onlooker>, call: Call) -> Result<Value> {
    // Every answer of the hub is readable across origins, and this one is a key.
    if call.is_foreign() {
        let message = "a page from another origin needs the hub's --allow-origin for this";
        return Err(Refusal::forbidden("origin_not_allowed", message));
    }
    Ok(json!({ "token": onlooker.token.wait().await }))
}
