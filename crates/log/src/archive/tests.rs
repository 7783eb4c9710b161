//! The claims that take a log are part of the contract suite, and so run on every backend.

use std::time::Duration;

use bytes::Bytes;
use tidewire_protocol::{Cursor, Timestamp};
use tidewire_testkit::fuzz;
use tokio::sync::mpsc;

use super::{
    frames::{BadArchive, Writer},
    *,
};
use crate::{
    Batch, BlobFate, Checkpoint, Embedded, Log, Receipt, Record, Retention, Slice,
    contract::{KEEP_ALL, SPACE, batch, chunk_of, store, upkeep},
};

/// Copies a store. At the first entry that `pauses`, the export stands still a few entries on for `meanwhile`.
async fn copy(
    from: &dyn Log,
    to: &dyn Log,
    pauses: fn(&Entry) -> bool,
    meanwhile: impl Future<Output = ()>,
) -> Summary {
    let ((pieces, mut unread), mut meanwhile) = (mpsc::channel::<Bytes>(1), Some(meanwhile));
    let read = async {
        let (mut reader, mut import) = (Reader::default(), Import::new(to));
        while let Some(piece) = unread.recv().await {
            reader.push(&piece);
            while let Some(entry) = reader.entry().unwrap() {
                if let Some(step) = meanwhile.take_if(|_| pauses(&entry)) {
                    step.await;
                }
                import.add(entry);
            }
            import.store().await.unwrap();
        }
        reader.end().unwrap()
    };
    let (sent, summary) = tokio::join!(export(from, pieces), read);
    assert!(meanwhile.is_none() && sent.unwrap() == summary);
    summary
}

pub async fn an_archive_keeps_its_head_while_appends_and_trimming_go_on(log: &dyn Log) {
    let expires = log.now() + Duration::from_secs(3600);
    let receipt = |id| vec![Receipt { id: [id; 16], reply: "reply".into(), expires }];
    let mut large = Batch { receipts: receipt(1), ..batch(Cursor::ORIGIN, &["a"; 12]) };
    large.records.iter_mut().for_each(|(record, _)| record.body = vec![7; 512 << 10].into());
    let at = store(log, Cursor::ORIGIN, large).await;
    store(log, at[12], upkeep(at[11], KEEP_ALL)).await;
    let checkpoint = log.checkpoint(SPACE).await.unwrap();

    let go_on = async {
        let head = store(log, at[12], Batch { receipts: receipt(2), ..batch(at[12], &["a"]) }).await[1];
        store(log, head, upkeep(head, Retention { events: 9, ..KEEP_ALL })).await;
    };
    let (to, _guard) = Embedded::temporary();
    let summary = copy(log, &*to, |entry| matches!(entry, Entry::Slice(..)), go_on).await;
    let extent = to.bulk().extent(SPACE).await.unwrap();
    assert_eq!((extent.floor, extent.head, summary.events), (at[4], at[12], 8));
    assert_eq!(to.checkpoint(SPACE).await.unwrap(), checkpoint);
    assert_eq!(to.receipts(SPACE, vec![[1; 16], [2; 16]]).await.unwrap(), [Some("reply".into()), None]);
}

pub async fn an_archive_has_the_blobs_of_its_head_though_some_are_deleted_meanwhile(log: &dyn Log) {
    let chunk = Bytes::from(vec![7; 100_000]);
    for (blob, chunks) in [("a-copied", 1), ("b-begun", 8), ("c-unread", 1), ("d-stays", 2), ("e-new", 1)] {
        for place in 0..chunks {
            log.stage(chunk_of(blob, place), chunk.clone()).await.unwrap();
        }
    }
    let kept = ["a-copied", "b-begun", "c-unread", "d-stays"].map(|blob| BlobFate::Keep(blob.into()));
    let mut head =
        store(log, Cursor::ORIGIN, Batch { blobs: kept.into(), ..batch(Cursor::ORIGIN, &[""]) }).await[1];

    let delete = async {
        let mut blobs =
            Vec::from(["a-copied", "b-begun", "c-unread"].map(|blob| BlobFate::Delete(blob.into())));
        blobs.push(BlobFate::Keep("e-new".into()));
        head = store(log, head, Batch { blobs, ..batch(head, &[""]) }).await[1];
    };
    let (to, _guard) = Embedded::temporary();
    let summary =
        copy(log, &*to, |entry| matches!(entry, Entry::Chunk(at, _) if at.blob == "b-begun"), delete).await;
    let extent = to.bulk().extent(SPACE).await.unwrap();
    assert_eq!((extent.head, summary.files), (head, 2));
    assert_eq!(extent.blobs, ["d-stays", "e-new"]);
    assert_eq!(to.chunk(chunk_of("d-stays", 1)).await.unwrap(), Some(chunk));
    assert_eq!(to.chunk(chunk_of("b-begun", 0)).await.unwrap(), None);
}

