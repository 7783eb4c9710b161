//! The store against a real Redis.

mod damage;
mod hints;
mod migration;

use tidewire_testkit::{RedisServer, soon};

use super::*;
use crate::{
    EVERYTHING, Span,
    contract::{SPACE, batch},
};

async fn node(server: &RedisServer) -> Result<Redis, OpenError> {
    Redis::open(server.url().parse().unwrap(), None, Requirement::Durable).await
}

/// A server and one node on it.
async fn start() -> (RedisServer, Redis) {
    let server = RedisServer::start(&[]);
    let log = node(&server).await.unwrap();
    (server, log)
}

async fn until(mut holds: impl AsyncFnMut() -> bool) {
    let waiting = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    soon(waiting).await;
}

async fn stored_record(server: &RedisServer, seq: u64) -> Vec<u8> {
    server.ask(&["HGET", &key(SPACE, "records"), &seq.to_string()]).await
}

async fn set_record(log: &Redis, seq: u64, bytes: &[u8]) {
    log.link.query::<()>(cmd("HSET").arg(key(SPACE, "records")).arg(seq).arg(bytes)).await.unwrap();
}

fn everything(span: Span) -> Query {
    Query { topics: [EVERYTHING].into_iter().collect(), span, through: None, limit: 1000, max_bytes: 1 << 20 }
}

crate::contract::suite!({
    let server = RedisServer::start(&[]);
    (Arc::new(node(&server).await.unwrap()), server)
});

/// Appends one record, and moves `head` if it was stored.
async fn write(log: &Redis, on: Cursor, head: &mut Cursor) -> Appended {
    let batch = Arc::new(batch(on, &["a"]));
    let appended = log.append(SPACE, on, batch.clone()).await.unwrap();
    if appended == Appended::Stored {
        *head = batch.head_after(on);
    }
    appended
}

#[tokio::test]
async fn writers_that_lost_go_next_in_the_order_they_came() {
    use Appended::{Conflict, Queued, Stored};
    let server = RedisServer::start(&[]);
    let nodes = [node(&server).await.unwrap(), node(&server).await.unwrap(), node(&server).await.unwrap()];
    let mut head = Cursor::ORIGIN;
    let (stale, fresh) = (true, false);
    let story = [
        (0, fresh, Stored),
        (1, stale, Conflict),
        (2, fresh, Queued),
        (0, fresh, Queued),
        (1, fresh, Stored),
        (0, fresh, Queued),
        (2, fresh, Stored),
        (0, fresh, Stored),
    ];
    for (step, (writer, stale, expected)) in story.into_iter().enumerate() {
        let on = if stale { Cursor::ORIGIN } else { head };
        assert_eq!(write(&nodes[writer], on, &mut head).await, expected, "step {step}");
    }
}

#[tokio::test]
async fn a_writer_that_never_takes_its_turn_loses_it() {
    let server = RedisServer::start(&[]);
    let (living, dead, mut head) =
        (node(&server).await.unwrap(), node(&server).await.unwrap(), Cursor::ORIGIN);
    write(&living, head, &mut head).await;
    assert_eq!(write(&dead, Cursor::ORIGIN, &mut head).await, Appended::Conflict);
    living
        .link
        .query::<()>(cmd("HINCRBY").arg(key(SPACE, "meta")).arg("turn_ends").arg(-1000))
        .await
        .unwrap();
    assert_eq!(write(&living, head, &mut head).await, Appended::Stored);
}

#[tokio::test]
async fn a_writer_whose_receipt_is_repeated_keeps_its_turn() {
    let (server, first) = start().await;
    let (second, mut head) = (node(&server).await.unwrap(), Cursor::ORIGIN);
    let receipt =
        crate::Receipt { id: [1; 16], reply: "reply".into(), expires: first.now() + crate::STAGING };
    let keyed = |head| Batch { receipts: vec![receipt.clone()], unless_repeated: true, ..batch(head, &[""]) };
    head = crate::contract::store(&first, head, keyed(head)).await[1];
    assert_eq!(first.append(SPACE, head, Arc::new(keyed(head))).await.unwrap(), Appended::Repeated);
    assert_eq!(write(&second, head, &mut head).await, Appended::Queued);
}

#[tokio::test]
async fn appends_that_go_out_together_each_get_their_own_answer() {
    let (server, log) = start().await;
    let spaces = Vec::from_iter((0..300).map(|number| SpaceId::from(format!("space{number}"))));
    server.run(&["HSET", &key("space7", "records"), "1", "left over"]).await;
    let append = async |(number, space): (usize, &SpaceId)| {
        let head = if number % 3 == 0 { Cursor::new(1, 1) } else { Cursor::ORIGIN };
        match (number, log.append(space, head, Arc::new(batch(head, &[""]))).await) {
            (7, answer) => assert!(matches!(answer, Err(LogError::Damaged(_))), "{answer:?}"),
            (_, answer) if number % 3 == 0 => assert_eq!(answer.unwrap(), Appended::Conflict),
            (_, answer) => assert_eq!(answer.unwrap(), Appended::Stored),
        }
    };
    futures::future::join_all(spaces.iter().enumerate().map(append)).await;
}

