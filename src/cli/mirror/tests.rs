//! The files of a copy, at times and after faults that a real hub cannot be made to give.

use std::{fs, path::Path};

use serde_json::value::RawValue;
use tidewire_protocol::{Cursor, ResyncReason};

use super::{day::Day, directory::Mode, reader::Reader, record::Record, writer::Writer};

fn open(dir: &Path) -> Writer {
    Writer::open(dir, "channel:news", None, "http://hub", Mode::Once).unwrap()
}

fn add(writer: &mut Writer, seq: u64, at: &str) {
    let cursor = Cursor::new(seq, 0);
    let line = format!(
        r#"{{"type":"event","stream":"channel:news","cursor":"{cursor}","name":"message","at":"{at}","data":null}}"#
    );
    writer.event(Record::parse(&line).unwrap().event().unwrap(), &line);
}

/// An event reads as its number, an undone one as 100 more, and a gap as 0.
fn numbers<'a>(lines: impl IntoIterator<Item = &'a str>) -> Vec<u64> {
    let number = |line| match Record::parse(line).unwrap() {
        Record::Event(event) => event.cursor.seq(),
        Record::Undone(event) => 100 + event.cursor.seq(),
        Record::Gap(_) => 0,
    };
    lines.into_iter().map(number).collect()
}

fn filed(dir: &Path, day: &str) -> Vec<u64> {
    numbers(fs::read_to_string(dir.join(format!("{day}.ndjson"))).unwrap().lines())
}

fn latest(dir: &Path, count: usize) -> Vec<u64> {
    numbers(Reader::open(dir).unwrap().latest(count).unwrap().iter().map(String::as_str))
}

#[test]
fn midnight_in_utc_starts_a_new_file_and_a_gap_stays_in_order() {
    let dir = tempfile::tempdir().unwrap();
    let (dir, mut writer) = (dir.path(), open(dir.path()));
    add(&mut writer, 1, "2026-01-01T00:59:59.999+01:00");
    add(&mut writer, 2, "2026-01-01T00:00:00Z");
    writer.gap(ResyncReason::CursorExpired, Cursor::new(6, 0), "2026-01-09T12:00:00Z".parse().unwrap());
    add(&mut writer, 7, "2026-01-03T08:00:00Z");
    writer.commit().unwrap();
    let files = ["2025-12-31", "2026-01-01", "2026-01-03"].map(|day| filed(dir, day));
    assert_eq!(files, [vec![1], vec![2, 0], vec![7]]);
    assert_eq!([1, 2, 9].map(|count| latest(dir, count)), [vec![7], vec![2, 0, 7], vec![1, 2, 0, 7]]);
}

#[test]
fn a_commit_that_fails_across_midnight_leaves_nothing_in_either_day() {
    let dir = tempfile::tempdir().unwrap();
    let (dir, mut writer) = (dir.path(), open(dir.path()));
    add(&mut writer, 1, "2026-01-01T23:00:00Z");
    writer.commit().unwrap();
    let batch = |writer: &mut Writer| {
        add(writer, 2, "2026-01-01T23:59:00Z");
        add(writer, 3, "2026-01-02T00:01:00Z");
    };
    batch(&mut writer);
    // The snapshot is written between the day files and the manifest.
    fs::create_dir(dir.join("snapshot.json")).unwrap();
    writer
        .snapshot(super::manifest::Snapshot { cursor: Cursor::ORIGIN, snapshot: RawValue::NULL.to_owned() });
    writer.commit().unwrap_err();
    assert_eq!((filed(dir, "2026-01-02"), latest(dir, 9)), (vec![3], vec![1]));
    fs::remove_dir(dir.join("snapshot.json")).unwrap();
    drop(writer);

    let mut writer = open(dir);
    assert_eq!(writer.manifest().cursor, Some(Cursor::new(1, 0)));
    batch(&mut writer);
    writer.commit().unwrap();
    assert_eq!((filed(dir, "2026-01-01"), filed(dir, "2026-01-02")), (vec![1, 2], vec![3]));
}