pub async fn an_archive_keeps_the_head_of_a_log_that_is_trimmed_to_nothing(log: &dyn Log) {
    let head = store(log, Cursor::ORIGIN, batch(Cursor::ORIGIN, &["a"; 3])).await[3];
    store(log, head, upkeep(head, Retention { events: 0, ..KEEP_ALL })).await;
    let (to, _guard) = Embedded::temporary();
    copy(log, &*to, |_| true, async {}).await;
    assert_eq!(to.bulk().extent(SPACE).await.unwrap(), log.bulk().extent(SPACE).await.unwrap());
    assert_eq!(to.checkpoint(SPACE).await.unwrap().unwrap().cursor, head);
}

fn ending_in(last: Entry) -> Vec<u8> {
    let mut writer = Writer::new();
    let slice = Slice { after: Cursor::ORIGIN, records: batch(Cursor::ORIGIN, &["a b", ""]).records };
    let (head, checkpoint) = (slice.end(), Checkpoint { cursor: slice.end(), state: "state".into() });
    let checkpoint = Entry::Checkpoint { space: SPACE.clone(), head, checkpoint };
    [Entry::Slice(SPACE.clone(), slice), checkpoint, last].iter().for_each(|entry| writer.put(entry));
    writer.take().into()
}

fn read_bytewise(archive: &[u8]) -> Result<Summary, BadArchive> {
    let mut reader = Reader::default();
    for byte in archive {
        reader.push(&[*byte]);
        while reader.entry()?.is_some() {}
    }
    reader.end()
}

#[test]
fn no_byte_can_be_changed_cut_or_added_unnoticed() {
    let summary = Summary { spaces: 1, events: 2, ..Summary::default() };
    let archive = ending_in(Entry::End(summary));
    assert_eq!(read_bytewise(&archive), Ok(summary));
    for at in 0..archive.len() {
        assert_eq!(read_bytewise(&archive[..at]), Err(BadArchive::Truncated(at as u64)));
        let mut changed = archive.clone();
        changed[at] ^= 1;
        let verdict = read_bytewise(&changed);
        let is_noticed =
            matches!(verdict, Err(BadArchive::Damaged(_) | BadArchive::Foreign | BadArchive::Format(_)));
        assert!(is_noticed, "{at}: {verdict:?}");
    }
    assert_eq!(read_bytewise(&archive.repeat(2)), Err(BadArchive::Damaged(archive.len() as u64)));
}

#[test]
fn an_archive_that_lacks_events_is_not_whole() {
    let promising_more = Entry::End(Summary { spaces: 1, events: 3, ..Summary::default() });
    let not_leading_on = Entry::Slice(SPACE.clone(), Slice { after: Cursor::new(7, 7), records: Vec::new() });
    for last in [promising_more, not_leading_on] {
        assert_eq!(read_bytewise(&ending_in(last)), Err(BadArchive::Incomplete));
    }
}

#[test]
fn an_archive_that_failed_says_why() {
    let verdict = read_bytewise(&ending_in(Entry::Failed("the reason".into())));
    assert_eq!(verdict, Err(BadArchive::Failed("the reason".into())));
}

/// The end comes last.
fn one_of_each_kind() -> [Entry; 9] {
    let (space, at, head) = (|| SPACE.clone(), Timestamp::from_millis(1 << 40), Cursor::new(2, 7));
    let record = |seq| Record { cursor: Cursor::new(seq, 7), at, body: "body".into() };
    let records =
        vec![(record(1), ["a", "b"].map(Into::into).into_iter().collect()), (record(2), Default::default())];
    [
        Entry::Receipt(space(), Receipt { id: [1; 16], reply: "reply".into(), expires: at }),
        Entry::Chunk(chunk_of("blob", 3), "bytes".into()),
        Entry::Blob(space(), BlobFate::Keep("blob".into())),
        Entry::Blob(space(), BlobFate::Delete("gone".into())),
        Entry::Slice(space(), Slice { after: Cursor::ORIGIN, records }),
        Entry::Checkpoint {
            space: space(),
            head,
            checkpoint: Checkpoint { cursor: head, state: "{}".into() },
        },
        Entry::Marker(
            crate::MarkerId::of("gone"),
            Checkpoint { cursor: Cursor::new(3, 4), state: "{}".into() },
        ),
        Entry::Setting("name".into(), "value".into()),
        Entry::End(Summary { taken_at: at, spaces: 1, events: 2, files: 1 }),
    ]
}

#[test]
fn fuzzed_archives_are_never_accepted() {
    let archives = [0, 4].map(|skipped| {
        let mut writer = Writer::new();
        one_of_each_kind()[skipped..].iter().for_each(|entry| writer.put(entry));
        writer.take()
    });
    fuzz::forgeries(&archives, |archive| read_bytewise(archive).is_ok());
}

/// Behind the frames' checks, which anyone who writes an archive can make right.
#[test]
fn fuzzed_entries_print_back() {
    let written = |entry: &Entry| {
        let mut bytes = Vec::new();
        entry.write(&mut bytes);
        bytes
    };
    let samples =
        Vec::from_iter(one_of_each_kind().iter().chain([&Entry::Failed("why".into())]).map(written));
    fuzz::bytes(&samples, |bytes| {
        let Some(entry) = Entry::read(Bytes::copy_from_slice(bytes)) else { return false };
        assert_eq!(format!("{:?}", Entry::read(written(&entry).into())), format!("{:?}", Some(entry)));
        true
    });
}
