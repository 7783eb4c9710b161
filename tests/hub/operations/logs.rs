//! What the log says, and what it never does.

use std::fs;

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::{
    bar::{ENTER, REGISTER, access_code},
    commands::process::Process,
    support::{
        ADMIN, Hub, RedisServer, Setup, Store,
        fixtures::{JWT_SECRET, NEWS, assert_has},
        text, tidewire,
    },
    workspace::{Team, Via, files::download},
};

const REDIS_PASSWORD: &str = "password-of-the-tests";
/// Narrow directives too, since they win over a broad one.
const EVERYTHING: &str = "trace,rmcp=trace,tungstenite=trace,redis=trace,hyper=trace";

#[tokio::test]
async fn each_line_of_a_json_log_is_an_object_with_its_fields_apart() {
    let log = NamedTempFile::new().unwrap();
    let setup = Setup::flags(&["--log-format", "JSON"]).variable("RUST_LOG", "debug");
    let mut hub = Hub::start_with(setup.log_to(log.path())).await;
    hub.anonymous().post("/api/v1/channels/public.news/events", "{}").await;
    hub.stop().await;

    let lines: Vec<Value> =
        fs::read_to_string(&log).unwrap().lines().map(|line| line.parse().unwrap()).collect();
    let line = |message: &str| lines.iter().find(|line| line["message"] == message).expect(message);
    assert_has(line("the hub is serving"), json!({ "level": "INFO", "url": hub.url() }));
    assert_has(
        line("a request was answered"),
        json!({ "route": "/api/v1/channels/{name}/events", "status": 401, "code": "unauthorized" }),
    );
    assert!(line("the hub has stopped")["timestamp"].is_string());
}

#[tokio::test]
async fn no_secret_reaches_the_most_verbose_log() {
    let (log, redis) =
        (NamedTempFile::new().unwrap(), RedisServer::start(&["--requirepass", REDIS_PASSWORD]));
    let url = redis.url().replace("://", &format!("://:{REDIS_PASSWORD}@"));
    let setup = Setup::flags(&["--redis", &url, "--jwt-secret", JWT_SECRET]).variable("RUST_LOG", EVERYTHING);
    let mut hub = Hub::start_with(setup.log_to(log.path())).await;
    let (admin, anyone) = (hub.admin(), hub.anonymous());
    let mut secrets = Vec::from([ADMIN, JWT_SECRET, REDIS_PASSWORD, "a-mistyped-token"].map(String::from));
    let mut keep = |secret: &str| {
        secrets.push(secret.rsplit('/').next().unwrap().into());
        secret.to_owned()
    };

    hub.with_token("a-mistyped-token").get("/ops/metrics").await;
    let token =
        keep(&text(&admin.post("/api/v1/channel-tokens", json!({ "subscribe": ["*"] })).await.ok()["token"]));
    anyone.socket().await.ask(json!({ "type": "auth", "token": token })).await;
    let ticket = keep(&text(&admin.post("/api/v1/tickets", "").await.ok()["ticket"]));
    anyone.get(&format!("/poll?stream={NEWS}&ticket={ticket}")).await.ok();

    let guest = json!({ "name": "Krill", "access_code": keep(&access_code(&hub).await) });
    let key = keep(&text(&anyone.post(REGISTER, guest).await.ok()["api_key"]));
    hub.with_token(&key).socket().await.call("POST", ENTER, json!({})).await;

    let invite = admin.post("/api/v1/invites", "").await.json;
    let profile = json!({ "inviteCode": keep(&text(&invite["data"]["invite"]["code"])), "displayName": "Eel", "handle": "eel" });
    let joined = anyone.post("/api/v1/runtime/remote/join-by-invite", profile).await.json;
    keep(&text(&joined["data"]["credential"]["token"]));

    let table = admin.post("/api/v1/poetry/tables", json!({ "name": "class" })).await.ok();
    let path = keep(&text(&table["teacher_url"])).replace(&hub.url(), "");
    anyone.get(&format!("{path}/state")).await.ok();
    assert_eq!(anyone.get(&format!("{path}/no/such/route")).await.status, 404);

    let Team { ada, coder, .. } = Team::at(&hub).await;
    for member in [&ada, &coder] {
        keep(member.client.token.as_ref().unwrap());
    }
    let upload = coder.via(Via::Mcp).announce("build.bin", b"large").await;
    keep(&upload.link);
    upload.put(&hub, b"large".to_vec()).await.ok();
    coder.ok("complete_file_upload", json!({ "file_id": upload.file })).await;
    download(&hub, &keep(&coder.via(Via::Mcp).link_to(&upload.file).await)).await;

    let rotated = keep(&text(&admin.post("/api/v1/ops/admin-token", "").await.ok()["token"]));
    drop(redis);
    assert_eq!(hub.with_token(&rotated).get("/ready").await.status, 503);
    hub.stop().await;

    let log = fs::read_to_string(&log).unwrap();
    assert!(log.contains("/mcp") && log.contains("/files/{link}"), "the log is not verbose:\n{log}");
    for secret in secrets {
        assert!(!log.contains(&secret), "{secret} is in:\n{log}");
    }
}

/// Its guests are clients in the hub's own process, and their library would log each handshake.
#[tokio::test]
async fn no_secret_reaches_the_demo_s_most_verbose_log() {
    let (mut command, store) = (tidewire(), Store::embedded());
    command.args(["demo", "--listen", "127.0.0.1:0", "--admin-token", ADMIN]).env("RUST_LOG", EVERYTHING);
    let mut demo = Process::start(store.attach(&mut command));
    let mut line = String::new();
    while !line.contains("/api/v1/bar/passes") {
        line = demo.notice_with("").await;
        assert!(!line.contains(ADMIN), "{line}");
    }
}
