//! A listener hears of every change to its space, though it never asks.
//!
//! The sweep begins only after a test would have given up, so it covers for no other mechanism.

use futures::{FutureExt, StreamExt};

use super::*;
use crate::{Hint, contract::store};

async fn next_append(hints: &mut Hints) -> Hint {
    let mut appends = hints.filter(|hint| std::future::ready(matches!(hint, Hint::Appended { .. })));
    soon(appends.next()).await.unwrap()
}

async fn until_head(hints: &mut Hints, expected: Cursor) {
    soon(async { while !matches!(hints.next().await, Some(Hint::Head(head)) if head == expected) {} }).await;
}

/// A listener whose subscription is in place.
async fn listen(log: &Redis, head: Cursor) -> Hints {
    let mut hints = log.hints(SPACE);
    until_head(&mut hints, head).await;
    hints
}

async fn add_one(log: &Redis, head: Cursor) -> Cursor {
    store(log, head, batch(head, &[""])).await[1]
}

/// Moves the head as an append would whose hint is lost.
async fn move_head_in_silence(server: &RedisServer, seq: u64) -> Cursor {
    let head = Cursor::new(seq, 1);
    server.run(&["HSET", &key(SPACE, "meta"), "head", &head.to_string()]).await;
    head
}

fn message(body_bytes: usize) -> Vec<u8> {
    let record =
        Record { body: vec![0; body_bytes].into(), ..batch(Cursor::ORIGIN, &[""]).records.remove(0).0 };
    let mut message = format!("{} {}  other\n", Cursor::ORIGIN, record.cursor).into_bytes();
    encoding::write_record(&mut message, &record, &Default::default());
    message
}

fn waiting(hints: &mut Hints) -> Vec<Hint> {
    std::iter::from_fn(|| hints.next().now_or_never().flatten()).collect()
}

#[tokio::test]
async fn a_hint_names_its_predecessor_and_carries_its_records() {
    let (server, writer) = start().await;
    let reader = node(&server).await.unwrap();
    let mut hints = listen(&reader, Cursor::ORIGIN).await;
    let sent = Arc::new(batch(Cursor::ORIGIN, &["a b", ""]));
    writer.append(SPACE, Cursor::ORIGIN, sent.clone()).await.unwrap();
    let Hint::Appended { from, to, records, .. } = next_append(&mut hints).await else { panic!("no hint") };
    assert_eq!((from, to), (Cursor::ORIGIN, sent.head_after(Cursor::ORIGIN)));
    assert!(records.iter().eq(sent.records.iter().map(|(record, _)| record)));
}

#[tokio::test]
async fn a_node_s_own_append_is_hinted_only_where_a_second_listener_needs_that() {
    let (server, log) = start().await;
    let (other, mut hints) = (node(&server).await.unwrap(), listen(&log, Cursor::ORIGIN).await);
    let own = add_one(&log, Cursor::ORIGIN).await;
    let foreign = add_one(&other, own).await;
    assert!(matches!(next_append(&mut hints).await, Hint::Appended { to, .. } if to == foreign));

    let mut second = listen(&log, foreign).await;
    let own = add_one(&log, foreign).await;
    assert!(matches!(next_append(&mut second).await, Hint::Appended { to, .. } if to == own));
}

#[test]
fn an_append_that_is_given_up_on_is_followed_by_missed_and_by_its_hint_if_it_lands() {
    let listeners = Listeners::new("other");
    let mut hints = listeners.listen(SPACE);
    drop(listeners.begin_append(SPACE));
    listeners.hear(SPACE, message(1));
    assert!(matches!(waiting(&mut hints)[..], [Hint::Missed, Hint::Appended { .. }]));
}

#[test]
fn a_listener_is_told_when_its_queue_overflows_or_a_hint_is_damaged() {
    let listeners = Listeners::new("node");
    let mut hints = listeners.listen(SPACE);
    (0..100).for_each(|_| listeners.hear(SPACE, message(1)));
    let heard = waiting(&mut hints);
    assert!(heard.len() < 100 && matches!(heard[0], Hint::Missed), "{heard:?}");

    let mut damaged = message(1);
    *damaged.last_mut().unwrap() ^= 1;
    listeners.hear(SPACE, damaged);
    assert!(matches!(waiting(&mut hints)[..], [Hint::Missed]));
}

