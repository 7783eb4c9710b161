//! Followers on a real store, pulled by hand at any pace.

use std::{sync::Arc, task::Waker, time::Duration};

use bytes::Buf;
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};
use tidewire_log::{Embedded, Query};
use tidewire_protocol::Cursor;

use super::{Directory, Follow, Outbox, Pulled, Room, Subscription, Wire, feed::Feed};
use crate::{
    access::Credential,
    limits::{Limits, size},
    space::{
        Observer, Spaces,
        tests::tally::{Mark, TALLY, Tally, mark, node},
    },
};

struct Bench {
    spaces: Arc<Spaces<Tally>>,
    streams: Directory,
    _directory: tempfile::TempDir,
}

struct Watcher {
    follower: Box<dyn Follow>,
    frames: Vec<Value>,
}

impl Bench {
    fn new(buffer: &str) -> Self {
        let (log, _directory) = Embedded::temporary();
        let limits = Limits { max_fanout_bytes: size(buffer).unwrap(), ..Limits::default() };
        let spaces = node(&log);
        let streams = Directory::new(
            &limits,
            vec![Box::new(super::VenueStreams { spaces: spaces.clone(), presence: None })],
        );
        Self { spaces, streams, _directory }
    }

    async fn follow(
        &self,
        topics: &str,
        who: Credential,
        cursor: Option<&str>,
        max_replay: Option<u64>,
    ) -> Watcher {
        let (stream, waker) = (format!("tally:{topics}").into(), Waker::noop().clone());
        let wanted = Subscription {
            who,
            holder: crate::access::Holder::OPERATOR,
            stream,
            cursor,
            max_replay,
            presence: None,
            id: None,
            wire: Wire::Json,
            filter: None,
            waker,
        };
        let super::Opened { follower, frames: out, .. } = self.streams.follow(wanted).await.unwrap();
        let mut watcher = Watcher { follower, frames: Vec::new() };
        watcher.take(out);
        watcher
    }
}

impl Watcher {
    fn take(&mut self, mut out: Outbox) {
        let text = String::from_utf8(out.copy_to_bytes(out.remaining()).into()).unwrap();
        self.frames.extend(
            serde_json::from_str::<Vec<Value>>(&format!("[{}]", text.trim_end_matches(','))).unwrap(),
        );
    }

    fn pull(&mut self, bytes: usize) -> Pulled {
        let mut out = Outbox::default();
        let pulled = self.follower.pull(&mut out, Room { bytes, may_fetch: true }).unwrap();
        self.take(out);
        pulled
    }

    async fn settle(&mut self) -> Pulled {
        loop {
            match self.pull(usize::MAX) {
                Pulled::More | Pulled::Fetching => tokio::task::yield_now().await,
                settled => return settled,
            }
        }
    }

    /// Each frame's reason, or else its type.
    fn kinds(&self) -> Vec<&str> {
        self.frames.iter().map(|frame| frame["reason"].as_str().or(frame["type"].as_str()).unwrap()).collect()
    }
}

fn secret() -> Mark {
    Mark::Count { topics: "a".into(), secret: true }
}

#[tokio::test]
async fn a_frame_that_panics_gives_a_resync_and_no_gap() {
    let bench = Bench::new("1MiB");
    let mut watcher = bench.follow("a", Credential::Anonymous, None, None).await;
    let stored = mark(&bench.spaces, ["a", "a!", "a"].map(Mark::under).into()).await;
    watcher.settle().await;
    mark(&bench.spaces, vec![Mark::under("a")]).await;
    watcher.settle().await;
    assert_eq!(watcher.kinds(), ["subscribed", "history_rewritten", "event"]);
    assert_eq!(
        (&watcher.frames[1]["cursor"], &watcher.frames[1]["snapshot"]),
        (&json!(stored.cursor), &json!(3))
    );
}

#[tokio::test]
async fn losing_access_ends_a_follower_before_what_it_has_not_been_sent() {
    let bench = Bench::new("1MiB");
    let mut watcher = bench.follow("a", Credential::Anonymous, None, None).await;
    mark(&bench.spaces, vec![Mark::under("a"), Mark::Close]).await;
    assert_eq!(watcher.settle().await, Pulled::Ended);
    assert_eq!(watcher.kinds(), ["subscribed", "forbidden"]);
}

#[tokio::test]
async fn a_credential_that_sees_more_starts_from_a_new_snapshot() {
    let bench = Bench::new("1MiB");
    let (mut watcher, mut out) =
        (bench.follow("a", Credential::Anonymous, None, None).await, Outbox::default());
    for who in [Credential::Anonymous, Credential::Admin, Credential::Admin] {
        watcher.follower.reauthorize(&who, &mut out);
    }
    watcher.take(out);
    assert_eq!(watcher.kinds(), ["subscribed", "view_changed"]);
}

