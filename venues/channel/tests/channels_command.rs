use serde_json::{Value, json};

use crate::{
    commands::{post, process::Process, put, relay::Relay, snapshot, stored},
    support::{ADMIN, Hub, text, until},
};

async fn channels(hub: &Hub, arguments: &[&str]) -> String {
    Process::admin(hub, &[&["channels"], arguments].concat()).output().await
}

async fn names(hub: &Hub, arguments: &[&str]) -> Vec<String> {
    let listed = channels(hub, &[&["list", "--json"], arguments].concat()).await;
    listed.lines().map(|line| text(&serde_json::from_str::<Value>(line).unwrap()["name"])).collect()
}

#[tokio::test]
async fn the_list_goes_on_past_one_page() {
    let hub = Hub::start(&["--no-rate-limits"]).await;
    let all: Vec<_> = (0..1010).map(|number| format!("a&b#{number:04}")).collect();
    for some in all.chunks(505) {
        let events: Value = some.iter().map(|name| json!({ "channel": name, "data": 1 })).collect();
        hub.admin().post("/api/v1/events", events).await.ok();
    }
    assert_eq!(names(&hub, &[]).await, all);
    assert_eq!(names(&hub, &["--prefix", " channel:a&b#100* "]).await, all[1000..]);
    let none = Process::admin(&hub, &["channels", "list", "unused"]).end().await;
    assert_eq!((&*none.stdout, &*none.stderr), ("", "no channels found\n"));
}

#[tokio::test]
async fn channels_are_closed_and_deleted_by_name_or_by_prefix() {
    let hub = Hub::start(&[]).await;
    for name in ["run/ada/1", "run/ada/2", "run/adam", "news"] {
        put(&hub, name, 1).await;
    }
    channels(&hub, &["CLOSE", "news", "--reason", "moved"]).await;
    assert_eq!(snapshot(&hub, "news").await["closed_reason"], "moved");
    Process::admin(&hub, &["publish", "news", "2"]).error_with(&["channel_closed"]).await;
    channels(&hub, &["close", "--prefix=run/ada/"]).await;
    let closed: Vec<_> = channels(&hub, &[]).await.lines().map(|line| line.ends_with("  closed")).collect();
    assert_eq!(closed, [true, true, true, false]);

    assert_eq!(channels(&hub, &["delete", "--prefix=run/ada/"]).await, "Deleted 2 channels\n");
    assert_eq!(channels(&hub, &["delete", "channel:news", "--json"]).await, "{\"deleted\":1}\n");
    assert_eq!(channels(&hub, &["delete", "news"]).await, "Deleted 0 channels\n");
    assert_eq!(names(&hub, &[]).await, ["run/adam"]);
}

#[tokio::test]
async fn an_unclear_order_is_refused_and_changes_nothing() {
    let hub = Hub::start(&[]).await;
    put(&hub, "news", 1).await;
    for (arguments, cause) in [
        (&["delete"][..], "name a channel"),
        (&["delete", "--prefix="], "not empty"),
        (&["delete", "--prefix=*"], "not empty"),
        (&["close", "--prefix=channel: "], "not empty"),
        (&["delete", "n*"], "'*'"),
        (&["delete", "--prefix=n s"], "white space"),
        (&["delete", "news", "--prefix=n"], "cannot be used with"),
        (&["delete", "news", "--reason=old"], "only with `close`"),
        (&["delete", "news", "--token="], "manage"),
    ] {
        Process::admin(&hub, &[&["channels"], arguments].concat()).error_with(&[cause]).await;
    }
    assert!(channels(&hub, &[]).await.starts_with("news  1 event  "));
}

#[tokio::test]
async fn a_deletion_whose_answer_is_lost_is_not_repeated_on_what_was_written_since() {
    let hub = Hub::start(&[]).await;
    put(&hub, "news", "old").await;
    let relay = Relay::to(&hub).await;
    relay.deafen_at_an_answer();
    let delete = Process::at(&relay.url, ADMIN, &["channels", "delete", "news"]);
    until(async || snapshot(&hub, "news").await == json!({})).await;
    put(&hub, "news", "new").await;
    relay.cut();
    delete.error_with(&["may or may not", "channels list"]).await;
    assert_eq!(stored(&hub, "news").await, ["new"]);
}

#[tokio::test]
async fn every_command_takes_a_name_with_the_marks_of_a_url_in_it() {
    let hub = Hub::start(&[]).await;
    for name in ["run/ada@example.com:7|a?b=c&d#e%2F+é潮", "..", "a/../b"] {
        let (stream, folder) = (format!("channel:{name}"), tempfile::tempdir().unwrap());
        let run = async |arguments: &[&str]| Process::admin(&hub, arguments).output().await;
        run(&["publish", name, "--key=a/b?", "secret"]).await;
        run(&["publish", name, "--key=text", "--append"]).await;
        assert!(run(&["tail", &stream, "--cursor=start", "--count=1"]).await.contains("secret"));
        run(&["redact", &stream, "a/b?"]).await;
        run(&["mirror", &stream, "--dir", folder.path().to_str().unwrap()]).await;
        let read = run(&["mirror", "read", "--max-age=0s", "--dir", folder.path().to_str().unwrap()]).await;
        assert!(
            read.starts_with(&format!("live: {stream},")) && read.contains(r#"set a/b?  "[redacted]""#),
            "{read}"
        );
        run(&["channels", "close", name]).await;
        assert_eq!(names(&hub, &[name]).await, [name]);
        assert_eq!(run(&["channels", "delete", name]).await, "Deleted 1 channel\n");
    }
}

#[tokio::test]
async fn redact_takes_the_key_of_an_entry() {
    let hub = Hub::start(&[]).await;
    for (key, word) in [("answer", "hun"), ("other", "kept"), ("answer", "ter2")] {
        post(&hub, "run", json!({ "key": key, "op": "append", "data": word })).await;
    }
    assert!(Process::admin(&hub, &["redact", "--help"]).output().await.contains("KEY"));
    Process::admin(&hub, &["redact", "channel:run", "anser"]).error_with(&["anser", "a key"]).await;
    Process::admin(&hub, &["redact", "channel:run", " answer "]).output().await;
    assert_eq!(stored(&hub, "run").await[..3], ["[redacted]", "kept", "[redacted]"]);
}
