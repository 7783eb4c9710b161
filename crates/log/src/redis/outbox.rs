//! Sends the writes that are waiting for one primary as one pipeline, so that they share its audit, its timeout and
//! its system calls. Each still has an answer of its own.

use std::sync::{Arc, Weak};

use futures::{StreamExt, stream::FuturesUnordered};
use redis::{Cmd, Pipeline, RedisResult, Value};
use tokio::{
    sync::{mpsc, oneshot},
    task::{JoinSet, yield_now},
};

use super::primary::{Audited, Primary};
use crate::{LogError, Result};

/// A pipeline is answered as a whole, so it ends with the write that takes it to either of these.
const PIPELINE_WRITES: usize = 128;
const PIPELINE_BYTES: usize = 256 << 10;

pub struct Write {
    pub command: Cmd,
    pub size: usize,
    /// The primary is taking over the command's slot, and needs `ASKING` just before it.
    pub asking: bool,
}

/// What came of a write that may have reached the server.
pub struct Sent {
    pub answer: RedisResult<Value>,
    pub on: Arc<Audited>,
}

type Waiting = (Write, oneshot::Sender<Result<Sent>>);

pub struct Outbox {
    /// It holds one write for each caller that waits, and is emptied without waiting for the server.
    waiting: mpsc::UnboundedSender<Waiting>,
    _task: JoinSet<()>,
}

impl Outbox {
    pub fn new(primary: Weak<Primary>) -> Self {
        let ((waiting, receiver), mut task) = (mpsc::unbounded_channel(), JoinSet::new());
        task.spawn(send_forever(primary, receiver));
        Self { waiting, _task: task }
    }

    /// An error from this means that nothing was sent, unless it is `Unsure`.
    pub async fn send(&self, write: Write) -> Result<Sent> {
        let (reply, answer) = oneshot::channel();
        self.waiting.send((write, reply)).ok();
        answer.await.unwrap_or_else(|_| Err(LogError::Unsure("the node is stopping".into())))
    }
}

async fn send_forever(primary: Weak<Primary>, mut waiting: mpsc::UnboundedReceiver<Waiting>) {
    let mut under_way = FuturesUnordered::new();
    loop {
        let first = tokio::select! {
            biased;
            Some(()) = under_way.next() => continue,
            first = waiting.recv() => first,
        };
        let Some((first, primary)) = first.zip(primary.upgrade()) else { return };
        if waiting.is_empty() {
            // The writers that are ready to run get to join this one.
            yield_now().await;
        }
        let (mut size, mut writes) = (first.0.size, vec![first]);
        while writes.len() < PIPELINE_WRITES
            && size < PIPELINE_BYTES
            && let Ok(next) = waiting.try_recv()
        {
            size += next.0.size;
            writes.push(next);
        }
        under_way.push(send_together(primary, writes));
    }
}

async fn send_together(primary: Arc<Primary>, writes: Vec<Waiting>) {
    let on = match primary.connect().await {
        Ok(audited) => Arc::new(audited),
        Err(error) => return writes.into_iter().for_each(|(_, reply)| drop(reply.send(Err(error.clone())))),
    };
    let (mut pipeline, mut replies) =
        (Pipeline::with_capacity(writes.len()), Vec::with_capacity(writes.len()));
    for (write, reply) in writes.into_iter().filter(|(_, reply)| !reply.is_closed()) {
        if write.asking {
            pipeline.cmd("ASKING");
            replies.push(None);
        }
        pipeline.add_command(write.command);
        replies.push(Some(reply));
    }
    let answers = match primary.link.run_all(&on.connection, &pipeline, replies.len()).await {
        Ok(answers) => answers,
        Err(error) => vec![Err(error); replies.len()],
    };
    for (reply, answer) in replies.into_iter().zip(answers) {
        if let Some(reply) = reply {
            reply.send(Ok(Sent { answer, on: on.clone() })).ok();
        }
    }
}