#[tokio::test]
async fn progress_moves_a_quiet_view_once() {
    let bench = Bench::new("1MiB");
    let (mut watcher, mut out) =
        (bench.follow("a", Credential::Anonymous, None, None).await, Outbox::default());
    let head = mark(&bench.spaces, vec![Mark::under("b"), secret()]).await.cursor;
    watcher.settle().await;
    watcher.follower.tick(&mut out);
    watcher.follower.tick(&mut out);
    watcher.take(out);
    assert_eq!(watcher.frames[1..], [json!({ "type": "progress", "stream": "tally:a", "cursor": head })]);
}

#[tokio::test]
async fn max_replay_counts_only_what_the_viewer_would_be_sent() {
    let bench = Bench::new("1MiB");
    mark(
        &bench.spaces,
        [vec![secret(); 1500], vec![Mark::under("b"); 9], vec![Mark::under("a"); 2]].concat(),
    )
    .await;
    for (max_replay, expected) in [(2, &["event", "event"][..]), (1, &["too_far_behind"])] {
        let mut watcher = bench.follow("a", Credential::Anonymous, Some("start"), Some(max_replay)).await;
        watcher.settle().await;
        assert_eq!(watcher.kinds(), expected);
    }
}

#[tokio::test]
async fn a_follower_that_falls_further_behind_than_max_replay_resyncs_in_mid_stream() {
    let bench = Bench::new("4KiB");
    let mut watcher = bench.follow("a", Credential::Anonymous, None, Some(10)).await;
    mark(&bench.spaces, vec![Mark::under("a"); 50]).await;
    watcher.settle().await;
    mark(&bench.spaces, vec![Mark::under("a")]).await;
    watcher.settle().await;
    assert_eq!(watcher.kinds(), ["subscribed", "too_far_behind", "event"]);
    assert_eq!(watcher.frames[1]["snapshot"], 50);
}

#[tokio::test]
async fn buffers_are_held_only_while_a_follower_needs_them() {
    let bench = Bench::new("1MiB");
    let free = || bench.streams.pools.buffers.available_permits();
    let mut prompt = bench.follow("a", Credential::Anonymous, None, None).await;
    let stalled = bench.follow("a", Credential::Anonymous, None, None).await;
    mark(&bench.spaces, vec![Mark::under("a"); 10]).await;
    prompt.settle().await;
    assert!(free() < 1 << 20);
    drop(stalled);
    assert_eq!(free(), 1 << 20);
}

#[tokio::test]
async fn a_crowd_shares_a_page_but_each_has_its_cursor_and_its_sight_judged() {
    let bench = Bench::new("1MiB");
    let first = mark(&bench.spaces, vec![Mark::under("a")]).await.cursor;
    let second = mark(&bench.spaces, vec![Mark::under("a")]).await.cursor;
    mark(&bench.spaces, vec![secret(), Mark::under("a")]).await;
    let _present = bench.follow("a", Credential::Anonymous, None, None).await;
    let resume = async |who, cursor: Cursor| {
        let mut watcher = bench.follow("a", who, Some(&cursor.to_string()), None).await;
        watcher.settle().await;
        watcher
    };
    assert_eq!(resume(Credential::Anonymous, first).await.kinds(), ["event"; 2]);

    // From here on the log could not serve them: a record that they need no longer decodes.
    let log = &bench.spaces.handle(TALLY).store.log.clone();
    let head = bench.spaces.handle(TALLY).version().head.cursor;
    let last = log.read(TALLY, Query::at(head)).await.unwrap().unwrap().records.remove(0);
    assert!(log.rewrite(TALLY, last, "?".into()).await.unwrap());

    assert_eq!(resume(Credential::Admin, first).await.kinds(), ["event"; 3]);
    assert_eq!(resume(Credential::Anonymous, second).await.kinds(), ["event"]);
    let forged = Cursor::new(second.seq(), second.check() ^ 1);
    assert_eq!(resume(Credential::Anonymous, forged).await.kinds(), ["history_rewritten"]);
}