/// A copy with events 1 and 2 on one day and 3 on the next, of which the last two are about to be undone.
fn about_to_undo(dir: &Path) -> Writer {
    let mut writer = open(dir);
    add(&mut writer, 1, "2026-01-01T12:00:00Z");
    add(&mut writer, 2, "2026-01-01T13:00:00Z");
    add(&mut writer, 3, "2026-01-02T12:00:00Z");
    writer.commit().unwrap();
    let days = ["2026-01-01", "2026-01-02"].map(|day| day.parse().unwrap());
    let undo =
        |record: &Record| record.event().filter(|event| event.cursor.seq() > 1).map(Record::undone_line);
    writer.rewrite(days.into(), undo).unwrap();
    writer
}

fn file_count(dir: &Path) -> usize {
    fs::read_dir(dir).unwrap().count()
}

#[test]
fn a_rewrite_that_is_cut_short_before_its_commit_changes_nothing() {
    let dir = tempfile::tempdir().unwrap();
    let dir = dir.path();
    drop(about_to_undo(dir));
    assert_eq!((latest(dir, 9), file_count(dir)), (vec![1, 2, 3], 6));
    drop(open(dir));
    assert_eq!((latest(dir, 9), file_count(dir)), (vec![1, 2, 3], 4));
}

#[test]
fn a_rewrite_that_is_cut_short_after_its_commit_is_read_whole_and_then_finished() {
    let dir = tempfile::tempdir().unwrap();
    let (dir, mut writer) = (dir.path(), about_to_undo(dir.path()));
    let (file, draft) = (dir.join("2026-01-02.ndjson"), dir.join("2026-01-02.ndjson.1.tmp"));
    let old = fs::read(&file).unwrap();
    add(&mut writer, 4, "2026-01-02T13:00:00Z");
    writer.commit().unwrap();
    drop(writer);
    fs::rename(&file, draft).and_then(|()| fs::write(&file, old)).unwrap();

    assert_eq!(latest(dir, 2), [1, 4]);
    drop(open(dir));
    assert_eq!((filed(dir, "2026-01-01"), filed(dir, "2026-01-02")), (vec![1, 102], vec![103, 4]));
    assert_eq!(file_count(dir), 4);
}

#[test]
fn a_reader_that_a_rewrite_overtakes_reads_whole_lines() {
    let dir = tempfile::tempdir().unwrap();
    let mut writer = about_to_undo(dir.path());
    let reader = Reader::open(dir.path()).unwrap();
    writer.commit().unwrap();
    assert_eq!(numbers(reader.latest(9).unwrap().iter().map(String::as_str)), [1]);
}

#[test]
fn a_day_may_be_deleted_even_under_the_writer() {
    let dir = tempfile::tempdir().unwrap();
    let (dir, mut writer) = (dir.path(), open(dir.path()));
    add(&mut writer, 1, "2026-01-01T12:00:00Z");
    add(&mut writer, 2, "2026-01-02T12:00:00Z");
    writer.commit().unwrap();
    for file in ["2026-01-01.ndjson", "2026-01-02.ndjson"] {
        fs::remove_file(dir.join(file)).unwrap();
    }
    add(&mut writer, 3, "2026-01-02T13:00:00Z");
    writer.commit().unwrap();
    assert_eq!((latest(dir, 9), Reader::open(dir).unwrap().total().events), (vec![3], 1));
}

#[test]
fn the_latest_events_are_found_across_chunks_of_a_large_file() {
    let dir = tempfile::tempdir().unwrap();
    let mut writer = open(dir.path());
    (1..=3000).for_each(|seq| add(&mut writer, seq, "2026-01-01T12:00:00Z"));
    writer.commit().unwrap();
    assert_eq!(latest(dir.path(), 2000), (1001..=3000).collect::<Vec<_>>());
}

#[test]
fn a_day_has_one_spelling() {
    assert_eq!("2024-02-29".parse::<Day>().unwrap().file(), "2024-02-29.ndjson");
    for text in ["", "2026-02-29", "20260101", "2026-1-1", "1969-12-31", "2026-01-01T05", "../2026-01-01"] {
        assert!(text.parse::<Day>().is_err(), "{text}");
    }
}
