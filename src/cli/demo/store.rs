//! Keeps a demo apart from a real hub, whichever store each of them is pointed at.
//!
//! A demo hands its keys to anyone. So it refuses a store that a hub has run on, and a hub's first start on a
//! store that a demo has run on ends those keys. Two settings in the store say which of them has run there.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result, anyhow, ensure};
use bytes::Bytes;
use tidewire_bar::Bar;
use tidewire_core::{
    access::{
        Digest, new_member_key,
        roster::{Change, Invite, MemberId},
    },
    limits::Limits,
    refusal::Refusal,
    space::{
        Moderated, Space, Spaces, Store, UNREADABLE, Venue,
        moderation::{self, Whom},
    },
};
use tidewire_log::{Log, LogError, SpaceId};
use tidewire_sea::Sea;
use tidewire_workspace::Workspace;

use super::{
    PASS_LIFE,
    workspace::{BEACON, DOCK},
};

const RAN_DEMO: &str = "ran_demo";
const RAN_HUB: &str = "ran_hub";
/// How long a request for an invite may have taken, which shortens the life that is stored.
const REQUEST_TIME: Duration = Duration::from_secs(60);
const CHECK_INTERVAL: Duration = Duration::from_secs(1);

/// The names of a store's settings. One that nothing has run on has none.
struct Settings(Vec<String>);

impl Settings {
    async fn read(log: &dyn Log) -> Result<Self, LogError> {
        Ok(Self(log.bulk().settings().await?.into_iter().map(|(name, _)| name).collect()))
    }

    fn has(&self, wanted: &str) -> bool {
        self.0.iter().any(|name| name == wanted)
    }
}

/// Makes the store fit for a demo, or for a hub. It must come before anything else is stored or served.
pub async fn claim(log: &Arc<dyn Log>, limits: &Limits, for_demo: bool) -> Result<()> {
    let (settings, store) = (Settings::read(&**log).await?, Store::new(log.clone(), limits.clone()));
    let claimed = if for_demo {
        claim_for_demo(&store, &settings).await
    } else {
        claim_for_hub(&store, &settings).await
    };
    store.close().await;
    claimed
}

async fn claim_for_demo(store: &Arc<Store>, settings: &Settings) -> Result<()> {
    // A store that has settings but neither of the two may have served both.
    ensure!(
        !settings.has(RAN_HUB) && (settings.0.is_empty() || settings.has(RAN_DEMO)),
        "a hub may have run on this store, and a demo would let anyone into it. Give --data a new directory, \
         and unset TIDEWIRE_REDIS"
    );
    store.log.set_once(RAN_DEMO, Bytes::from_static(b"1")).await?;
    Ok(())
}

async fn claim_for_hub(store: &Arc<Store>, settings: &Settings) -> Result<()> {
    if settings.has(RAN_HUB) {
        return Ok(());
    }
    if !settings.0.is_empty() {
        match end_demo_keys(store, settings).await {
            Ok(()) => {}
            // Such a venue lets nobody in, and must not stop the others. The next start looks again.
            Err(refusal) if refusal.code == UNREADABLE => return Ok(()),
            Err(refusal) => return Err(refusal).context("cannot end the keys that a demo may have left"),
        }
    }
    match store.log.set_once(RAN_HUB, Bytes::from_static(b"1")).await {
        // A hub on a full disk still serves reads.
        Ok(_) | Err(LogError::Full) => Ok(()),
        Err(error) => Err(error.into()),
    }
}

/// Ends when a hub starts on the store of a running demo, which only Redis allows.
pub async fn taken_by_a_hub(log: &dyn Log) -> anyhow::Error {
    if !log.is_shared() {
        return std::future::pending().await;
    }
    loop {
        tokio::time::sleep(CHECK_INTERVAL).await;
        if Settings::read(log).await.is_ok_and(|settings| settings.has(RAN_HUB)) {
            return anyhow!("a hub has started on this Redis, so the demo stops");
        }
    }
}

/// Each call starts the space anew, so load a venue only once.
async fn load<V: Moderated>(store: &Arc<Store>) -> Result<Arc<Space<V>>, Refusal> {
    Spaces::<V>::new(store, None).get(&SpaceId::new_static(V::NAME)).await
}

/// The scripted owners and all their agents, also any that a visitor has added.
fn scripted_team(workspace: &Workspace) -> Vec<MemberId> {
    let side = |owner: &str| moderation::find(workspace, &Whom::Invite(owner.into())).unwrap_or_default();
    [side(DOCK.owner), side(BEACON.owner)].concat()
}

/// If a demo has run here, its team gets keys that nobody is shown, and its codes are revoked.
async fn end_demo_keys(store: &Arc<Store>, settings: &Settings) -> Result<(), Refusal> {
    let workspace = load::<Workspace>(store).await?;
    if !settings.has(RAN_DEMO) && scripted_team(&workspace.version().state).is_empty() {
        return Ok(());
    }
    let rekeyed = workspace.run(|tx| {
        for id in scripted_team(tx.state()) {
            let key = Digest::of_token(&new_member_key(Workspace::NAME));
            tx.emit(Workspace::change(Change::Rekeyed { id, key, invite: None }));
        }
        Ok(())
    });
    rekeyed.await?;
    revoke_codes::<Bar>(store).await?;
    revoke_codes::<Sea>(store).await?;
    tracing::info!("a demo had run on this store; its tokens and codes were ended");
    Ok(())
}

/// Nothing in the store tells a demo's codes from others but for how long they were made.
async fn revoke_codes<V: Moderated>(store: &Arc<Store>) -> Result<(), Refusal> {
    let lasts_as_a_demos = |invite: &&Invite| {
        invite.expires_at.is_some_and(|end| end.since(invite.created_at).abs_diff(PASS_LIFE) <= REQUEST_TIME)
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
