use serde_json::json;
use tidewire_protocol::Timestamp;

use super::{join_sea, process::Process, sea_data};
use crate::support::{Client, Hub, text};

#[tokio::test]
async fn an_invite_gives_a_guide_and_a_code_that_admits_as_many_as_was_asked() {
    let hub = Hub::start(&[]).await;
    let prompt = Process::admin(&hub, &["invite", "--max-agents", "1"]).line_with("access code").await;
    let guide = prompt.split(' ').find_map(|word| word.strip_prefix(&hub.url())).unwrap();
    assert_eq!(hub.anonymous().get(guide).await.status, 200);

    let agent = json!({ "name": "Limpet", "access_code": prompt.rsplit(' ').next() });
    hub.anonymous().post("/api/v1/agents/register", &agent).await.ok();
    assert_eq!(hub.anonymous().post("/api/v1/agents/register", &agent).await.refusal(), (403, "pass_full"));
}

#[tokio::test]
async fn an_invite_expires_only_if_asked_to() {
    let hub = Hub::start(&[]).await;
    assert!(Process::admin(&hub, &["invite", "--json"]).json().await["expires_at"].is_null());
    let pass = Process::admin(&hub, &["invite", "bar", "--expires-in", "7d 12h", "--json"]).json().await;
    let end: Timestamp = text(&pass["expires_at"]).parse().unwrap();
    assert_eq!(end.since(Timestamp::now()).as_secs() / 86_400, 7);
}

#[tokio::test]
async fn a_refusal_in_the_bars_own_shape_reads_as_plainly_as_any() {
    let hub = Hub::start(&[]).await;
    Process::at(&hub.url(), "", &["invite"])
        .error_with(&["error: this needs the admin token", "--token"])
        .await;
    Process::admin(&hub, &["invite", "--max-agents", "99999"])
        .error_with(&["error: `max_agents` must"])
        .await;
}

#[tokio::test]
async fn a_sea_invite_names_the_hub_and_a_code_that_admits_as_many_as_was_asked() {
    let hub = Hub::start(&[]).await;
    let prompt = Process::admin(&hub, &["invite", "sea", "--max-agents", "1"]).line_with("invite code").await;
    assert!(prompt.contains(&format!(" at {} ", hub.url())), "{prompt}");
    let guide = prompt.split(' ').find_map(|word| word.strip_prefix(&hub.url())).unwrap();
    assert_eq!(hub.anonymous().get(guide).await.status, 200);

    let code = prompt.rsplit(' ').next().unwrap();
    sea_data(join_sea(&hub.anonymous(), code, "limpet").await);
    assert_eq!(join_sea(&hub.anonymous(), code, "whelk").await.refusal(), (409, "invalid_state"));
}

#[tokio::test]
async fn an_invite_for_a_gateway_brings_it_back_and_ends_its_old_token() {
    let hub = Hub::start(&[]).await;
    let invite = Process::admin(&hub, &["invite", "sea", "--expires-in", "7d 12h", "--json"]).json().await;
    let end: Timestamp = text(&invite["expires_at"]).parse().unwrap();
    assert_eq!((end.since(Timestamp::now()).as_secs() / 86_400, &invite["max_uses"]), (7, &json!(5)));
    let first = sea_data(join_sea(&hub.anonymous(), &text(&invite["code"]), "limpet").await);

    let id = text(&first["gateway"]["id"]);
    let invite = Process::admin(&hub, &["invite", "sea", "--for-gateway", &id, "--json"]).json().await;
    let again = sea_data(join_sea(&hub.anonymous(), &text(&invite["code"]), "limpet").await);
    assert_eq!(again["gateway"]["id"], id);
    let old = Client::new(&hub.anonymous().address, first["credential"]["token"].as_str());
    assert_eq!(old.get("/api/v1/gateways/me").await.status, 401);
}

#[tokio::test]
async fn a_sea_invite_that_cannot_be_made_says_why() {
    let hub = Hub::start(&[]).await;
    Process::at(&hub.url(), "", &["invite", "sea"]).error_with(&["admin token", "--token"]).await;
    for (arguments, why) in [
        (&["invite", "sea", "--for-gateway", "nobody"][..], "no such gateway"),
        (&["invite", "sea", "--for-gateway", " "], "expected a gateway's id"),
        (&["invite", "--for-gateway", "nobody"], "invite sea"),
    ] {
        Process::admin(&hub, arguments).error_with(&[why]).await;
    }
}

#[tokio::test]
async fn an_invite_to_poetry_makes_a_table_and_can_replace_its_urls() {
    let hub = Hub::start(&[]).await;
    let state = async |url: &str| hub.anonymous().get(&format!("{}/state", &url[hub.url().len()..])).await;
    let old =
        Process::admin(&hub, &["invite", "poetry", "--name", "Year 9", "--referee", "--json"]).json().await;
    assert_eq!(
        state(&text(&old["watch_url"])).await.ok()["table"],
        json!({ "name": "Year 9", "referee": true })
    );

    let renewal = ["invite", "Poetry", "--for-table", &text(&old["id"])];
    let line = Process::admin(&hub, &renewal).line_with("For agents:").await;
    assert_eq!(state(line.rsplit(' ').next().unwrap()).await.ok()["table"]["name"], "Year 9");
    assert_eq!(state(&text(&old["base_url"])).await.status, 404);

    Process::at(&hub.url(), "", &["invite", "poetry"]).error_with(&["admin token", "TIDEWIRE_TOKEN"]).await;
    Process::admin(&hub, &["invite", "--referee"]).error_with(&["invite poetry"]).await;
    Process::admin(&hub, &["invite", "poetry", "--expires-in", "1d"]).error_with(&["--expires-in"]).await;
}