#[test]
fn the_hints_that_wait_on_a_node_are_bounded_in_bytes() {
    let (listeners, large) = (Listeners::new("node"), message(1 << 20));
    for _again_once_they_are_dropped in 0..2 {
        let mut all = Vec::from_iter((0..70).map(|_| listeners.listen(SPACE)));
        listeners.hear(SPACE, large.clone());
        assert!(matches!(waiting(&mut all[60])[..], [Hint::Appended { .. }]));
        assert!(matches!(waiting(&mut all[69])[..], [Hint::Missed]));
    }
}

#[test]
fn a_head_is_not_passed_on_behind_a_hint_that_may_be_newer() {
    let listeners = Listeners::new("node");
    let mut hints = listeners.listen(SPACE);
    listeners.ask_head(SPACE);
    listeners.hear(SPACE, message(1));
    listeners.tell_head(SPACE, &Hint::Head(Cursor::ORIGIN));
    assert!(matches!(waiting(&mut hints)[..], [Hint::Appended { .. }, Hint::Missed]));
}

#[tokio::test]
async fn heads_are_read_when_the_subscriber_is_replaced_and_for_as_long_as_there_can_be_none() {
    let (server, log) = start().await;
    let mut hints = listen(&log, Cursor::ORIGIN).await;
    let head = move_head_in_silence(&server, 1).await;
    server.run(&["CLIENT", "KILL", "TYPE", "pubsub"]).await;
    until_head(&mut hints, head).await;

    server.run(&["ACL", "SETUSER", "default", "-ssubscribe"]).await;
    server.run(&["CLIENT", "KILL", "TYPE", "pubsub"]).await;
    for seq in [2, 3] {
        until_head(&mut hints, move_head_in_silence(&server, seq).await).await;
    }
    assert!(log.ping().await.is_err());
    server.run(&["ACL", "SETUSER", "default", "+ssubscribe"]).await;
    until(async || log.ping().await.is_ok() && server.listeners(SPACE).await == 1).await;
}

#[tokio::test]
async fn heads_are_read_after_a_flush() {
    let (server, log) = start().await;
    let mut hints = listen(&log, add_one(&log, Cursor::ORIGIN).await).await;
    server.run(&["FLUSHALL"]).await;
    until_head(&mut hints, Cursor::ORIGIN).await;
}

#[tokio::test]
async fn heads_are_read_after_an_older_dump_is_loaded_however_recent_that_is() {
    let server = RedisServer::start(&["--enable-debug-command", "local"]);
    let log = node(&server).await.unwrap();
    let saved = add_one(&log, Cursor::ORIGIN).await;
    let mut hints = listen(&log, saved).await;
    server.run(&["SAVE"]).await;
    add_one(&log, saved).await;
    server.run(&["DEBUG", "RELOAD", "NOSAVE"]).await;
    until_head(&mut hints, saved).await;
}

#[tokio::test]
async fn the_sweep_finds_a_change_that_nothing_else_shows() {
    let (server, heartbeat) = (RedisServer::start(&[]), Duration::from_millis(2));
    let log =
        Redis::open_with(server.url().parse().unwrap(), None, Requirement::Durable, heartbeat).await.unwrap();
    let mut hints = listen(&log, Cursor::ORIGIN).await;
    until_head(&mut hints, move_head_in_silence(&server, 1).await).await;
}

#[tokio::test]
async fn quiet_spaces_cost_no_command_with_each_heartbeat_and_end_their_subscriptions_when_dropped() {
    let (server, log) = start().await;
    let mut all = Vec::from_iter((0..1200).map(|number| log.hints(&format!("space{number}").into())));
    for hints in &mut all {
        until_head(hints, Cursor::ORIGIN).await;
    }
    let calls = async |command: &str| {
        let line = server.statistic(&format!("cmdstat_{command}")).await;
        line.split([',', '=']).nth(1).unwrap().parse::<u32>().unwrap()
    };
    let (reads, heartbeats) = (calls("hget").await, calls("spublish").await);
    until(async || calls("spublish").await >= heartbeats + 2).await;
    assert!(calls("hget").await < reads + 1200);

    drop(all);
    until(async || server.channels("space*").await.is_empty()).await;
    assert!(log.ping().await.is_ok());
}
