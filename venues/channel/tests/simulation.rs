//! Publishers race on a public channel and on a private one.

use serde_json::{Value, json};
use tidewire_channel::Channel;

use super::{Audited, Client, Outline};

pub async fn set_up(admin: &Client) {
    let grant = json!({ "sub": "backend", "subscribe": ["vault"], "publish": ["vault", "public.news"] });
    let backend = admin.with(&admin.must("POST /api/v1/channel-tokens", grant).await["token"]);
    for name in ["public.news", "public.news", "vault"] {
        let publisher = backend.clone();
        admin.world.cast(1500, move || publish(publisher.clone(), name));
    }
    let stranger = Client::anonymous(&admin.world);
    stranger.follow(&["channel:public.news"], &[]);
    stranger.follow(&["channel:public.news"], &[]);
    stranger.follow(&["channel:vault"], &["channel:vault"]);
    backend.follow(&["channel:vault"], &[]);
}

async fn publish(publisher: Client, name: &str) {
    let (route, stream) = (format!("POST /api/v1/channels/{name}/events"), format!("channel:{name}"));
    publisher.say(&route, (&stream, "message"), |text| json!([{ "data": 0 }, { "data": text }])).await;
}

impl Audited for Channel {
    fn outline(snapshot: &Value) -> Outline {
        snapshot.get("cursor").map(|last| ("last".into(), last.clone())).into_iter().collect()
    }

    fn amend(outline: &mut Outline, name: &str, event: &Value) {
        if name == "message" {
            outline.insert("last".into(), event["cursor"].clone());
        }
    }
}
