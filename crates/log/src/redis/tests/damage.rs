//! Whatever is changed or lost in Redis is named as damage, and stops nothing that can do without it.

use std::fmt::Debug;

use super::*;
use crate::{
    BlobFate, Lost, Retention,
    contract::{KEEP_ALL, chunk_of, cursors, store, upkeep},
};

#[track_caller]
fn assert_damage(outcome: Result<impl Debug>, part: &str) {
    assert!(matches!(&outcome, Err(LogError::Damaged(text)) if text.contains(part)), "{part}: {outcome:?}");
}

async fn five_records(log: &Redis) -> Vec<Cursor> {
    store(log, Cursor::ORIGIN, batch(Cursor::ORIGIN, &["a", "b", "a", "b", "a"])).await
}

fn under(topic: &str) -> Query {
    Query { topics: [topic.into()].into_iter().collect(), ..everything(Span::Oldest) }
}

#[tokio::test]
async fn a_record_that_is_changed_misplaced_or_missing_fails_every_read_that_needs_it_and_no_other() {
    let (server, log) = start().await;
    let at = five_records(&log).await;
    let (third, first) = (stored_record(&server, 3).await, stored_record(&server, 1).await);
    let mut flipped = third.clone();
    *flipped.last_mut().unwrap() ^= 1;
    let with_cursor = format!("event {} ", at[3]);
    let cases = [
        (Some(&flipped[..]), &*with_cursor),
        (Some(&third[..third.len() - 1]), &with_cursor),
        (Some(&first), "event 3 "),
        (Some(b"junk"), "event 3 "),
        (None, "event 3 "),
    ];
    for (bytes, named) in cases {
        match bytes {
            Some(bytes) => set_record(&log, 3, bytes).await,
            None => server.run(&["HDEL", &key(SPACE, "records"), "3"]).await,
        }
        for query in [everything(Span::Oldest), everything(Span::Newest), under("a"), Query::at(at[3])] {
            assert_damage(log.read(SPACE, query).await, named);
        }
        assert_damage(log.slice(SPACE, at[5]).await, named);
        assert_damage(log.record(SPACE, 3).await, named);

        assert_eq!(log.read(SPACE, under("b")).await.unwrap().unwrap().records.len(), 2);
        for seq in [2, 4] {
            assert_eq!(log.record(SPACE, seq).await.unwrap().unwrap().0.cursor, at[seq as usize]);
        }
    }
}

#[tokio::test]
async fn no_flipped_bit_makes_a_cursor_look_rewritten_or_a_script_fail() {
    let server = RedisServer::start(&["--appendonly", "no"]);
    let log = Redis::open(server.url().parse().unwrap(), None, Requirement::NeverEvicts).await.unwrap();
    let at = five_records(&log).await;
    let sound = stored_record(&server, 3).await;
    for bit in 0..sound.len() * 8 {
        let mut flipped = sound.clone();
        flipped[bit / 8] ^= 1 << (bit % 8);
        set_record(&log, 3, &flipped).await;
        assert_damage(log.read(SPACE, Query::at(at[3])).await, "event 3");
    }
}

#[tokio::test]
async fn appends_and_trimming_pass_over_damaged_records() {
    let (server, log) = start().await;
    let at = store(&log, Cursor::ORIGIN, batch(Cursor::ORIGIN, &["a", "~", "a", "a", "a"])).await;
    set_record(&log, 2, b"junk").await;
    server.run(&["HDEL", &key(SPACE, "records"), "3", "5"]).await;
    assert_eq!(log.extent(SPACE).await.unwrap().head, at[5]);
    let later = store(&log, at[5], batch(at[5], &["a", "a"])).await;

    store(&log, later[2], upkeep(later[2], Retention { events: 4, ..KEEP_ALL })).await;
    assert_eq!(log.extent(SPACE).await.unwrap().floor.seq(), 3);
    assert_eq!(log.read(SPACE, everything(Span::After(at[3]))).await.unwrap(), Err(Lost::Expired));

    // The checkpoint's cursor must still hold, though its record no longer says what that is.
    store(&log, later[2], upkeep(at[5], Retention { events: 0, ..KEEP_ALL })).await;
    assert_eq!(log.read(SPACE, everything(Span::After(at[5]))).await.unwrap().unwrap().records.len(), 2);
    assert_eq!(cursors(&log, SPACE).await, later[1..]);
}

