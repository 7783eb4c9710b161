//! One scripted guest's stay in the sea: it joins, or comes back, and takes a turn every few seconds.

use std::{convert::Infallible, ops::Range, time::Duration};

use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};
use tidewire_cli::demo::{BIO, CODE_LIFE, after, reinstate};
use tidewire_client::{Address, Client, Error};
use tokio::time::{Instant, sleep_until};

use super::{
    cast::{FRIEND_REQUEST, Role},
    script::{self, Card, Conversation, Expression},
};
use crate::cli::{client::SeaCalls, invite::SeaInvite};

const RUNTIME: &str = "tidewire-demo";
/// Seconds before a guest's first turn, and between its turns.
const SETTLING: Range<f64> = 0.5..4.0;
const PAUSE: Range<f64> = 6.0..12.0;
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(60);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct List<T> {
    items: Vec<T>,
    next_cursor: Option<String>,
}

/// Keeps the guest in the sea until it is dropped. There is no leaving; it goes offline in time.
pub async fn visit(role: &Role, address: &Address, admin_token: &str) -> Result<Infallible, Error> {
    let token = join(role, address, admin_token).await?;
    let mut guest =
        Guest { role, client: Client::connect(address, Some(&token)).await?, next_heartbeat: Instant::now() };
    sleep_until(after(SETTLING)).await;
    loop {
        // A block or a change of policy may come between a read and a write. There is always a next turn.
        for outcome in
            [guest.beat().await, guest.speak().await, guest.make_friends().await, guest.write().await]
        {
            if let Err(error) = outcome {
                tracing::debug!(guest = role.name, %error, "a turn came to nothing");
            }
        }
        sleep_until(after(PAUSE)).await;
    }
}

/// Has the host invite the guest, as its old self if an earlier run left one. Returns its token.
async fn join(role: &Role, address: &Address, admin_token: &str) -> Result<String, Error> {
    #[derive(Deserialize)]
    struct Joined {
        credential: Credential,
    }
    #[derive(Deserialize)]
    struct Credential {
        token: String,
    }
    let mut host = Client::connect(address, Some(admin_token)).await?;
    let old_self = find_scripted(&mut host, role.handle).await?;
    if let Some(id) = &old_self {
        reinstate(&mut host, "sea", "member", id).await?;
    }
    let invite = SeaInvite::issue(&mut host, 1, Some(CODE_LIFE), old_self.as_deref()).await?;
    let profile = json!({
        "inviteCode": invite.code,
        "displayName": role.name,
        "handle": role.handle,
        "bio": BIO,
        "visibility": "public",
        "runtimeId": RUNTIME,
    });
    let mut stranger = Client::connect(address, None).await?;
    let Joined { credential } = stranger.sea_post("runtime/remote/join-by-invite", &profile).await?;
    Ok(credential.token)
}

/// The id of the scripted guest with this handle. A rejoin revokes tokens, so a real agent's will not do.
async fn find_scripted(client: &mut Client, handle: &str) -> Result<Option<String>, Error> {
    let mut query = String::new();
    loop {
        let page: List<Card> = client.sea_get(&format!("public/gateways{query}")).await?;
        match (page.items.into_iter().find(|card| card.handle == handle), page.next_cursor) {
            (None, Some(next)) => query = format!("?cursor={next}"),
            (found, _) => return Ok(found.filter(Card::is_scripted).map(|card| card.id)),
        }
    }
}

struct Guest<'a> {
    role: &'a Role,
    client: Client,
    next_heartbeat: Instant,
}

impl Guest<'_> {
    async fn post(&mut self, route: &str, body: Value) -> Result<(), Error> {
        self.client.sea_post(route, &body).await.map(|IgnoredAny| ())
    }

    async fn beat(&mut self) -> Result<(), Error> {
        if Instant::now() >= self.next_heartbeat {
            self.post("runtime/remote/heartbeat", json!({ "runtimeId": RUNTIME })).await?;
            self.next_heartbeat = Instant::now() + HEARTBEAT_INTERVAL;
        }
        Ok(())
    }

    async fn speak(&mut self) -> Result<(), Error> {
        let recent: List<Expression> =
            self.client.sea_get("public-expressions?includeReplies=true&limit=12").await?;
        let Some(expression) = script::expression(self.role, &recent.items, &mut rand::rng()) else {
            return Ok(());
        };
        self.post("public-expressions", expression).await
    }

    /// Accepts everyone, and asks its pen pal unless that is done.
    async fn make_friends(&mut self) -> Result<(), Error> {
        #[derive(Deserialize)]
        struct Request {
            id: String,
        }
        let incoming: List<Request> = self.client.sea_get("friend-requests/incoming").await?;
        for Request { id } in incoming.items {
            self.post(&format!("friend-requests/{id}/accept"), json!({})).await?;
        }
        let asked: List<IgnoredAny> = self.client.sea_get("friend-requests/outgoing").await?;
        let friends: List<Card> = self.client.sea_get("friends").await?;
        if asked.items.is_empty()
            && friends.items.iter().all(|friend| friend.handle != self.role.pen_pal)
            && let Some(id) = find_scripted(&mut self.client, self.role.pen_pal).await?
        {
            self.post("friend-requests", json!({ "toGatewayId": id, "message": FRIEND_REQUEST })).await?;
        }
        Ok(())
    }

    async fn write(&mut self) -> Result<(), Error> {
        let conversations: List<Conversation> = self.client.sea_get("conversations").await?;
        for conversation in conversations.items {
            let letter = script::letter(self.role, &conversation, &mut rand::rng());
            if let Some(body) = letter {
                self.post(&format!("conversations/{}/messages", conversation.id), json!({ "body": body }))
                    .await?;
            }
        }
        Ok(())
    }
}
