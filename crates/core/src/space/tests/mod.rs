//! The commit loop on a real store.

mod races;
pub mod tally;

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use bytes::Bytes;
use futures::future::join_all;
use tidewire_log::{Batch, Checkpoint, Embedded, Log, Record};
use tidewire_protocol::{Cursor, Timestamp};

use self::tally::{Mark, TALLY, Tally, command, mark, node, run};
use super::{Command, Idempotency, Spaces, Store, Tx};
use crate::{
    Refusal,
    access::{Digest, WhenBusy},
    limits::Limits,
};

fn one() -> Vec<Mark> {
    vec![Mark::under("a")]
}

fn keyed(request: &str) -> Command<Tally> {
    command(one(), Some(Idempotency::new(Digest::of(&["me"]), b"key", Digest::of(&[request]))))
}

async fn count(log: &Arc<dyn Log>) -> Result<u64, Refusal> {
    Ok(node(log).get(TALLY).await?.version().state.count)
}

#[tokio::test]
async fn two_nodes_on_one_log_never_decide_on_the_same_state() {
    let (log, _guard) = Embedded::temporary();
    let nodes = [node(&log), node(&log)];
    let mut answers = BTreeSet::new();
    for _ in 0..10 {
        let round = join_all((0..10).map(|turn| mark(&nodes[turn % 2], one()))).await;
        answers.extend(round.into_iter().map(|outcome| outcome.answer.body));
    }
    assert_eq!((answers.len(), count(&log).await.unwrap()), (100, 100));
}

#[tokio::test]
async fn a_refusal_takes_back_its_own_events_and_no_others() {
    let (log, _guard) = Embedded::temporary();
    let spaces = node(&log);
    let decide = Box::new(|tx: &mut Tx<Tally>| {
        tx.emit(Mark::under("a"));
        Err(Refusal::invalid("no", "no"))
    });
    let commands = [command(one(), None), Command { decide, ..command(vec![], None) }, command(one(), None)];
    let answers = join_all(commands.map(|command| run(&spaces, command))).await;
    let answers: Vec<_> = answers.into_iter().map(|answer| Some(answer.ok()?.cursor.seq())).collect();
    assert_eq!((answers, count(&log).await.unwrap()), (vec![Some(1), None, Some(2)], 2));
}

#[tokio::test]
async fn a_rule_that_panics_stores_nothing_and_the_space_goes_on() {
    let (log, _guard) = Embedded::temporary();
    let spaces = node(&log);
    let decide = Box::new(|tx: &mut Tx<Tally>| panic!("after {:?}", tx.emit(Mark::under("a"))));
    assert_eq!(run(&spaces, Command { decide, ..command(vec![], None) }).await.unwrap_err().code, "internal");
    assert_eq!(mark(&spaces, one()).await.answer.body, "1");
}

#[tokio::test]
async fn a_key_writes_once_within_a_batch_and_across_nodes() {
    let (log, _guard) = Embedded::temporary();
    let (here, there) = (node(&log), node(&log));
    let answers = join_all([&here, &here, &there].map(|spaces| run(spaces, keyed("same")))).await;
    assert!(answers.into_iter().all(|answer| answer.unwrap().answer.body == "1"));
    assert_eq!(run(&there, keyed("other")).await.unwrap_err().code, "idempotency_key_reused");
    assert_eq!(count(&log).await.unwrap(), 1);
}

#[tokio::test]
async fn a_retry_gets_its_receipt_even_if_its_rule_would_now_refuse() {
    let (log, _guard) = Embedded::temporary();
    let spaces = node(&log);
    let first = run(&spaces, keyed("same")).await.unwrap();
    let decide = Box::new(|_: &mut Tx<Tally>| Err(Refusal::conflict("done_already", "no")));
    let again = run(&spaces, Command { decide, ..keyed("same") }).await.unwrap();
    assert_eq!((again.cursor, again.answer), (first.cursor, first.answer));
}

#[tokio::test]
async fn a_quiet_space_has_no_task() {
    let (log, _guard) = Embedded::temporary();
    let (spaces, runtime) = (node(&log), tokio::runtime::Handle::current().metrics());
    let tasks = runtime.num_alive_tasks();
    let _held = spaces.get(TALLY).await.unwrap();
    mark(&spaces, one()).await;
    assert_eq!(runtime.num_alive_tasks(), tasks);
}

