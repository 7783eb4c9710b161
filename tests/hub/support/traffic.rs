//! Publishers that retry and followers that come and go, each through any node, while a fault runs its course.
//!
//! The seed fixes every choice that the test makes. How they interleave is up to the machine.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeSet,
    time::Duration,
};

use anyhow::Result;
use futures::future::join_all;
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use reqwest::Method;
use serde_json::{Value, json};
use tidewire_protocol::{Cursor, Timestamp};
use tidewire_testkit::{
    audit::{self, Entry, Evidence, Record},
    feed::Surprise,
    trail::{Trail, digest},
};
use tokio::time::sleep;

use super::{
    Client, Hub, Transport,
    fixtures::{NEWS, NEWS_EVENTS, batch, events_stored_at},
    follower::connect,
    soon, text, until,
};

const PUBLISHERS: u64 = 3;
const RECONNECT: Duration = Duration::from_millis(20);
/// How many writes come before a fault, and how many after it.
const MARGIN: usize = 30;

/// What a fault may cost.
#[derive(Clone, Copy, PartialEq)]
pub enum Loss {
    /// Nobody is even told to resync.
    Nothing,
    /// Events that a follower may have seen, but that no publisher was told are stored.
    Unacknowledged,
    /// Whatever was written before the fault was over.
    Anything,
}

/// A write that was acknowledged: the ids of its events, and the cursor of the last.
struct Write {
    ids: Vec<String>,
    cursor: Cursor,
    may_be_lost: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Habit {
    /// Begins at `start`, and holds one connection to one node for as long as it lasts. A new request makes a
    /// node look at the log, so only this follower shows whether a node catches up unasked.
    Stays,
    /// Begins at `start`, and keeps reconnecting.
    Hops,
    /// Begins with a snapshot, and keeps reconnecting.
    JoinsLate,
    /// Also changes transport at each reconnection.
    Wanders,
}

pub struct Traffic {
    seed: u64,
    loss: Loss,
    /// The admin, at each node.
    nodes: Vec<Client>,
    followers: Vec<(Habit, Transport, RefCell<Trail>)>,
    acknowledged: Cell<usize>,
    unanswered: Cell<usize>,
    refusals: RefCell<BTreeSet<String>>,
    fault_is_over: Cell<bool>,
    finishing: Cell<bool>,
}

impl Traffic {
    /// The nodes need `--no-rate-limits`.
    pub fn new<'a>(seed: u64, nodes: impl IntoIterator<Item = &'a Hub>, loss: Loss) -> Self {
        let habits = [Habit::Stays, Habit::Hops, Habit::JoinsLate, Habit::Wanders];
        let on_each_transport =
            |habit| Transport::ALL.map(|transport| (habit, transport, Trail::new(NEWS, None).into()));
        Self {
            seed,
            loss,
            nodes: nodes.into_iter().map(Hub::admin).collect(),
            followers: habits.into_iter().flat_map(on_each_transport).collect(),
            acknowledged: Cell::default(),
            unanswered: Cell::default(),
            refusals: RefCell::default(),
            fault_is_over: Cell::default(),
            finishing: Cell::default(),
        }
    }

    /// Runs before, during and after `fault`, and then checks every write and every delivery.
    pub async fn through(&self, fault: impl Future<Output = ()>) {
        let mut dice = self.dice(3, 0);
        let first = self.write(&mut dice, vec!["first".into()], 0).await;
        let following = join_all((0..self.followers.len()).map(|number| self.follow(number)));
        let story = async {
            let publishing = join_all((0..PUBLISHERS).map(|number| self.publish(number)));
            let (mut writes, ()) = tokio::join!(publishing, self.surround(fault));
            let last = self.write(&mut dice, vec!["last".into()], 0).await;
            until(async || {
                self.followers.iter().all(|(.., seen)| seen.borrow().position() == Some(last.cursor))
            })
            .await;
            writes.push(vec![first, last]);
            writes
        };
        let writes = tokio::select! {
            writes = story => writes,
            _ = following => unreachable!("followers never give up"),
        };

        self.audit(writes, &events_stored_at(&self.nodes[0]).await);
    }

    fn audit(&self, publishers: Vec<Vec<Write>>, log: &[Value]) {
        let entry = |event: &Value| Entry {
            cursor: text(&event["cursor"]).parse().unwrap(),
            at: Timestamp::default(),
            digest: digest(event),
            label: Some(text(&event["data"]["id"])),
            tenure: None,
        };
        let (mut history, mut writes) = (Vec::from_iter(log.iter().map(entry)), Vec::new());
        for publisher in publishers {
            let mut after = 0;
            for Write { ids, cursor, may_be_lost } in publisher {
                if may_be_lost && history.iter().all(|entry| entry.cursor != cursor) {
                    // If it was sent once more, that may have stored it anew.
                    for id in ids {
                        history.iter_mut().find_map(|entry| entry.label.take_if(|label| *label == id));
                    }
                    continue;
                }
                writes.push(audit::Write {
                    labels: ids,
                    cursor,
                    after,
                    last_tried: Timestamp::default(),
                    echo: None,
                });
                after = cursor.seq();
            }
        }
        let followers = self.followers.iter().map(|(.., trail)| trail.take().steps).collect();
        let mut record = Record { stream: NEWS.into(), goal: log.len() as u64, history, writes, followers };
        if self.loss != Loss::Nothing {
            audit::excuse_unconfirmed(&mut record);
        }
        let evidence =
            Evidence { streams: vec![record], setbacks: Default::default(), surprises: Vec::new() };
        let losses = audit::examine(&evidence).losses;
        let losses = Vec::from_iter(losses.iter().map(|(loss, found)| format!("{loss}: {}", found.first)));
        assert!(losses.is_empty(), "seed {}: {losses:#?}", self.seed);
    }

