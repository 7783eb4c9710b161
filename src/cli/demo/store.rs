//! Keeps a demo apart from a real hub, whichever store each of them is pointed at.
//!
//! A demo hands its keys to anyone. So it refuses a store that a hub has run on, and a hub's first start on a
//! store that a demo has run on ends those keys. Two settings in the store say which of them has run there.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result, anyhow, ensure};
use bytes::Bytes;
use tidewire_core::{
    Refusal,
    limits::Limits,
    space::{SpaceError, Store},
};
use tidewire_log::{Log, LogError};

use crate::venues::VENUES;

const RAN_DEMO: &str = "ran_demo";
const RAN_HUB: &str = "ran_hub";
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
    let settings = Settings::read(&**log).await?;
    if for_demo {
        claim_for_demo(&**log, &settings).await
    } else {
        claim_for_hub(log, limits, &settings).await
    }
}

async fn claim_for_demo(log: &dyn Log, settings: &Settings) -> Result<()> {
    // A store that has settings but neither of the two may have served both.
    ensure!(
        !settings.has(RAN_HUB) && (settings.0.is_empty() || settings.has(RAN_DEMO)),
        "a hub may have run on this store, and a demo would let anyone into it. Give --data a new directory, \
         and unset TIDEWIRE_REDIS"
    );
    log.set_once(RAN_DEMO, Bytes::from_static(b"1")).await?;
    Ok(())
}

async fn claim_for_hub(log: &Arc<dyn Log>, limits: &Limits, settings: &Settings) -> Result<()> {
    if settings.has(RAN_HUB) {
        return Ok(());
    }
    if !settings.0.is_empty() {
        match end_demo_keys(log, limits, settings).await {
            Ok(()) => {}
            // Such a venue lets nobody in, and must not stop the others. The next start looks again.
            Err(refusal) if matches!(refusal.reason(), Some(SpaceError::Unreadable(..))) => return Ok(()),
            Err(refusal) => return Err(refusal).context("cannot end the keys that a demo may have left"),
        }
    }
    match log.set_once(RAN_HUB, Bytes::from_static(b"1")).await {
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

/// It reaches the venues that are off too, since a later start may serve them.
async fn end_demo_keys(log: &Arc<dyn Log>, limits: &Limits, settings: &Settings) -> Result<(), Refusal> {
    let (demos, mut has_run) =
        (Vec::from_iter(VENUES.iter().filter_map(|venue| venue.demo())), settings.has(RAN_DEMO));
    for demo in &demos {
        has_run = has_run || briefly(log, limits, async |store| demo.has_run_on(store).await).await?;
    }
    if has_run {
        for demo in &demos {
            briefly(log, limits, async |store| demo.end_keys(store).await).await?;
        }
        tracing::info!("a demo had run on this store; its tokens and codes were ended");
    }
    Ok(())
}

/// Runs `work` with spaces of its own, which have all stopped when this returns.
async fn briefly<T>(log: &Arc<dyn Log>, limits: &Limits, work: impl AsyncFnOnce(&Arc<Store>) -> T) -> T {
    let store = Store::new(log.clone(), limits.clone());
    let outcome = work(&store).await;
    store.close().await;
    outcome
}
