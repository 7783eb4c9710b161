//! What version 0.1.0 stored, or stores beside a newer node, is read whole and gets its checksums.

use super::*;
use crate::{
    Retention,
    contract::{KEEP_ALL, cursors, store, upkeep},
};

/// Appends as version 0.1.0 does, with a checkpoint at the new head.
async fn append_released(log: &Redis, head: Cursor, count: usize) -> Vec<Record> {
    let records = Vec::from_iter(batch(head, &vec![""; count]).records.into_iter().map(|(record, _)| record));
    let (mut put, meta) = (cmd("HSET"), key(SPACE, "meta"));
    put.arg(key(SPACE, "records"));
    for Record { cursor, at, body } in &records {
        let line = format!("{cursor} {} {}\n", at.as_millis(), body.len());
        put.arg(cursor.seq()).arg([line.as_bytes(), body].concat());
    }
    let (last, floor) = (records[count - 1].cursor, Cursor::ORIGIN.to_string());
    let (bytes, last) = (10 * last.seq(), last.to_string());
    let fields = (("head", &last), ("floor", floor), ("bytes", bytes), ("checkpoint", &last));
    for command in [
        cmd("HSET").arg(meta).arg(fields),
        &mut put,
        cmd("SET").arg(key(SPACE, "checkpoint")).arg(format!("{last}\nstate")),
    ] {
        log.link.query::<()>(command).await.unwrap();
    }
    records
}

async fn reader(server: &RedisServer) -> Redis {
    Redis::open(server.url().parse().unwrap(), None, Requirement::Readable).await.unwrap()
}

async fn migrate(log: &Redis) {
    soon(Migration::new("migrator", &log.link, &log.primaries).run()).await;
}

/// How many records lack a checksum, and whether the checkpoint does.
async fn unchecked(server: &RedisServer) -> (usize, bool) {
    let records: Vec<(u64, Bytes)> = server.ask(&["HGETALL", &key(SPACE, "records")]).await;
    let lacks = |(seq, stored): &&(u64, Bytes)| {
        encoding::read_record(SPACE, *seq, stored).is_ok_and(|found| !found.has_checksum)
    };
    let checkpoint = server.ask(&["GET", &key(SPACE, "checkpoint")]).await;
    (records.iter().filter(lacks).count(), !encoding::read_checkpoint(checkpoint).unwrap().1)
}

#[tokio::test]
async fn a_node_adds_checksums_when_it_starts_and_changes_nothing_else() {
    let server = RedisServer::start(&[]);
    let log = reader(&server).await;
    let records = append_released(&log, Cursor::ORIGIN, 600).await;
    let all = async || {
        let page = log.read(SPACE, everything(Span::Oldest)).await.unwrap().unwrap();
        (page.records, log.checkpoint(SPACE).await.unwrap(), log.extent(SPACE).await.unwrap())
    };
    let (before, second_reader) = (all().await, reader(&server).await);
    assert_eq!(before.0, records);
    second_reader.ping().await.unwrap();
    assert_eq!(server.statistic("cmdstat_scan").await, "", "a reader began a migration");

    let _node = node(&server).await.unwrap();
    until(async || unchecked(&server).await == (0, false)).await;
    assert_eq!(all().await, before);
}

#[tokio::test]
async fn a_migration_that_was_cut_short_is_finished_by_the_next_and_passes_over_damage() {
    let server = RedisServer::start(&[]);
    let log = reader(&server).await;
    append_released(&log, Cursor::ORIGIN, 600).await;
    set_record(&log, 300, b"junk").await;
    let (first, killed) =
        (stored_record(&server, 1).await, Migration::new("killed", &log.link, &log.primaries));
    let is_under_way = async {
        while log.link.query::<Vec<u8>>(cmd("HGET").arg(key(SPACE, "records")).arg(1)).await.unwrap() == first
        {
        }
    };
    tokio::select! {
        () = soon(is_under_way) => {}
        () = killed.run() => panic!("it was not cut short"),
    }
    migrate(&log).await;
    assert_eq!(unchecked(&server).await, (0, false));
}

#[tokio::test]
async fn what_an_old_node_appends_or_redacts_later_is_no_damage_and_is_migrated_too() {
    let server = RedisServer::start(&[]);
    let log = reader(&server).await;
    let at = store(&log, Cursor::ORIGIN, batch(Cursor::ORIGIN, &["a", "a"])).await;
    // Its rewrite keeps all of the first line but the size.
    let first = String::from_utf8(stored_record(&server, 1).await).unwrap();
    let line = first.lines().next().unwrap().replace(" 010 ", " 8 ");
    set_record(&log, 1, format!("{line}\nredacted").as_bytes()).await;
    let head = append_released(&log, at[2], 1).await[0].cursor;
    store(&log, head, batch(head, &[""])).await;

    for expected in [(2, true), (0, false)] {
        assert_eq!(unchecked(&server).await, expected);
        let (record, topics) = log.record(SPACE, 1).await.unwrap().unwrap();
        assert_eq!((&record.body[..], &topics[..]), (&b"redacted"[..], &["a".into()][..]));
        migrate(&log).await;
    }
}

#[tokio::test]
async fn uncounted_records_are_counted_again_after_an_old_node_has_trimmed() {
    let (server, log) = start().await;
    let at = store(&log, Cursor::ORIGIN, batch(Cursor::ORIGIN, &["~", "", "~", "", ""])).await;
    server.run(&["HSET", &key(SPACE, "meta"), "floor", &at[1].to_string()]).await;
    store(&log, at[5], upkeep(at[5], Retention { events: 2, ..KEEP_ALL })).await;
    assert_eq!(cursors(&log, SPACE).await, at[3..]);
}