    pub async fn after_writes(&self, count: usize) {
        let target = self.acknowledged.get() + count;
        until(async || self.acknowledged.get() >= target).await;
    }

    /// How many attempts to write ended with their connection.
    pub fn unanswered_writes(&self) -> usize {
        self.unanswered.get()
    }

    /// The codes that writes and followers have been told to retry with.
    pub fn refusals(&self) -> Vec<String> {
        self.refusals.borrow().iter().cloned().collect()
    }

    pub fn fault_dice(&self) -> StdRng {
        self.dice(0, 0)
    }

    fn dice(&self, role: u64, number: u64) -> StdRng {
        StdRng::seed_from_u64(self.seed << 16 | role << 8 | number)
    }

    async fn surround(&self, fault: impl Future<Output = ()>) {
        self.after_writes(MARGIN).await;
        fault.await;
        self.fault_is_over.set(true);
        self.after_writes(MARGIN).await;
        self.finishing.set(true);
    }

    async fn publish(&self, number: u64) -> Vec<Write> {
        let (mut dice, mut writes) = (self.dice(1, number), Vec::new());
        // Retries draw on dice of their own, so that their number does not change what is written.
        let mut routes = self.dice(4, number);
        while !self.finishing.get() {
            let ids = (0..dice.random_range(1..=4)).map(|at| format!("{number}.{}.{at}", writes.len()));
            let size = if dice.random_ratio(1, 10) { 20_000 } else { dice.random_range(0..300) };
            let write = self.write(&mut routes, ids.collect(), size).await;
            if dice.random_ratio(1, 5) {
                let again = self.write(&mut routes, write.ids.clone(), size).await;
                assert!(again.cursor == write.cursor || write.may_be_lost, "seed {}", self.seed);
            }
            writes.push(write);
            self.acknowledged.update(|count| count + 1);
        }
        writes
    }

    /// Tries one node after another under one key, until one of them acknowledges the write.
    async fn write(&self, dice: &mut StdRng, ids: Vec<String>, size: usize) -> Write {
        let may_be_lost = self.loss == Loss::Anything && !self.fault_is_over.get();
        let body = batch(ids.iter().map(|id| json!({ "id": id, "padding": "x".repeat(size) })));
        let retrying = async {
            loop {
                match self.attempt(self.nodes.choose(dice).unwrap(), &ids[0], &body).await {
                    Ok(Some(cursor)) => return cursor,
                    Ok(None) => {}
                    Err(_) => self.unanswered.update(|count| count + 1),
                }
                sleep(RECONNECT).await;
            }
        };
        Write { cursor: soon(retrying).await.parse().unwrap(), ids, may_be_lost }
    }

    /// The cursor, unless the node says to try again.
    async fn attempt(&self, node: &Client, key: &str, body: &Value) -> Result<Option<String>> {
        let request = node.request(Method::POST, NEWS_EVENTS).header("idempotency-key", key).json(body);
        let response = request.send().await?;
        let retry = response.status() == 503 && response.headers().contains_key("retry-after");
        let answer: Value = response.json().await?;
        if retry {
            self.refusals.borrow_mut().insert(text(&answer["error"]["code"]));
        }
        Ok((!retry).then(|| text(answer.get("cursor").unwrap_or(&answer))))
    }

    async fn follow(&self, number: usize) {
        let (habit, mut transport, seen) = {
            let (habit, transport, seen) = &self.followers[number];
            (*habit, *transport, seen)
        };
        let mut dice = self.dice(2, number as u64);
        match habit {
            Habit::Stays | Habit::Hops => *seen.borrow_mut() = Trail::from_the_start(NEWS),
            _ => self.after_writes(dice.random_range(0..2 * MARGIN)).await,
        }
        loop {
            if habit == Habit::Wanders {
                transport = *Transport::ALL.choose(&mut dice).unwrap();
            }
            let (node, frames) = match habit {
                Habit::Stays => (&self.nodes[number % self.nodes.len()], usize::MAX),
                _ => (self.nodes.choose(&mut dice).unwrap(), dice.random_range(1..150)),
            };
            let anyone = Client::new(&node.address, None);
            let visit = self.visit(&anyone, transport, frames, &mut dice, seen).await;
            if let Some(Surprise(what)) = visit.as_ref().err().and_then(anyhow::Error::downcast_ref) {
                panic!("seed {}, over {transport:?}: {what}", self.seed);
            }
            if visit.is_err() || dice.random_ratio(1, 3) {
                sleep(RECONNECT * dice.random_range(1..5)).await;
            }
        }
    }

    /// Reads some frames and hangs up, with more on their way.
    async fn visit(
        &self,
        client: &Client,
        transport: Transport,
        frames: usize,
        dice: &mut StdRng,
        seen: &RefCell<Trail>,
    ) -> Result<()> {
        let wanted = seen.borrow().subscription.clone();
        let (mut feed, mut left) = (connect(client, transport, wanted).await?, frames);
        loop {
            for frame in feed.read("").await? {
                if dice.random_ratio(1, 100) {
                    sleep(Duration::from_millis(100)).await;
                }
                let frame: Value = serde_json::from_str(&frame).unwrap();
                self.refusals.borrow_mut().extend(frame["code"].as_str().map(String::from));
                seen.borrow_mut().hear(&frame, transport)?;
                left -= 1;
                if left == 0 {
                    return Ok(());
                }
            }
        }
    }
}