#[tokio::test]
async fn a_shared_page_is_let_go_soon_and_a_lone_one_at_once() {
    let bench = Bench::new("1MiB");
    let free = || bench.streams.pools.buffers.available_permits();
    mark(&bench.spaces, vec![Mark::under("a"); 10]).await;
    tokio::time::pause();
    let _lone = bench.follow("a", Credential::Anonymous, Some("start"), None).await;
    assert_eq!(free(), 1 << 20);
    let _second = bench.follow("a", Credential::Anonymous, Some("start"), None).await;
    assert!(free() < 1 << 20);
    tokio::time::sleep(Duration::from_secs(6)).await;
    assert_eq!(free(), 1 << 20);
}

#[tokio::test]
async fn a_page_that_was_read_before_a_reload_is_read_again() {
    let bench = Bench::new("1");
    let mut watcher = bench.follow("a", Credential::Anonymous, None, None).await;
    let cursor = mark(&bench.spaces, vec![Mark::under("a")]).await.cursor;
    assert_eq!(watcher.pull(usize::MAX), Pulled::Fetching);
    let space = bench.spaces.handle(TALLY);
    let feed = space.observed_by::<Feed<Tally>>().unwrap();
    // The fetch holds this while it reads.
    tokio::task::yield_now().await;
    let reading = feed.live.lock().page_cache.reading();
    drop(reading.lock().await);

    let log = &space.store.log;
    let record = log.read(TALLY, Query::at(cursor)).await.unwrap().unwrap().records.remove(0);
    assert!(
        log.rewrite(TALLY, record, serde_json::to_vec(&Mark::under("ab")).unwrap().into()).await.unwrap()
    );
    feed.replaced(&space.version());
    watcher.settle().await;
    assert_eq!(watcher.frames[1]["data"], "ab");
}

#[derive(Clone, Debug)]
enum Step {
    Commit(Vec<Mark>),
    Pull { watcher: usize, bytes: usize },
    Reconnect(usize),
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let mark =
        ("a?b?c?", prop::bool::weighted(0.2)).prop_map(|(topics, secret)| Mark::Count { topics, secret });
    let step = prop_oneof![
        3 => prop::collection::vec(mark, 1..12).prop_map(Step::Commit),
        6 => (0usize..4, 1usize..1500).prop_map(|(watcher, bytes)| Step::Pull { watcher, bytes }),
        1 => (0usize..4).prop_map(Step::Reconnect),
    ];
    prop::collection::vec(step, 1..60)
}

async fn play(steps: Vec<Step>, buffer: &str) {
    // Two follow the same topics, and so may share pages.
    let views = [("a", false), ("ab", false), ("abc", true), ("ab", true)];
    let who = |admin| if admin { Credential::Admin } else { Credential::Anonymous };
    let (bench, mut marks, mut watchers) = (Bench::new(buffer), Vec::new(), Vec::new());
    for (topics, admin) in views {
        watchers.push(bench.follow(topics, who(admin), None, None).await);
    }
    for step in steps {
        match step {
            Step::Commit(batch) => {
                marks.extend(batch.clone());
                mark(&bench.spaces, batch).await;
            }
            Step::Pull { watcher, bytes } => drop(watchers[watcher].pull(bytes)),
            Step::Reconnect(at) => {
                let last = watchers[at].frames.last().unwrap()["cursor"].as_str();
                let resumed = bench.follow(views[at].0, who(views[at].1), last, None).await;
                watchers[at].frames.extend(resumed.frames);
                watchers[at].follower = resumed.follower;
            }
        }
    }
    for ((view, admin), mut watcher) in views.into_iter().zip(watchers) {
        watcher.settle().await;
        let visible = |mark: &Mark| matches!(mark, Mark::Count { topics, secret } if (admin || !secret) && topics.contains(|c| view.contains(c)));
        let expected: Vec<_> =
            (1..).zip(&marks).filter(|(_, mark)| visible(mark)).map(|(seq, _)| seq).collect();
        let seq = |frame: &Value| frame["cursor"].as_str().unwrap().parse::<Cursor>().unwrap().seq();
        assert_eq!(watcher.frames[1..].iter().map(seq).collect::<Vec<_>>(), expected, "{view}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 60, ..ProptestConfig::default() })]

    #[test]
    fn at_any_pace_and_buffer_size_a_view_gets_its_events_once_and_in_order(
        steps in steps(),
        buffer in prop::sample::select(&["1", "24KiB", "1MiB"]),
    ) {
        tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(play(steps, buffer));
    }
}

#[tokio::test]
async fn a_backlog_of_tiny_frames_counts_by_the_memory_that_it_holds() {
    let link = super::Outgoing::new(&super::Writers::start());
    (0..20_000).for_each(|_| link.send(vec![0x8a, 0].into()));
    assert!(link.has_backlog_over(1 << 20) && !link.has_backlog_over(4 << 20));
}
