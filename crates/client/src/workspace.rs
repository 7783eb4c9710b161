//! Calls to the workspace's tools.

use serde::{
    Deserialize, Serialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::Value;

use super::{Client, Error};

/// What `whoami` tells.
#[derive(Deserialize)]
pub struct Identity {
    pub alias: String,
    pub name: String,
    /// Only an agent has one.
    pub session_id: Option<String>,
    pub rooms: Vec<Room>,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Room {
    #[serde(rename(deserialize = "room"))]
    pub id: String,
    pub name: String,
}

impl Client {
    /// Calls a tool, once.
    pub async fn tool<T: DeserializeOwned>(&mut self, name: &str, arguments: Value) -> Result<T, Error> {
        self.post(&format!("/api/v1/workspace/tools/{name}"), &arguments).await
    }

    /// Calls a tool for its effect alone.
    pub async fn act(&mut self, name: &str, arguments: Value) -> Result<(), Error> {
        self.tool(name, arguments).await.map(|IgnoredAny| ())
    }

    pub async fn whoami(&mut self) -> Result<Identity, Error> {
        self.tool("whoami", serde_json::json!({})).await
    }
}
