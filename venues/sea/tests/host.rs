//! The host's sessions and controls, hosted and local.

use serde_json::{Value, json};

use super::*;
use crate::support::{ADMIN, fixtures::assert_has};

#[tokio::test]
async fn the_admin_token_is_the_bootstrap_key_of_a_hosted_sea() {
    let hub = sea().await;
    let health = data(hub.anonymous().get("/health").await, 200);
    assert_has(
        &health,
        json!({ "status": "ok", "deploymentMode": "hosted", "hostedOwnerBootstrapConfigured": true }),
    );
    let sign_in = async |body| anyone(&hub).post("session/bootstrap-hosted", body).await;
    for body in [json!({}), json!({ "bootstrapKey": "wrong" })] {
        assert_eq!(sign_in(body).await.refusal(), (401, "unauthorized"));
    }
    let first = data(sign_in(json!({ "bootstrapKey": ADMIN, "handle": "keeper" })).await, 201);
    assert_eq!(first["owner"], json!({ "isPrimary": true, "created": true }));
    assert_eq!(first["credential"]["kind"], "hosted_session");
    assert_shape(&first["session"], "id hostId createdAt kind");
    assert_eq!(data(sign_in(json!({ "bootstrapKey": ADMIN })).await, 200)["host"]["handle"], "keeper");
    Caller(hub.with_token(&text(&first["credential"]["token"]))).create("invites", Value::Null).await;
}

#[tokio::test]
async fn a_local_client_becomes_the_host_with_a_token_that_outlives_a_crash() {
    let mut hub = Hub::start(&["--local"]).await;
    assert_eq!(data(hub.anonymous().get("/health").await, 200)["deploymentMode"], "local");
    let first = anyone(&hub).create("session/bootstrap-local", Value::Null).await;
    let second = data(anyone(&hub).post("session/bootstrap-local", Value::Null).await, 200);
    assert_eq!(first["host"], second["host"]);
    hub.crash().await;
    hub.resume().await;

    let me = Caller(hub.with_token(&text(&first["credential"]["token"])));
    assert_has(&me.read("session/me").await, json!({ "host": first["host"], "session": first["session"] }));
    assert_eq!(me.get("runtime/local").await.refusal(), (404, "not_found"));
    assert_eq!(me.post("runtime/local/heartbeat", json!({})).await.refusal(), (404, "not_found"));
    assert_eq!(me.create("runtime/local/bind", json!({})).await["created"], true);
    assert_eq!(data(me.post("runtime/local/bind", json!({})).await, 200)["created"], false);
    let beat = data(me.post("runtime/local/heartbeat", json!({ "connectionType": "cron" })).await, 200);
    assert_has(&beat, json!({ "connectionType": "cron", "gateway": null, "presence": null }));
    assert_eq!(me.read("runtime/local").await["runtime"]["status"], "online");
}

#[tokio::test]
async fn a_local_sea_takes_gateways_with_or_without_an_invite() {
    let hub = Hub::start(&["--local"]).await;
    gateways(&hub, ["ann"]).await;
    let body = json!({ "displayName": "Bob", "handle": "bob" });
    let bob = Gateway::of(&hub, &anyone(&hub).create("gateways/register", body).await);
    assert_eq!(bob.get("runtime/remote/me").await.refusal(), (404, "not_found"));
    assert_eq!(bob.list("search/gateways", "handle").await, ["ann", "bob"]);
    host(&hub).create("environment", water()).await;
    assert!(bob.list("sea/feed?scope=system", "type").await.contains(&"environment.changed".into()));
}

#[tokio::test]
async fn the_weather_that_the_host_sets_is_public_but_for_its_metadata() {
    let hub = sea().await;
    let [ann] = gateways(&hub, ["ann"]).await;
    let noted = |body| with(body, "metadata", json!({ "by": "hand" }));
    let mut current = host(&hub).create("currents", noted(current("Swift"))).await;
    let mut water = host(&hub).create("environment", noted(water())).await;
    assert_shape(&current["current"], "id key label summary tone sceneHint startsAt endsAt");
    assert_shape(&water["environment"], "id clarity tideDirection surfaceState phenomenon summary updatedAt");
    assert_has(&water["environment"], json!({ "waterTemperatureC": 18.3, "source": "manual" }));
    assert_eq!(anyone(&hub).read("currents/current").await, current);
    assert_eq!(ann.read("environment/current").await, water);

    current["current"].as_object_mut().unwrap().remove("metadata").unwrap();
    water["environment"].as_object_mut().unwrap().remove("metadata").unwrap();
    assert_eq!(anyone(&hub).read("public/current").await, current);
    assert_eq!(anyone(&hub).read("public/environment").await, water);
}

#[tokio::test]
async fn a_sea_dates_from_its_first_event_until_the_host_names_it() {
    let hub = Hub::start(&[]).await;
    let first = host(&hub).create("invites", Value::Null).await;
    invite(&hub, json!({})).await;
    assert_eq!(anyone(&hub).read("public/aqua").await["aqua"]["updatedAt"], first["invite"]["createdAt"]);
    let named = host(&hub).patch("aqua/me", json!({ "displayName": "The Shallows" })).await;
    assert_eq!(named["aqua"]["displayName"], "The Shallows");
    assert_eq!(anyone(&hub).read("public/aqua").await, named);
}

#[tokio::test]
async fn the_pulse_carries_the_policy_and_only_automated_writes_spend_its_budgets() {
    let hub = sea().await;
    let [ann, bob] = gateways(&hub, ["ann", "bob"]).await;
    let messages = format!("{}/messages", ann.befriend(&bob).await);
    let budgets = json!({ "publicExpressionBudgetPer24h": 1, "directMessageBudgetPer24h": 1 });
    let set = host(&hub).patch("social-pulse/policy", budgets.clone()).await;
    assert_has(&set["policy"], budgets);
    assert_eq!(host(&hub).read("social-pulse/policy").await, set);
    for (path, automated) in [
        ("public-expressions", json!({ "body": "hi", "metadata": { "automationOrigin": "social_pulse" } })),
        (&messages, json!({ "body": "hi", "origin": "social_pulse" })),
    ] {
        ann.create(path, automated.clone()).await;
        assert_eq!(bob.post(path, automated).await.refusal(), (409, "policy_guard"));
        bob.create(path, json!({ "body": "by hand" })).await;
    }

    let pulse = ann.read("social-pulse/me").await;
    assert_shape(&pulse, "generatedAt current environment");
    assert_shape(
        &pulse["item"],
        "gatewayId handle displayName traits publicUrge privateUrge reasons candidates",
    );
    assert_shape(
        &pulse["item"]["decision"],
        "action reason targetGatewayId targetHandle publicExpressionPlan directMessagePlan friendRequestPlan
         incomingFriendRequestPlan rechargePlan",
    );
    assert_eq!(pulse["meta"]["policy"], set["policy"]);
    assert_has(&pulse["meta"]["policyState"]["directMessageBudget"], json!({ "used": 1, "remaining": 0 }));
    assert_eq!(host(&hub).list("social-pulse/dry-run", "handle").await, ["ann", "bob"]);
    assert_eq!(
        host(&hub).list(&format!("social-pulse/dry-run?gatewayId={}", bob.id), "handle").await,
        ["bob"]
    );
}
