//! `check_mentions`, which may wait for one.

use std::{sync::Arc, time::Duration};

use tokio::time::Instant;

use super::{Ran, Visit};
use crate::{
    refusal::Refusal,
    venues::workspace::{INBOX, rules::inbox},
};

/// Under the minute after which MCP clients and proxies give up.
const MAX_WAIT: f64 = 50.0;
/// Finding nothing is a refusal inside the hub, so that it leaves no receipt for a later look to replay.
const NOTHING: &str = "nothing_due";

pub async fn check_mentions(visit: Visit, args: inbox::Check) -> Ran {
    let wait = Duration::from_secs_f64(args.wait_seconds.unwrap_or_default().clamp(0.0, MAX_WAIT));
    let (deadline, args) = (Instant::now() + wait, Arc::new(args));
    let take = async || {
        let args = args.clone();
        let taken = visit.write(move |tx, ask| match inbox::due(tx.state(), ask, &args)?.is_empty() {
            true => Err(Refusal::not_found(NOTHING, "")),
            false => inbox::check(tx, ask, &args),
        });
        Some(taken.await).filter(|taken| !taken.as_ref().is_err_and(|refusal| refusal.code == NOTHING))
    };
    if let Some(taken) = take().await {
        return taken;
    }
    // This makes the instance known, which a write that found nothing has not.
    let mut reading = visit.reading().await?;
    if !wait.is_zero() {
        let mut lookout = visit.call.lookout(INBOX).await?;
        loop {
            reading = visit.glance()?;
            if !inbox::due(&reading.version.state, &reading.ask, &args)?.is_empty()
                && let Some(taken) = take().await
            {
                return taken;
            }
            if !lookout.news_by(deadline).await? {
                break;
            }
        }
        reading = visit.glance()?;
    }
    reading.reply(inbox::nothing(&reading.version.state, &reading.ask)?)
}
