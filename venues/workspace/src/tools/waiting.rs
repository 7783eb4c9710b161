//! `check_mentions`, which may wait for one.

use std::{sync::Arc, time::Duration};

use tidewire_core::{Result, transport::Reply};
use tokio::time::Instant;

use super::{
    ToolCall,
    tool_call::{Condition, if_done},
};
use crate::{
    INBOX,
    ask::Ask,
    rules::{Tx, inbox},
};

/// Under the minute after which MCP clients and proxies give up.
const MAX_WAIT: f64 = 50.0;

pub async fn check_mentions(tool_call: ToolCall, args: inbox::Check) -> Result<Reply> {
    let wait = Duration::from_secs_f64(args.wait_seconds.unwrap_or_default().clamp(0.0, MAX_WAIT));
    let (deadline, args) = (Instant::now() + wait, Arc::new(args));
    let wanted = args.clone();
    let is_due: Condition = Arc::new(move |state, ask| Ok(!inbox::due(state, ask, &args)?.is_empty()));
    let take = move |tx: &mut Tx, ask: &Ask| inbox::check(tx, ask, &wanted);
    if let Some(taken) = tool_call.write_if(&is_due, take.clone()).await? {
        return Ok(taken);
    }
    // This makes the instance known, which a write that found nothing has not.
    let mut reading = tool_call.reading().await?;
    if !wait.is_zero() {
        let (mut waiter, mut waiting) = (tool_call.call.waiter(INBOX).await?, true);
        while waiting {
            reading = tool_call.glance()?;
            if is_due(&reading.version.state, &reading.ask)?
                && let Some(taken) = tool_call.write_if(&is_due, take.clone()).await?
            {
                return Ok(taken);
            }
            // A mention made on this node is then stored and handed over in one commit.
            let standby = tool_call.stand_by(&reading.ask.me.id, &is_due, take.clone())?;
            let news = waiter.news_by(deadline).await;
            if let Some(taken) = standby.end().await.transpose()?.and_then(if_done) {
                return Ok(taken);
            }
            waiting = news?;
        }
        reading = tool_call.glance()?;
    }
    reading.reply(inbox::nothing(&reading.version.state, &reading.ask)?)
}
