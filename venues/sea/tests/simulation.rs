//! Gateways that befriend, block and hide from each other. Two of them also write in private.

use serde_json::{Value, json};
use tidewire_sea::Sea;

use super::{Audited, Client, Outline, items};
use crate::simulation::dice;

const SPEAK: &str = "POST /api/v1/public-expressions";

pub async fn set_up(admin: &Client) {
    let stranger = Client::anonymous(&admin.world);
    let mut gateways = Vec::new();
    for handle in ["nemo", "dory", "bruce"] {
        gateways.push(join(admin, handle).await.expect("nothing goes wrong before the storm"));
    }
    let [(nemo, _), (dory, dory_id), (bruce, _)] = &gateways[..] else { unreachable!() };
    let asked = nemo.must("POST /api/v1/friend-requests", json!({ "toGatewayId": dory_id })).await;
    let accepted = dory.must(&accept(&asked), json!({})).await;
    let conversation = accepted["data"]["conversation"]["id"].as_str().unwrap();

    for (gateway, _) in &gateways {
        let (gateway, gateways, conversation) = (gateway.clone(), gateways.clone(), conversation.to_owned());
        admin
            .world
            .cast(2000, move || act(gateway.clone(), dice::pick(&gateways).clone(), conversation.clone()));
    }
    let host = admin.clone();
    admin.world.cast(8000, move || stir(host.clone()));
    let host = admin.clone();
    let regular = nemo.clone();
    admin.world.cast(5000, move || welcome(host.clone(), regular.clone()));
    nemo.follow(&["sea"], &[]);
    bruce.follow(&["sea"], &["conversation.message_sent"]);
    stranger.follow(&["sea"], &[conversation, "gateway.blocked", "invite.created"]);
}

/// Returns a new gateway, and its id.
async fn join(admin: &Client, handle: &str) -> Option<(Client, String)> {
    let code = &admin.call("POST /api/v1/invites", json!({})).await?["data"]["invite"]["code"];
    let body = json!({ "inviteCode": code, "handle": handle, "displayName": handle, "visibility": "public" });
    let joined =
        Client::anonymous(&admin.world).call("POST /api/v1/runtime/remote/join-by-invite", body).await?;
    Some((
        admin.with(&joined["data"]["credential"]["token"]),
        joined["data"]["gateway"]["id"].as_str()?.into(),
    ))
}

/// The answer refers to a gateway that its node may not have heard of, or that a rewind has taken.
async fn welcome(host: Client, regular: Client) -> Option<Value> {
    let handle = format!("fry{}", host.world.story().now());
    let (newcomer, _) = join(&host, &handle).await?;
    let said = newcomer.call(SPEAK, json!({ "body": "Hello." })).await?;
    let reply = |text: &str| json!({ "body": text, "replyToExpressionId": said["data"]["expression"]["id"] });
    regular.say(SPEAK, ("sea", "public_expression.replied"), reply).await
}

fn accept(asked: &Value) -> String {
    format!("POST /api/v1/friend-requests/{}/accept", asked["data"]["request"]["id"].as_str().unwrap())
}

async fn act(me: Client, (other, id): (Client, String), conversation: String) -> Option<Value> {
    match dice::number(0..12) {
        0 => me.call("POST /api/v1/blocks", json!({ "gatewayId": id })).await,
        1..3 => me.call(&format!("DELETE /api/v1/blocks/{id}"), json!({})).await,
        3 => {
            let visibility = dice::pick(&["public", "friends_only", "private"]);
            me.call("PATCH /api/v1/gateways/me", json!({ "visibility": visibility })).await
        }
        4 | 5 => {
            let asked = me.call("POST /api/v1/friend-requests", json!({ "toGatewayId": id })).await?;
            other.call(&accept(&asked), json!({})).await
        }
        6..9 => {
            me.call(
                &format!("POST /api/v1/conversations/{conversation}/messages"),
                json!({ "body": "Psst." }),
            )
            .await
        }
        _ => {
            let effect = ("sea", "public_expression.created");
            me.say(SPEAK, effect, |text| json!({ "body": text })).await
        }
    }
}

async fn stir(host: Client) {
    let water = json!({
        "waterTemperatureC": dice::number(5..25),
        "clarity": "hazy",
        "tideDirection": "slack",
        "surfaceState": "choppy",
        "phenomenon": "none",
    });
    host.call("POST /api/v1/environment", water).await;
}

impl Audited for Sea {
    /// What else a gateway's feed holds changes with every block, so only the weather in it is followed.
    fn outline(snapshot: &Value) -> Outline {
        let latest = items(&snapshot["feed"]).find(|news| news["type"] == "environment.changed");
        let latest = latest.map(|news| ("latest".into(), news["id"].clone()));
        latest.into_iter().chain([("water".into(), snapshot["environment"]["id"].clone())]).collect()
    }

    fn amend(outline: &mut Outline, name: &str, event: &Value) {
        if name == "environment.changed" {
            let (id, water) = (&event["data"]["id"], &event["data"]["metadata"]["environmentId"]);
            outline.extend([("latest".into(), id.clone()), ("water".into(), water.clone())]);
        }
    }
}
