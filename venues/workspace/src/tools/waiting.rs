//! `check_mentions`, which may wait for one.

use std::{sync::Arc, time::Duration};

use tidewire_core::{refusal::Refusal, transport::Reply};
use tokio::time::Instant;

use super::{Ran, Visit};
use crate::{
    INBOX,
    ask::Ask,
    rules::{Tx, inbox},
};

/// Under the minute after which MCP clients and proxies give up.
const MAX_WAIT: f64 = 50.0;
/// Finding nothing is a refusal inside the hub, so that it leaves no receipt for a later look to replay.
const NOTHING: &str = "nothing_due";

pub async fn check_mentions(visit: Visit, args: inbox::Check) -> Ran {
    let wait = Duration::from_secs_f64(args.wait_seconds.unwrap_or_default().clamp(0.0, MAX_WAIT));
    let (deadline, args) = (Instant::now() + wait, Arc::new(args));
    let wanted = args.clone();
    let take = move |tx: &mut Tx, ask: &Ask| match inbox::due(tx.state(), ask, &wanted)?.is_empty() {
        true => Err(Refusal::not_found(NOTHING, "")),
        false => inbox::check(tx, ask, &wanted),
    };
    if let Some(taken) = something(visit.write(take.clone()).await) {
        return taken;
    }
    // This makes the instance known, which a write that found nothing has not.
    let mut reading = visit.reading().await?;
    if !wait.is_zero() {
        let (mut lookout, mut waiting) = (visit.call.lookout(INBOX).await?, true);
        while waiting {
            reading = visit.glance()?;
            if !inbox::due(&reading.version.state, &reading.ask, &args)?.is_empty()
                && let Some(taken) = something(visit.write(take.clone()).await)
            {
                return taken;
            }
            // A mention made on this node is then stored and handed over in one commit.
            let standby = visit.stand_by(&reading.ask.me.id, take.clone())?;
            let news = lookout.news_by(deadline).await;
            if let Some(taken) = standby.end().await.and_then(|taken| something(taken.map(Reply::from))) {
                return taken;
            }
            waiting = news?;
        }
        reading = visit.glance()?;
    }
    reading.reply(inbox::nothing(&reading.version.state, &reading.ask)?)
}

fn something(taken: Ran) -> Option<Ran> {
    Some(taken).filter(|taken| !taken.as_ref().is_err_and(|refusal| refusal.code == NOTHING))
}
