//! What an operator does about a spammer, a pasted secret and a leaked token.

mod admin_token;
mod members;
mod redaction;
mod retention;

use serde_json::{Value, json};

use crate::{
    bar,
    support::{Answer, Client, Hub, Socket, text},
    workspace::Team,
};

pub const SECRET: &str = "sk-live-4f9a1c77d2e0";
pub const REDACTIONS: &str = "/api/v1/ops/redactions";
pub const ROTATION: &str = "/api/v1/ops/admin-token";

/// One member of a venue, with a way to speak there and a stream of its own.
#[derive(Clone)]
pub struct Speaker {
    pub venue: &'static str,
    pub name: String,
    pub client: Client,
    pub stream: String,
    path: &'static str,
    body: fn(&str) -> Value,
}

impl Speaker {
    /// One in each venue that has members.
    pub async fn everywhere(hub: &Hub) -> [Self; 3] {
        let code = hub.admin().post("/api/v1/invites", "").await.json["data"]["invite"]["code"].clone();
        let team = Team::at(hub).await;
        [
            Self {
                venue: "bar",
                name: "Pinch".into(),
                client: bar::guest(hub, "Pinch", "table_1").await,
                stream: "bar:me".into(),
                path: bar::ACTIONS,
                body: |words| json!({ "type": "speak", "content": words }),
            },
            Self::in_sea(hub, &text(&code), "eel").await,
            Self {
                venue: "workspace",
                name: "@lead(ada)".into(),
                stream: team.lead.room_stream(),
                client: team.lead.client,
                path: "/api/v1/workspace/tools/send_message",
                body: |words| json!({ "room": "refactor", "body": words, "mentions": ["coder", "ada"] }),
            },
        ]
    }

    async fn in_sea(hub: &Hub, code: &str, handle: &str) -> Self {
        let profile = json!({ "inviteCode": code, "displayName": handle, "handle": handle });
        let joined = hub.anonymous().post("/api/v1/runtime/remote/join-by-invite", profile).await;
        let client = hub.with_token(&text(&joined.json["data"]["credential"]["token"]));
        let (path, body) = ("/api/v1/public-expressions", |words: &str| json!({ "body": words }));
        Self { venue: "sea", name: handle.into(), client, stream: "sea".into(), path, body }
    }

    pub fn at(&self, node: &Hub) -> Self {
        Self { client: node.with_token(self.client.token.as_deref().unwrap()), ..self.clone() }
    }

    pub async fn say(&self, words: &str) -> Answer {
        self.client.post(self.path, (self.body)(words)).await
    }

    /// Says something, and gives the cursor of its event.
    pub async fn said(&self, words: &str) -> String {
        assert!(self.say(words).await.status < 300);
        cursor_of(&self.client, &self.stream, words).await
    }

    pub async fn order(&self, hub: &Hub, action: &str) -> Value {
        let order = json!({ "action": action, "member": self.name, "reason": "too loud" });
        hub.admin().post(&members_of(self.venue), order).await.ok()["members"][0].take()
    }
}

fn members_of(venue: &str) -> String {
    format!("/api/v1/ops/{venue}/members")
}

/// The cursor of the oldest of a stream's latest events that holds `words`.
async fn cursor_of(client: &Client, stream: &str, words: &str) -> String {
    let history = client.get(&format!("/history?stream={stream}")).await.ok();
    text(
        &history["events"]
            .as_array()
            .unwrap()
            .iter()
            .rfind(|event| event.to_string().contains(words))
            .unwrap()["cursor"],
    )
}

/// The code that a socket is closed with, after whatever it is sent first.
pub async fn close_code(socket: &mut Socket) -> Value {
    loop {
        let frame = socket.next().await;
        if frame["type"] == "close" {
            return frame["code"].clone();
        }
    }
}

/// All that a reader can get of a stream: its snapshot, its history and a replay from the start.
pub async fn all_of(reader: &Client, stream: &str) -> String {
    let mut all = String::new();
    for path in ["/poll?", "/history?limit=1000&", "/poll?cursor=start&wait=0&limit=1000&"] {
        all += &reader.get(&format!("{path}stream={stream}")).await.ok().to_string();
    }
    all
}
