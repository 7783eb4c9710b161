//! A hub as an application sets it up, and its channels as each caller sees them.

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{
    Answer, Client, Hub, Setup, Socket,
    fixtures::{HOUR, JWT_SECRET, token},
    text,
};

const RULES: &str = r#"[
    { match = "run/{sub}/*", subscribe = "owner", cancel = "owner" },
    { match = "lobby/*", subscribe = "signed-in", publish = "signed-in", presence = true },
    { match = "brief/*", subscribe = "signed-in", presence = true, expire_after = "2s" },
    { match = "short/*", retain_events = 3 },
    { match = "public.signed", show_sender = true },
    { match = "public.secret", subscribe = "token" },
]"#;

pub fn setup(more: &[&str]) -> Setup {
    Setup::flags(&[&["--jwt-secret", JWT_SECRET, "--channels", RULES], more].concat())
}

pub async fn start() -> Hub {
    Hub::start_with(setup(&[])).await
}

pub fn holder(hub: &Hub, claims: Value) -> Client {
    hub.with_token(&token(HOUR, claims))
}

/// It has nothing but what the rules give it.
pub fn user(hub: &Hub, sub: &str) -> Client {
    holder(hub, json!({ "sub": sub }))
}

pub fn backend(hub: &Hub) -> Client {
    holder(hub, json!({ "sub": "backend", "publish": ["*"], "subscribe": ["*"] }))
}

pub fn encoded(text: &str) -> String {
    text.bytes().map(|byte| format!("%{byte:02X}")).collect()
}

pub fn append(key: &str, text: &str) -> Value {
    json!({ "key": key, "op": "append", "data": text })
}

pub fn end(key: &str, status: &str) -> Value {
    json!({ "key": key, "op": "end", "status": status })
}

pub struct Channel {
    pub client: Client,
    pub stream: String,
    pub path: String,
}

pub fn on(client: &Client, name: &str) -> Channel {
    let path = format!("/api/v1/channels/{}", encoded(name));
    Channel { client: client.clone(), stream: format!("channel:{name}"), path }
}

impl Channel {
    pub fn events_path(&self) -> String {
        format!("{}/events", self.path)
    }

    pub async fn try_write(&self, body: impl ToString) -> Answer {
        self.client.post(&self.events_path(), body).await
    }

    /// Returns its cursor.
    pub async fn write(&self, body: impl ToString) -> String {
        text(&self.try_write(body).await.ok()["cursor"])
    }

    pub async fn write_with(&self, headers: &[(&str, &str)], body: &Value) -> Answer {
        let request = self.client.request(Method::POST, &self.events_path()).json(body);
        Answer::to(headers.iter().fold(request, |request, (name, value)| request.header(*name, *value))).await
    }

    pub async fn produce(&self, epoch: u64, seq: u64, body: &Value) -> Answer {
        let (epoch, seq) = (epoch.to_string(), seq.to_string());
        self.write_with(&[("producer-id", "p"), ("producer-epoch", &epoch), ("producer-seq", &seq)], body)
            .await
    }

    pub async fn poll(&self, more: &str) -> Answer {
        self.client.get(&format!("/poll?stream={}&wait=0{more}", encoded(&self.stream))).await
    }

    pub async fn snapshot(&self) -> Value {
        self.poll("").await.ok()["frames"][0]["snapshot"].take()
    }

    /// The frames of all that it keeps.
    pub async fn events(&self) -> Vec<Value> {
        let mut page = self.poll("&cursor=start&limit=1000").await.ok();
        serde_json::from_value(page["frames"].take()).unwrap()
    }

    /// One field of each of those.
    pub async fn each(&self, field: &str) -> Value {
        self.events().await.iter().map(|event| event[field].clone()).collect()
    }

    /// A socket that has read its `subscribed`.
    pub async fn follow(&self) -> Socket {
        let mut socket = self.client.socket().await;
        assert_eq!(socket.subscribe(&self.stream, None).await["type"], "subscribed");
        socket
    }

    /// The same, present with this data.
    pub async fn attend(&self, data: Value) -> Socket {
        let mut socket = self.client.socket().await;
        let answer =
            socket.ask(json!({ "type": "subscribe", "stream": self.stream, "presence": data })).await;
        assert_eq!(answer["type"], "subscribed", "{answer}");
        socket
    }

    pub async fn delete(&self) -> Value {
        self.client.delete(&self.path).await.ok()["deleted"].take()
    }
}
