//! One instance's dealings with its agent's inbox. They outlast any outage of the hub.

use std::time::Duration;

use serde::{
    Deserialize, Serialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::{Map, Value, json};
use tidewire_cli::output::notice;
use tidewire_client::{Client, Error};

use crate::cli::client::ToolCode;

/// The longest hold that a hub grants.
const MAX_HOLD_SECONDS: u32 = 86_400;
/// Keeps a call that fails at once from being sent again at once.
const BREATH: Duration = Duration::from_secs(1);

#[derive(Deserialize, Serialize)]
pub struct Mention {
    pub mention_id: String,
    pub room: String,
    pub kind: String,
    pub from: String,
    pub trust_level: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task_id: Option<String>,
    /// Which delivery of it this is.
    #[serde(default = "first")]
    pub attempt: u32,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

fn first() -> u32 {
    1
}

/// What has become of a mention that this instance took.
#[derive(PartialEq)]
pub enum Standing {
    Held,
    /// It was acknowledged or answered, or its task was claimed or withdrawn.
    Handled,
    /// Its hold has lapsed, so another instance may have it.
    Lost,
}

/// A mention to run the command for.
pub struct Taken {
    pub mention: Mention,
    pub room_md: String,
}

/// The mentions that this listener has passed over.
#[derive(Default, Deserialize, PartialEq)]
pub struct Waiting {
    #[serde(rename = "waiting")]
    pub count: usize,
    /// What `--from` lacks for them.
    #[serde(rename = "waiting_for")]
    pub senders: Vec<String>,
}

pub struct Inbox {
    client: Client,
    pub instance: String,
    room: Option<String>,
    from: Vec<String>,
}

impl Inbox {
    pub fn new(client: Client, instance: String, room: Option<&str>, from: &[String]) -> Self {
        Self { client, instance, room: room.map(Into::into), from: from.into() }
    }

    pub async fn take(&mut self, hold: Duration) -> Result<(Option<Taken>, Waiting), Error> {
        #[derive(Deserialize)]
        struct Started {
            mention: Option<Mention>,
            #[serde(default)]
            room_md: String,
            #[serde(flatten)]
            waiting: Waiting,
        }
        // The key stays the same until there is an answer, so a lost answer does not use up a delivery.
        let key = format!("{:032x}", rand::random::<u128>());
        let asking = json!({ "room": self.room, "from": self.from, "hold_seconds": seconds(hold), "idempotency_key": key });
        let Started { mention, room_md, waiting } = self.call("runs", asking).await?;
        Ok((mention.map(|mention| Taken { mention, room_md }), waiting))
    }

    /// Whether the command has called a tool as this instance since the last mention was taken.
    pub async fn called_tool(&mut self) -> Result<bool, Error> {
        #[derive(Deserialize)]
        struct Status {
            called_tool: bool,
        }
        self.call("runs/status", json!({})).await.map(|Status { called_tool }| called_tool)
    }

    /// Keeps the mention from every instance for this long from now. No time at all gives it back.
    pub async fn hold(&mut self, mention: &Mention, time: Duration) -> Result<Standing, Error> {
        #[derive(Deserialize)]
        struct Held {
            handled: bool,
            #[serde(default)]
            answered: bool,
        }
        let asking = json!({ "mention_id": mention.mention_id, "hold_seconds": seconds(time) });
        match self.call("tools/hold_mention", asking).await {
            Ok(Held { handled: false, answered: false }) => Ok(Standing::Held),
            Ok(_) => Ok(Standing::Handled),
            Err(error) if error.code() == Some(ToolCode::HoldLost) => Ok(Standing::Lost),
            Err(error) => Err(error),
        }
    }

    pub async fn ack(&mut self, mention: &Mention) -> Result<(), Error> {
        self.call("tools/ack_mentions", json!({ "mention_ids": [mention.mention_id] }))
            .await
            .map(|IgnoredAny| ())
    }

    async fn call<T: DeserializeOwned>(&mut self, route: &str, mut arguments: Value) -> Result<T, Error> {
        arguments["instance_id"] = self.instance.as_str().into();
        loop {
            match self.client.post(&format!("/api/v1/workspace/{route}"), &arguments).await {
                Err(error @ (Error::GaveUp { .. } | Error::InDoubt(_))) => {
                    notice(&format!("{route}: {error}; trying again"));
                    tokio::time::sleep(BREATH).await;
                }
                answer => return answer,
            }
        }
    }
}

fn seconds(time: Duration) -> u32 {
    (time.as_secs_f64().ceil() as u32).min(MAX_HOLD_SECONDS)
}
