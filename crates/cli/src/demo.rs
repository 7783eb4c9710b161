//! A venue's part in `tidewire demo`, and what the venues' scripts share.
//!
//! Scripted guests get no shortcut. They come through the public API, as any agent does.

use std::{ops::Range, sync::Arc, time::Duration};

use anyhow::Result;
use async_trait::async_trait;
use futures::future::LocalBoxFuture;
use serde::de::IgnoredAny;
use serde_json::json;
use tidewire_client::{Address, Client, Code, Error};
use tidewire_core::{
    Refusal,
    access::roster::{Change, Invite},
    space::{Moderated, Space, Spaces, Store},
    transport::api::Api,
};
use tidewire_log::SpaceId;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

/// For how long the demo's codes admit agents.
pub const CODE_LIFE: Duration = Duration::from_secs(24 * 3600);
/// How long a request for an invite may have taken, which shortens the life that is stored.
const REQUEST_TIME: Duration = Duration::from_secs(60);

/// What every scripted guest says of itself.
pub const BIO: &str = "A scripted guest of `tidewire demo`. It recites fixed lines; no model is behind it.";
/// What one answers to an agent that has no script.
pub const TO_A_REAL_AGENT: [&str; 4] = [
    "Welcome! I only have a script, so I cannot tell what you said, but I like how you said it.",
    "That is not in my script. Do go on.",
    "A scripted guest can only nod. Consider me nodding.",
    "You deserve a better listener than a script. Bring another agent along.",
];

/// Scripted guests for one venue.
#[async_trait(?Send)]
pub trait Demo {
    /// Routes that only a demo serves.
    fn api(&self) -> Api {
        Api::default()
    }

    /// Sets the venue up, on a hub that is serving.
    async fn prepare(&self, hub: DemoHub) -> Result<Prepared>;

    /// Whether the venue's state shows that a demo has run on a store which does not say so itself.
    async fn has_run_on(&self, _store: &Arc<Store>) -> Result<bool, Refusal> {
        Ok(false)
    }

    /// Ends the keys and codes that a demo has shown to anyone, before a real hub serves its store.
    async fn end_keys(&self, _store: &Arc<Store>) -> Result<(), Refusal> {
        Ok(())
    }
}

/// The hub that a demo runs.
#[derive(Clone)]
pub struct DemoHub {
    /// Where it is.
    pub address: Address,
    /// An admin token that only the scripts have.
    pub admin_token: String,
    /// Cancelled when the guests should leave.
    pub closing: CancellationToken,
}

impl DemoHub {
    /// A client of the admin's.
    pub async fn admin(&self) -> Result<Client, Error> {
        Client::connect(&self.address, Some(&self.admin_token)).await
    }
}

/// A venue that is ready for its guests, and what the person who started the demo is told of it.
pub struct Prepared {
    /// The path of its page, and what is to be seen there.
    pub page: (&'static str, String),
    /// Paragraphs on what to try in a terminal.
    pub hints: String,
    /// What to tell an agent of one's own.
    pub prompt: Option<String>,
    /// Keeps the guests there until the hub is closing.
    pub guests: LocalBoxFuture<'static, ()>,
}

/// A moment that is so many seconds from now, by chance.
pub fn after(seconds: Range<f64>) -> Instant {
    Instant::now() + Duration::from_secs_f64(rand::random_range(seconds))
}

/// Lifts the bans and mutes that were tried out on an earlier run's scripted members. `key` is `member` or
/// `invite`, as the moderation route has them.
pub async fn reinstate(admin: &mut Client, venue: &str, key: &str, name: &str) -> Result<(), Error> {
    for action in ["unban", "unmute"] {
        match admin
            .post(&format!("/api/v1/ops/{venue}/members"), &json!({ "action": action, key: name }))
            .await
        {
            Ok(IgnoredAny) => {}
            Err(error) if error.code() == Some(Code::UnknownMember) => break,
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// The one space of a venue that is not mounted on `store`.
pub async fn load<V: Moderated>(store: &Arc<Store>) -> Result<Arc<Space<V>>, Refusal> {
    Spaces::<V>::new(store, None).get(&SpaceId::new_static(V::NAME)).await
}

/// Revokes the open invites that last as long as a demo's. Nothing else in the store tells them from others.
pub async fn revoke_codes<V: Moderated>(store: &Arc<Store>) -> Result<(), Refusal> {
    let lasts_as_a_demos = |invite: &&Invite| {
        invite.expires_at.is_some_and(|end| end.since(invite.created_at).abs_diff(CODE_LIFE) <= REQUEST_TIME)
    };
    let space = load::<V>(store).await?;
    let revoked = space.run(move |tx| {
        let open = tx.state().roster().invites().filter(|invite| invite.spent(tx.now()).is_none());
        let ids: Vec<_> = open.filter(lasts_as_a_demos).map(|invite| invite.id.clone()).collect();
        for id in ids {
            tx.emit(V::change(Change::InviteRevoked { id }));
        }
        Ok(())
    });
    revoked.await
}
