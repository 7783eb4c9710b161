//! `--venues`: a hub that serves only some of them.

use serde_json::{Value, json};

use crate::{
    commands::process::Process,
    support::{ADMIN, Client, Hub, Setup, Store, fixtures::publish, tidewire},
    workspace::Team,
};

fn keys(object: &Value) -> String {
    Vec::from_iter(object.as_object().unwrap().keys().map(String::as_str)).join(" ")
}

#[tokio::test]
async fn a_venue_that_is_off_has_no_route_page_or_stream() {
    let hub = Hub::start(&["--venues", "Channel, workspace, ", "--open-poetry"]).await;
    let cursor = publish(&hub, "served").await;
    Team::at(&hub).await;
    assert_eq!(hub.anonymous().get("/workspace").await.status, 200);

    for path in ["/bar", "/web/bar/main.js", "/aquarium", "/api/v1/public/feed", "/poetry", "/feed"] {
        let answer = hub.admin().get(path).await;
        assert_eq!(answer.refusal(), (404, "no_route"), "{path}");
        assert!(answer.text.contains("venues are: channel, workspace"), "{}", answer.text);
    }
    for stream in ["bar", "sea", "poetry:main"] {
        let answer = hub.admin().get(&format!("/poll?stream={stream}")).await;
        assert_eq!(answer.refusal(), (404, "unknown_stream"), "{stream}");
    }
    let redaction = json!({ "stream": "bar", "events": [cursor] });
    assert_eq!(hub.admin().post("/api/v1/ops/redactions", redaction).await.status, 404);
}

#[tokio::test]
async fn the_guide_and_the_documents_tell_only_of_what_is_served() {
    let (all, some) = tokio::join!(
        Hub::start(&["--venues", "All"]),
        Hub::start(&["--venues", "channel", "--venues", "sea"])
    );
    let told = async |hub: &Hub| {
        let visitor = hub.anonymous();
        let routes = keys(&visitor.get("/openapi.json").await.ok()["paths"]);
        let streams = visitor.get("/asyncapi.json").await.text;
        [visitor.get("/llms.txt").await.text, routes, streams]
    };
    let (all, some) = (told(&all).await, told(&some).await);
    for (all, some) in all.iter().zip(&some) {
        assert!(some.contains("channel"), "{some}");
        for off in ["poetry", "bar"] {
            assert!(all.contains(off) && !some.contains(off), "{off} in {some}");
        }
    }
}

#[tokio::test]
async fn an_unknown_venue_stops_the_start_and_the_error_lists_them() {
    let error = Hub::refusal(Setup::default().variable("TIDEWIRE_VENUES", "channel,aquarium")).await;
    assert!(
        error.contains("`aquarium`") && error.contains("channel, bar, sea, poetry, workspace"),
        "{error}"
    );
}

#[tokio::test]
async fn an_empty_list_stops_the_start_and_does_not_mean_all() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "venues = []\n").unwrap();
    for flags in [["--venues", " "], ["--config", file.path().to_str().unwrap()]] {
        let error = Hub::refusal(Setup::flags(&flags)).await;
        assert!(error.contains("--venues is empty"), "{error}");
    }
}

#[tokio::test]
async fn a_demo_plays_only_in_the_chosen_venues() {
    let (store, flags) = (Store::chosen(), ["demo", "--listen", "127.0.0.1:0", "--venues", "sea"]);
    let mut demo = Process::start(store.attach(tidewire().args(flags).args(["--admin-token", ADMIN])));
    let address = demo.line_with("http://").await.split_once("http://").unwrap().1.to_owned();
    demo.line_with("invite code").await;
    let spaces = Client::new(&address, Some(ADMIN)).get("/api/v1/ops/spaces").await.ok();
    assert_eq!(crate::workspace::each(&spaces["spaces"], "id"), ["sea"]);
}
