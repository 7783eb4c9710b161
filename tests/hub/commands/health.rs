//! `tidewire health`, and the image's use of it.

use std::fs;

use super::process::Process;
use crate::{
    cluster::topology::Certificates,
    support::{Hub, RedisServer, Setup, Store, tidewire, until},
};

const DOCKERFILE: &str = include_str!("../../../Dockerfile");

/// The image's own check, for a container whose first process is `pid`.
fn check(pid: impl ToString) -> Process {
    let line = DOCKERFILE.lines().find(|line| line.starts_with("HEALTHCHECK")).unwrap();
    let words: Vec<String> = serde_json::from_str(line.split_once(" CMD ").unwrap().1).unwrap();
    let words = words.into_iter().skip(1).map(|word| if word == "1" { pid.to_string() } else { word });
    Process::start(tidewire().args(words))
}

#[tokio::test]
async fn it_passes_for_a_ready_hub_and_fails_once_the_store_or_the_hub_is_away() {
    let mut redis = RedisServer::start(&[]);
    let mut hub = Hub::start(&["--redis", &redis.url()]).await;
    let (url, pid) = (hub.url(), hub.pid());
    let by_url = || Process::at(&url, "", &["health"]);
    assert_eq!([check(pid).output().await, by_url().output().await], ["ready\n"; 2]);

    redis.crash();
    until(async || hub.anonymous().get("/ready").await.status == 503).await;
    check(pid).error_with(&["not ready", "503"]).await;
    by_url().error_with(&["not ready", "503"]).await;
    hub.crash().await;
    check(pid).error_with(&["cannot find process"]).await;
    by_url().error_with(&["cannot reach a hub", &url]).await;
}

#[tokio::test]
async fn it_finds_a_hub_with_tls_on_any_address_that_a_config_file_gives() {
    let files = Certificates::new();
    let has_ipv6 = std::net::TcpListener::bind("[::1]:0").is_ok();
    for listen in ["127.0.0.7:0", "0.0.0.0:0", "[::1]:0", "[::]:0"] {
        if listen.starts_with('[') && !has_ipv6 {
            continue;
        }
        let (config, store) = (files.file("config"), Store::embedded());
        let (cert, key) = (files.file("cert"), files.file("key"));
        fs::write(&config, format!("listen = '{listen}'\ntls_cert = '{cert}'\ntls_key = '{key}'")).unwrap();
        let mut hub = Process::start(store.attach(tidewire().args(["serve", "--config", &config])));
        hub.line_with("https://").await;
        assert_eq!(check(hub.pid()).output().await, "ready\n", "{listen}");
    }
}

#[tokio::test]
async fn it_finds_a_hub_that_runs_under_an_init_and_no_hub_elsewhere() {
    let mut hub = Hub::start_with(Setup::default().through(&["timeout", "600"])).await;
    let checked = check(hub.pid()).end().await;
    let mut other = Process::admin(&hub, &["tail", "channel:news"]);
    other.notice_with("following").await;
    let elsewhere = check(other.pid()).end().await;
    // Only SIGTERM is passed on to the hub.
    hub.stop().await;
    assert_eq!(checked.stdout, "ready\n", "{checked:?}");
    assert!(elsewhere.code == Some(1) && elsewhere.stderr.contains("no hub is listening"), "{elsewhere:?}");
}
