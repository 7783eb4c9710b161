//! Publishers race on a public channel and on a private one. Agents stream answers that users stop, users come and go,
//! and channels are closed, are deleted and expire under all of them.

use std::{collections::HashMap, time::Duration};

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tidewire_channel::{Channel, Rule, Rules};
use tidewire_core::space::Policy;
use tidewire_log::Retention;
use tidewire_protocol::Timestamp;

use super::{Audited, Client, Outline, Step, dice, set};

pub const RULES: &str = r#"[
    { match = "lobby", subscribe = "signed-in", publish = "signed-in", cancel = "signed-in", presence = true },
    { match = "run", subscribe = "signed-in", cancel = "signed-in", presence = true, expire_after = "2s" },
]"#;
const EXPIRY: Duration = Duration::from_secs(2);
const LEASE: Duration = Duration::from_secs(1);
/// They are in the lobby to the end. Ann has two tabs.
const STAYERS: [&str; 3] = ["ann", "ann", "bob"];

pub async fn set_up(admin: &Client) {
    let sign_in = async |grant| admin.with(&admin.must("POST /api/v1/channel-tokens", grant).await["token"]);
    let backend = sign_in(json!({ "sub": "backend", "subscribe": ["vault"], "publish": ["*"] })).await;
    let world = &admin.world;
    for name in ["public.news", "public.news", "vault"] {
        let publisher = backend.clone();
        world.cast(1500, move || publish(publisher.clone(), name));
    }
    let stranger = Client::anonymous(world);
    stranger.follow(&["channel:public.news"], &["backend"]);
    stranger.follow(&["channel:public.news"], &["backend"]);
    stranger.follow(&["channel:vault"], &["channel:vault"]);
    backend.follow(&["channel:vault"], &[]);

    for sub in STAYERS {
        let user = sign_in(json!({ "sub": sub })).await;
        user.attend("channel:lobby");
        user.follow(&["channel:run"], &[]);
    }
    let guest = sign_in(json!({ "sub": "guest" })).await;
    for (name, stream, every) in [("lobby", "channel:lobby", 1500), ("run", "channel:run", 4000)] {
        let (agent, stopper, visitor) = (backend.clone(), guest.clone(), guest.clone());
        world.cast(every, move || answer(agent.clone(), name));
        world.cast(every, move || stop_or_type(stopper.clone(), name));
        world.cast(7000, move || visitor.clone().drop_in(stream));
    }
    let admin = admin.clone();
    world.cast(8000, move || close_or_delete(admin.clone()));
}

async fn publish(publisher: Client, name: &str) {
    let (route, stream) = (format!("POST /api/v1/channels/{name}/events"), format!("channel:{name}"));
    publisher.say(&route, (&stream, "message"), |text| json!([{ "data": 0 }, { "data": text }])).await;
}

/// Few keys, so that writes find entries in every state.
fn key() -> &'static str {
    dice::pick::<&str>(&["a", "b", "c", "d"])
}

async fn answer(agent: Client, name: &str) -> Option<Value> {
    let (route, stream) = (format!("POST /api/v1/channels/{name}/events"), format!("channel:{name}"));
    // Nothing but its lease ends an answer under a key of its own.
    let key = if dice::one_in(3) { format!("k{}", agent.world.story().now()) } else { key().into() };
    if dice::one_in(2) {
        agent.call(&route, json!({ "key": key, "op": "remove" })).await;
    }
    for _ in 0..dice::number(1..4) {
        let append = |text: &str| json!({ "key": key, "op": "append", "data": text, "lease_seconds": LEASE.as_secs() });
        agent.say(&route, (&stream, "message"), append).await?;
        dice::pause(0..300).await;
    }
    // Otherwise it has died.
    let end = json!({ "key": key, "op": "end", "data": dice::one_in(2).then_some("usage") });
    agent.call(&route, Some(end).filter(|_| !dice::one_in(3))?).await
}

async fn stop_or_type(user: Client, name: &str) {
    let stop = json!({ "key": key(), "op": "end", "status": "cancelled" });
    let typing = json!({ "key": "typing", "data": dice::number(0..9), "lease_seconds": LEASE.as_secs() });
    user.call(&format!("POST /api/v1/channels/{name}/events"), if dice::one_in(2) { stop } else { typing })
        .await;
}

async fn close_or_delete(admin: Client) -> Option<()> {
    let text = format!("text-{}-end", admin.world.story().now());
    admin.call("POST /api/v1/channels/run/events", json!({ "data": text })).await?;
    if dice::one_in(3) {
        admin.call("POST /api/v1/channels/run/close", json!({})).await?;
        dice::pause(0..1000).await;
    }
    admin.have_erased("channel:run", ("DELETE /api/v1/channels/run", Value::Null), text).await
}