#[tokio::test]
async fn a_record_whose_time_has_jumped_ahead_does_not_stop_trimming_by_age() {
    let (server, log) = start().await;
    let at = five_records(&log).await;
    let mut second = stored_record(&server, 2).await;
    second[at[2].to_string().len() + 1] = b'9';
    set_record(&log, 2, &second).await;
    let by_age = upkeep(at[5], Retention { age: Duration::ZERO, ..KEEP_ALL });
    store(&log, at[5], Batch { now: by_age.now + crate::STAGING, ..by_age }).await;
    assert_eq!(cursors(&log, SPACE).await, []);
}

#[tokio::test]
async fn a_checkpoint_is_damaged_if_it_is_changed_or_if_it_is_lost_and_the_log_cannot_replace_it() {
    let (server, log) = start().await;
    let (at, checkpoint) = (five_records(&log).await, key(SPACE, "checkpoint"));
    store(&log, at[5], upkeep(at[5], KEEP_ALL)).await;
    server.run(&["SETRANGE", &checkpoint, "26", "?"]).await;
    assert_damage(log.checkpoint(SPACE).await, "the checkpoint");
    server.run(&["DEL", &checkpoint]).await;
    assert_eq!(log.checkpoint(SPACE).await.unwrap(), None);

    store(&log, at[5], upkeep(at[5], Retention { events: 1, ..KEEP_ALL })).await;
    server.run(&["DEL", &checkpoint]).await;
    assert_damage(log.checkpoint(SPACE).await, "the checkpoint");
}

#[tokio::test]
async fn a_chunk_that_is_changed_or_missing_is_damaged() {
    let (server, log) = start().await;
    log.stage(chunk_of("file", 0), "bytes".into()).await.unwrap();
    server.run(&["HSET", &key(SPACE, "blob:file"), "0", "bytez"]).await;
    assert_damage(log.chunk(chunk_of("file", 0)).await, "chunk 0 of blob file");
    server.run(&["HDEL", &key(SPACE, "blob:file"), "0"]).await;
    assert_damage(log.chunk(chunk_of("file", 0)).await, "chunk 0 of blob file");
}

#[tokio::test]
async fn a_head_or_floor_that_is_missing_or_wrong_is_damage() {
    let (server, log) = start().await;
    let (at, meta) = (five_records(&log).await, key(SPACE, "meta"));
    let (head, floor) = (at[5].to_string(), at[0].to_string());
    let other_head = Cursor::new(5, !at[5].check()).to_string();
    let faults: [&[&str]; 5] = [
        &["HDEL", &meta, "head"],
        &["HDEL", &meta, "floor"],
        &["HSET", &meta, "head", "junk"],
        &["HSET", &meta, "floor", "9-000000000009"],
        &["HSET", &meta, "head", &other_head],
    ];
    for fault in faults {
        server.run(fault).await;
        assert_damage(log.read(SPACE, everything(Span::After(at[5]))).await, SPACE);
        server.run(&["HSET", &meta, "head", &head, "floor", &floor]).await;
    }
}

#[tokio::test]
async fn an_index_entry_that_leads_to_another_topic_s_record_is_damage() {
    let (server, log) = start().await;
    five_records(&log).await;
    server.run(&["ZADD", &key(SPACE, "filed"), "0", "a 0000000000000002"]).await;
    assert_damage(log.read(SPACE, under("a")).await, "the topic index");
}

#[tokio::test]
async fn an_inspection_finds_what_reading_would_not() {
    let (server, log) = start().await;
    let [meta, records, filed, checkpoint, blobs] =
        ["meta", "records", "filed", "checkpoint", "blobs"].map(|part| key(SPACE, part));
    let faults: [(&[&str], &str); 7] = [
        (&["DEL", &filed], "the topic index lacks event 1"),
        (&["ZREM", &filed, "b 0000000000000004"], "the topic index lacks event 4"),
        (&["DEL", &meta], "meta is missing"),
        (&["DEL", &meta, &records, &filed, &blobs], "meta is missing"),
        (&["DEL", &checkpoint], "the checkpoint is missing"),
        (&["DEL", &blobs], "the list of blobs lacks file"),
        (&["HSET", &records, "6", "stray"], "records outside"),
    ];
    for (fault, finding) in faults {
        server.run(&["FLUSHALL"]).await;
        let at = five_records(&log).await;
        for blob in ["file", "staged"] {
            log.stage(chunk_of(blob, 0), "bytes".into()).await.unwrap();
        }
        store(&log, at[5], Batch { blobs: vec![BlobFate::Keep("file".into())], ..upkeep(at[5], KEEP_ALL) })
            .await;
        assert_eq!(log.inspect().await.unwrap(), [""; 0]);

        server.run(fault).await;
        let found = log.inspect().await.unwrap();
        assert!(matches!(&found[..], [only] if only.contains(finding)), "{fault:?}: {found:?}");
    }
}