#[tokio::test]
async fn taking_stock_lists_a_space_that_the_list_has_lost_even_when_redis_is_full() {
    let server = RedisServer::start(&[]);
    let log = node(&server).await.unwrap();
    log.append(SPACE, Cursor::ORIGIN, Arc::new(batch(Cursor::ORIGIN, &[""]))).await.unwrap();
    assert_eq!(log.link.query(cmd("DEL").arg(layout::SPACES)).await, Ok(1));
    log.link.query::<()>(cmd("CONFIG").arg("SET").arg("maxmemory").arg(1)).await.unwrap();

    log.take_stock().await.unwrap();
    assert_eq!(log.spaces("", "", 9).await.unwrap(), std::slice::from_ref(SPACE));
}

#[tokio::test]
async fn a_chunk_that_lands_again_after_its_blob_was_kept_does_not_make_it_expire() {
    use crate::{BlobFate, contract::chunk_of};

    let server = RedisServer::start(&[]);
    let log = node(&server).await.unwrap();
    let stage = async || {
        log.stage(chunk_of("blob", 0), "bytes".into()).await.unwrap();
        log.link.query::<i64>(cmd("PTTL").arg(key(SPACE, "blob:blob"))).await.unwrap()
    };
    assert!(stage().await > 0);
    let keep = Batch { blobs: vec![BlobFate::Keep("blob".into())], ..batch(Cursor::ORIGIN, &[""]) };
    log.append(SPACE, Cursor::ORIGIN, Arc::new(keep)).await.unwrap();
    assert_eq!(stage().await, -1);
}

#[tokio::test]
async fn a_newer_format_is_refused_by_number() {
    let server = RedisServer::start(&[]);
    let first = node(&server).await.unwrap();
    first.link.query::<()>(cmd("HSET").arg(layout::SETTINGS).arg("format").arg(99)).await.unwrap();
    assert!(node(&server).await.err().unwrap().to_string().contains("format 99"));
}

#[tokio::test]
async fn a_deleted_log_leaves_no_key_with_its_name_even_when_redis_is_full() {
    use crate::{Batch, Receipt, contract};

    let server = RedisServer::start(&[]);
    let log = node(&server).await.unwrap();
    let receipt = |id: u128| Receipt {
        id: id.to_be_bytes(),
        reply: "reply".into(),
        expires: log.now() + crate::RECEIPT_LIFE,
    };
    let written = Batch { receipts: (0..1200).map(receipt).collect(), ..batch(Cursor::ORIGIN, &["topic"]) };
    let head = contract::store(&log, Cursor::ORIGIN, written).await[1];
    log.link.query::<()>(cmd("CONFIG").arg("SET").arg("maxmemory").arg(1)).await.unwrap();

    contract::delete(&log, SPACE, head).await;
    assert_eq!(log.link.query(cmd("KEYS").arg("*space*")).await, Ok(Vec::<String>::new()));
    assert_eq!(log.receipts(SPACE, vec![receipt(1199).id]).await.unwrap(), [Some("reply".into())]);
}

#[tokio::test]
async fn spaces_that_the_first_release_scored_by_age_are_listed_by_name() {
    let server = RedisServer::start(&[]);
    let log = node(&server).await.unwrap();
    log.link.query::<()>(cmd("ZADD").arg(layout::SPACES).arg(&[(7, "c"), (8, "b"), (9, "a")])).await.unwrap();
    assert_eq!(log.spaces("", "a", 9).await.unwrap(), ["b", "c"]);
}

#[tokio::test]
async fn a_node_s_claims_last_as_long_as_its_lease_is_unbroken() {
    use crate::{Renewal, Renewed};

    let server = RedisServer::start(&[]);
    let (ann, bo) = (node(&server).await.unwrap(), node(&server).await.unwrap());
    let (term, [one, two]) = (Duration::from_secs(60), [[1; 16], [2; 16]]);
    let renewal = |number, added| Renewal { term, note: "ann".into(), number, added, removed: vec![] };
    let seen_by = async |node: &Redis| node.claimed_elsewhere(&[one, two]).await.unwrap();

    ann.renew(&renewal(1, vec![one])).await.unwrap();
    assert_eq!([seen_by(&ann).await, seen_by(&bo).await], [[false, false], [true, false]]);
    ann.renew(&Renewal { removed: vec![one], ..renewal(2, vec![two]) }).await.unwrap();
    assert_eq!(seen_by(&bo).await, [false, true]);
    assert_eq!(
        bo.renew(&renewal(1, vec![])).await.unwrap(),
        Renewed { is_unbroken: true, notes: vec!["ann".into()] }
    );

    assert!(!ann.renew(&renewal(4, vec![one])).await.unwrap().is_unbroken);
    assert_eq!(seen_by(&bo).await, [false, false]);
    ann.renew(&Renewal { term: Duration::from_millis(1), ..renewal(1, vec![one]) }).await.unwrap();
    tokio::time::sleep(Duration::from_millis(5)).await;
    assert_eq!(seen_by(&bo).await, [false, false]);
    assert!(!ann.renew(&renewal(2, vec![])).await.unwrap().is_unbroken);
}
