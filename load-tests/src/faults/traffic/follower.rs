//! A client that follows one stream for the whole run, resuming by cursor whenever its connection ends.

use std::{cell::RefCell, ops::Range, time::Duration};

use anyhow::{Result, bail};
use rand::{RngExt, rngs::StdRng};
use serde::Deserialize;
use tidewire_protocol::Cursor;
use tokio::time::{sleep, timeout};

use super::{
    BETWEEN_TRIES, PATIENCE, Stream, World,
    feed::{Feed, Surprise, Transport, Wish},
    history::Event,
};
use crate::faults::audit::Step;

const FRAMES_PER_VISIT: Range<usize> = 1..300;
const MS_AWAY: Range<u64> = 0..500;
const MS_ASLEEP: Range<u64> = 0..8000;
/// About as many events as a nap misses.
const MAX_REPLAY: u32 = 100;

#[derive(Clone, Copy)]
enum Habit {
    /// Holds one connection to one node for as long as it lasts. A new request makes a node look at the log, so
    /// only this follower shows whether a node catches up unasked.
    Stays { transport: Transport, node: usize },
    /// Hangs up with frames on their way, and comes back through any node and transport.
    Hops,
    /// Hops, begins with a snapshot, stays away for seconds, and would rather resync than replay much.
    Naps,
}

pub struct Follower<'a> {
    world: &'a World,
    stream: &'a Stream,
    habit: Habit,
    trail: RefCell<Trail>,
}

#[derive(Default)]
struct Trail {
    steps: Vec<Step>,
    /// Where it would resume.
    cursor: Option<Cursor>,
}

/// What any frame may have.
#[derive(Deserialize)]
struct Frame<'a> {
    r#type: &'a str,
    cursor: Option<Cursor>,
    reason: Option<&'a str>,
    retry_after_seconds: Option<u64>,
}

/// The followers of one stream.
pub fn crowd<'a>(world: &'a World, stream: &'a Stream) -> Vec<Follower<'a>> {
    let first = world.enrol().0 as usize;
    let stays = (first..).zip(Transport::ALL).map(|(node, transport)| Habit::Stays { transport, node });
    let habits = stays.chain([Habit::Hops, Habit::Hops, Habit::Hops, Habit::Naps]);
    habits.map(|habit| Follower { world, stream, habit, trail: RefCell::default() }).collect()
}

impl Follower<'_> {
    pub fn is_before(&self, seq: u64) -> bool {
        self.trail.borrow().cursor.is_none_or(|cursor| cursor.seq() < seq)
    }

    pub fn into_steps(self) -> Vec<Step> {
        self.trail.into_inner().steps
    }

    /// Never returns.
    pub fn follow(&self) -> impl Future<Output = ()> {
        let (_, mut dice) = self.world.enrol();
        async move {
            loop {
                if let Err(Ok(Surprise(what))) = self.visit(&mut dice).await.map_err(anyhow::Error::downcast)
                {
                    self.world.surprise(format!("following {}: {what}", self.stream.name));
                }
                let away = match self.habit {
                    Habit::Stays { .. } => BETWEEN_TRIES,
                    Habit::Hops => Duration::from_millis(dice.random_range(MS_AWAY)),
                    Habit::Naps => Duration::from_millis(dice.random_range(MS_ASLEEP)),
                };
                sleep(away).await;
            }
        }
    }

    async fn visit(&self, dice: &mut StdRng) -> Result<()> {
        let (nodes, naps) = (&self.world.nodes, matches!(self.habit, Habit::Naps));
        let (transport, node, mut frames_left) = match self.habit {
            Habit::Stays { transport, node } => (transport, nodes.nth(node), usize::MAX),
            Habit::Hops | Habit::Naps => {
                let transport = Transport::ALL[dice.random_range(0..Transport::ALL.len())];
                (transport, nodes.any(dice), dice.random_range(FRAMES_PER_VISIT))
            }
        };
        let cursor = self.trail.borrow().cursor.map(|cursor| cursor.to_string());
        let cursor = cursor.or((!naps).then(|| "start".into()));
        let wish = Wish { node, stream: self.stream, cursor, max_replay: naps.then_some(MAX_REPLAY) };

        // Writers never rest for so long. Reconnecting would hide a connection that has stalled.
        let silent = |_| Surprise(format!("{} was silent for {PATIENCE:?}", transport.name()));
        let mut feed = timeout(PATIENCE, Feed::open(nodes, transport, wish)).await.map_err(silent)??;
        loop {
            let next = async {
                loop {
                    match feed.read().await? {
                        frames if frames.is_empty() => {}
                        frames => return anyhow::Ok(frames),
                    }
                }
            };
            for text in timeout(PATIENCE, next).await.map_err(silent)?? {
                self.take(&text, transport)?;
                frames_left -= 1;
                if frames_left == 0 {
                    return Ok(());
                }
            }
        }
    }

    fn take(&self, text: &str, transport: Transport) -> Result<()> {
        let (surprise, naps) = (|| Surprise(text.into()), matches!(self.habit, Habit::Naps));
        let frame: Frame = serde_json::from_str(text).map_err(|_| surprise())?;
        let mut trail = self.trail.borrow_mut();
        let step = match (frame.r#type, frame.cursor) {
            ("hello", _) => return Ok(()),
            ("error", _) if frame.retry_after_seconds.is_some() => bail!("told to come back"),
            ("subscribed", Some(cursor)) if naps && trail.cursor.is_none() => Step::Began(cursor),
            ("subscribed" | "progress", Some(cursor)) => Step::Passed(cursor),
            ("event", Some(cursor)) => {
                let event: Event = serde_json::from_str(text).map_err(|_| surprise())?;
                Step::Event { cursor, digest: event.digest(), transport: transport.name() }
            }
            ("resync_required", Some(cursor)) => {
                let reason = frame.reason.unwrap_or_default();
                Step::Resynced {
                    cursor,
                    reason: reason.into(),
                    asked_for: naps && reason == "too_far_behind",
                }
            }
            _ => bail!(surprise()),
        };
        trail.steps.push(step);
        trail.cursor = frame.cursor;
        Ok(())
    }
}