fn fields(object: &Value) -> impl Iterator<Item = (Value, &Value)> {
    object.as_object().into_iter().flatten().map(|(name, value)| (name.as_str().into(), value))
}

/// An entry after one of its events, by the table in the manual.
fn fold(mut entry: Value, event: &Value) -> Value {
    if entry.is_null() {
        entry = json!({ "data": null });
        event.get("by").inspect(|&by| entry["by"] = by.clone());
    }
    entry["cursor"] = event["cursor"].clone();
    match event["op"].as_str().unwrap() {
        "set" => entry["data"] = event["data"].clone(),
        "append" => {
            let pieces = [&entry["text"], &event["data"]].map(|piece| piece.as_str().unwrap_or_default());
            (entry["text"], entry["status"]) = (pieces.concat().into(), "streaming".into());
        }
        "end" => {
            for (field, value) in
                ["data", "status", "text"].into_iter().filter_map(|it| Some((it, event.get(it)?)))
            {
                entry[field] = value.clone();
            }
        }
        _ => return Value::Null,
    }
    entry
}

fn snapshot(step: &Step<Channel>) -> Value {
    use tidewire_core::space::Streams;
    serde_json::from_str(step.version.state.snapshot(&(), step.version.head).get()).unwrap()
}

impl Audited for Channel {
    fn unused(space: &str) -> Self {
        let keep = Retention { events: u64::MAX, bytes: u64::MAX, age: Duration::MAX };
        let mut channel = Self::default();
        Rules::new(&Rule::parse_all(RULES).unwrap(), keep).configure(space, &mut channel);
        channel
    }

    fn outline(snapshot: &Value) -> Outline {
        let mut outline = Outline::new();
        set(&mut outline, "last", &Value::Null, &snapshot["cursor"]);
        set(&mut outline, "closed", &Value::Null, &snapshot["closed"]);
        fields(&snapshot["entries"]).for_each(|(key, entry)| set(&mut outline, "entry", &key, entry));
        fields(&snapshot["presence"]).for_each(|(sub, member)| set(&mut outline, "member", &sub, member));
        outline
    }

    fn amend(outline: &mut Outline, name: &str, event: &Value) {
        let known = |kind, subject| outline.get(&format!("{kind} {subject}")).cloned().unwrap_or_default();
        let (key, by) = (&event["key"], &event["by"]);
        let (kind, subject, fact) = match name {
            "message" if key.is_string() => ("entry", key, fold(known("entry", key), event)),
            "message" => ("last", &Value::Null, event["cursor"].clone()),
            "presence.joined" => ("member", by, json!({ "data": event["data"], "since": event["at"] })),
            "presence.updated" => {
                ("member", by, json!({ "data": event["data"], "since": known("member", by)["since"] }))
            }
            "presence.left" => ("member", by, Value::Null),
            "channel.closed" => ("closed", &Value::Null, true.into()),
            _ => return,
        };
        set(outline, kind, subject, &fact);
    }

    fn check_rules(line: &[&Step<Self>]) -> Result<()> {
        let (mut written, mut renewed) = (None::<Timestamp>, HashMap::new());
        for step in line {
            let (at, cursor) = (step.version.head.at, step.cursor());
            if let Some(why) = step.deletion() {
                let is_due = written.take().is_some_and(|written| written + EXPIRY <= at);
                ensure!(why == "deleted" || is_due, "it expired early, at {cursor}");
            }
            let Some(event) = &step.frame else { continue };
            let is_presence = event["name"].as_str().is_some_and(|name| name.starts_with("presence."));
            // Only the admin has no `sub`, and it writes no entries.
            let is_hubs = is_presence
                || event["name"] == "event.redacted"
                || (event["key"].is_string() && event["by"].is_null());
            written = written.filter(|_| is_hubs).or(Some(at));
            if event["status"] == "abandoned" {
                ensure!(renewed[&event["key"]] + LEASE <= at, "a lease ended early, at {cursor}");
            }
            renewed.insert(&event["key"], at);
        }
        Ok(())
    }

    fn check_end(space: &str, last: &Step<Self>) -> Result<()> {
        let snapshot = snapshot(last);
        let is_leased = |(key, entry): (Value, &Value)| key == "typing" || entry["status"] == "streaming";
        ensure!(!fields(&snapshot["entries"]).any(is_leased), "a lease has not ended: {snapshot}");
        let present = Vec::from_iter(fields(&snapshot["presence"]).map(|(sub, _)| sub));
        match space {
            "channel:lobby" => ensure!(present == STAYERS[1..], "those present are {present:?}"),
            "channel:run" => ensure!(snapshot == json!({}), "it has not expired: {snapshot}"),
            _ => {}
        }
        Ok(())
    }
}
