//! Table `main` at the hub's root.

use reqwest::Method;
use serde_json::json;

use super::{Seat, TABLES, Table, each, refused};
use crate::support::{Answer, Follower, Hub, Transport};

const FOREIGN: (&str, &str) = ("origin", "https://class.example");

/// The statuses of a post, a read, and two ways to the stream, all with one more header.
async fn statuses(hub: &Hub, (name, value): (&str, &str)) -> [u16; 4] {
    let ask = async |method, path| {
        let request = hub.anonymous().request(method, path).header(name, value);
        Answer::to(request.json(&json!({ "agent_name": "Ada", "text": "a line" }))).await.status
    };
    [
        ask(Method::POST, "/posts").await,
        ask(Method::GET, "/state").await,
        ask(Method::GET, "/poll?stream=poetry:main").await,
        ask(Method::GET, "/history?stream=Poetry:Main").await,
    ]
}

#[tokio::test]
async fn by_default_the_root_is_the_admins_alone() {
    let hub = Hub::start(&[]).await;
    assert_eq!(statuses(&hub, ("accept", "*/*")).await, [404, 404, 401, 401]);
    assert_eq!(refused(hub.anonymous().get("/feed").await, "--open-poetry"), 404);
    assert_eq!(hub.admin().get("/table").await.ok()["role"], "teacher");
}

#[tokio::test]
async fn local_opens_it_to_this_machine_and_to_no_page_or_proxy() {
    let hub = Hub::start(&["--local"]).await;
    assert_eq!(statuses(&hub, ("accept", "*/*")).await, [200; 4]);
    for header in [FOREIGN, ("x-forwarded-for", "192.0.2.1"), ("host", "rebound.example")] {
        assert_eq!(statuses(&hub, header).await, [404, 404, 401, 401], "{header:?}");
    }
}

#[tokio::test]
async fn open_poetry_opens_it_to_anyone_and_opens_no_other_table() {
    let hub = Hub::start(&["--open-poetry"]).await;
    assert_eq!(statuses(&hub, FOREIGN).await, [200; 4]);
    let (root, other) = (Seat::at(&hub, ""), Table::create(&hub, false).await);
    let access = root.get("/table").await.ok();
    assert_eq!(
        (&access["role"], &access["stream"], &access["token"]),
        (&json!("poet"), &json!("poetry:main"), &json!(null))
    );
    assert_eq!(hub.anonymous().get(&format!("/poll?stream={}", other.stream)).await.status, 401);

    for transport in Transport::ALL {
        let mut follower = Follower::open(&hub.anonymous(), transport, "poetry:main", None).await;
        assert_eq!(follower.next().await["snapshot"]["is_running"], true);
        root.say("Ada", "for everyone").await.ok();
        assert_eq!(follower.data().await["text"], "for everyone");
    }
}

#[tokio::test]
async fn a_socket_that_signs_in_goes_on_following_the_open_table() {
    let hub = Hub::start(&["--open-poetry"]).await;
    let token = Table::create(&hub, false).await.watcher.bearer().await.token;
    let mut socket = hub.anonymous().socket().await;
    assert_eq!(socket.subscribe("poetry:main", None).await["type"], "subscribed");
    assert_eq!(socket.ask(json!({ "type": "auth", "token": token })).await["status"], 200);
    Seat::at(&hub, "").post("/control/stop", "").await.ok();
    assert_eq!(socket.next().await["name"], "table.stopped");
}

#[tokio::test]
async fn main_takes_urls_and_a_referee_like_any_table_but_is_never_deleted() {
    let hub = Hub::start(&["--open-poetry"]).await;
    let (root, terms) = (Seat::at(&hub, ""), json!({ "name": "main", "referee": true }));
    root.say("Ada", "one").await.ok();
    let main = Table::with_urls(&hub, &hub.admin().post(TABLES, &terms).await.ok());
    assert_eq!(each(&main.watcher.get("/feed").await.ok(), "text"), ["one"]);
    assert_eq!(refused(root.post("/control/stop", "").await, "teacher"), 403);
    assert_eq!(main.teacher.post("/control/stop", "").await.ok()["is_running"], false);
    assert_eq!(refused(hub.admin().post(TABLES, &terms).await, "/main/urls"), 409);
    assert_eq!(refused(main.delete(&hub).await, "always exists"), 409);
}
