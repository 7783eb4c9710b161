//! Calls to the workspace's tools.

use serde::{
    Deserialize, Serialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::Value;
use tidewire_client::{Client, Error};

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

/// The workspace's refusals that its commands act on.
#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolCode {
    HoldLost,
    NameTaken,
    UnknownFile,
    UnknownOwner,
}

pub trait Tools {
    /// Calls a tool, once.
    async fn tool<T: DeserializeOwned>(&mut self, name: &str, arguments: Value) -> Result<T, Error>;

    /// Calls a tool for its effect alone.
    async fn act(&mut self, name: &str, arguments: Value) -> Result<(), Error> {
        self.tool(name, arguments).await.map(|IgnoredAny| ())
    }

    async fn whoami(&mut self) -> Result<Identity, Error> {
        self.tool("whoami", serde_json::json!({})).await
    }
}

impl Tools for Client {
    async fn tool<T: DeserializeOwned>(&mut self, name: &str, arguments: Value) -> Result<T, Error> {
        self.post(&format!("/api/v1/workspace/tools/{name}"), &arguments).await
    }
}