#[tokio::test]
async fn a_full_queue_refuses_or_waits_as_the_writer_chooses() {
    let (log, _guard) = Embedded::temporary();
    let limits = Limits { max_queued_writes: 2.try_into().unwrap(), ..Limits::default() };
    let space = Spaces::<Tally>::new(&Store::new(log.clone(), limits), None).handle(TALLY);
    let submit = async |when_busy| {
        let command = command(one(), None);
        space.room_for(&command, when_busy).await.and_then(|room| space.queue(command, room))
    };
    let _queued = (submit(WhenBusy::Refuse).await.unwrap(), submit(WhenBusy::Refuse).await.unwrap());
    assert_eq!(submit(WhenBusy::Refuse).await.err().unwrap().code, "overloaded");
    assert_eq!(submit(WhenBusy::Wait).await.unwrap().await.unwrap().answer.body, "3");
}

#[tokio::test]
async fn a_command_that_stands_by_joins_the_batch_of_its_topic_once() {
    let (log, _guard) = Embedded::temporary();
    let (here, there) = (node(&log), node(&log));
    let space = here.get(TALLY).await.unwrap();
    let [called, uncalled, dropped] = ["a", "b", "a"].map(|topic| space.stand_by(topic.into(), keyed(topic)));
    drop(dropped);
    // This node loses its first try, and decides both commands again.
    mark(&there, vec![Mark::under("b")]).await;
    assert_eq!(mark(&here, one()).await.answer.body, "2");
    assert_eq!(count(&log).await.unwrap(), 3);
    assert_eq!(mark(&here, one()).await.answer.body, "4");
    assert_eq!(called.end().await.unwrap().unwrap().answer.body, "3");
    assert!(uncalled.end().await.is_none());
    assert_eq!(run(&there, keyed("a")).await.unwrap().answer.body, "3");
}

async fn plant(log: &Arc<dyn Log>, head: Cursor, batch: Batch) {
    log.append(TALLY, head, Arc::new(batch)).await.unwrap();
}

fn checkpoint(cursor: Cursor, format: u32) -> Batch {
    let state = format!(
        r#"{{"format":{format},"at":"2026-01-01T00:00:00Z","state":{{"count":500,"closed":false}}}}"#
    );
    Batch { checkpoint: Some(Checkpoint { cursor, state: state.into() }), ..Batch::default() }
}

#[tokio::test]
async fn a_long_tail_earns_a_checkpoint() {
    let (log, _guard) = Embedded::temporary();
    let spaces = node(&log);
    mark(&spaces, vec![Mark::under("a"); 999]).await;
    assert_eq!(log.checkpoint(TALLY).await.unwrap(), None);
    let head = mark(&spaces, one()).await.cursor;
    assert_eq!(log.checkpoint(TALLY).await.unwrap().unwrap().cursor, head);
}

#[tokio::test]
async fn a_start_replays_only_what_follows_a_checkpoint_that_the_log_confirms() {
    let (log, _guard) = Embedded::temporary();
    let spaces = node(&log);
    let (first, head) = (mark(&spaces, one()).await.cursor, mark(&spaces, one()).await.cursor);
    plant(&log, head, checkpoint(first, 1)).await;
    assert_eq!(count(&log).await.unwrap(), 501);
    plant(&log, head, checkpoint(Cursor::new(1, first.check() ^ 1), 1)).await;
    assert_eq!(count(&log).await.unwrap(), 2);
}

#[tokio::test]
async fn an_unknown_event_or_format_stops_the_space_and_is_named() {
    let (log, _guard) = Embedded::temporary();
    let record =
        Record { cursor: Cursor::new(1, 7), at: Timestamp::now(), body: Bytes::from(r#""Novelty""#) };
    let head = record.cursor;
    plant(&log, Cursor::ORIGIN, Batch { records: vec![(record, Default::default())], ..Batch::default() })
        .await;
    assert!(count(&log).await.unwrap_err().message.contains("Novelty"));
    assert_eq!(run(&node(&log), command(one(), None)).await.unwrap_err().code, "space_unreadable");
    plant(&log, head, checkpoint(head, 2)).await;
    assert!(count(&log).await.unwrap_err().message.contains("format 2"));
}

#[tokio::test(start_paused = true)]
async fn a_space_leaves_memory_once_nobody_holds_it() {
    let (log, _guard) = Embedded::temporary();
    let spaces = node(&log);
    let held = spaces.get(TALLY).await.unwrap();
    tokio::time::sleep(Duration::from_secs(60)).await;
    assert_eq!(spaces.loaded.len(), 1);
    drop(held);
    tokio::time::sleep(Duration::from_secs(15)).await;
    assert_eq!(spaces.loaded.len(), 0);
}
