//! What every `Log` must do. A backend runs all of it with [`suite`].

use futures::TryStreamExt;

pub use super::archive::tests::*;
use super::*;

/// Makes one test of each claim below, from an expression that gives a fresh log and its guard.
macro_rules! suite {
    ($fresh:expr) => {
        crate::contract::suite!($fresh;
            an_empty_log_confirms_only_the_origin,
            an_append_needs_the_current_head,
            a_resent_batch_is_stored_once,
            a_cursor_with_another_check_is_rewritten,
            topics_merge_in_order_and_page_both_ways,
            a_page_stops_at_its_bytes_and_at_through,
            trimming_never_passes_the_checkpoint,
            bytes_and_age_trim_too_and_the_head_outlives_them,
            uncounted_records_push_no_others_out,
            a_log_is_listed_as_expiring_until_it_is_deleted,
            a_deleted_log_disowns_every_cursor_and_goes_on_from_its_marker,
            a_deleted_log_is_in_no_list_and_its_marker_can_be_copied,
            receipts_land_with_their_batch_and_expire,
            a_batch_can_be_made_to_fail_on_a_receipt_that_is_stored,
            a_batch_keeps_and_deletes_blobs_only_if_it_lands,
            a_rewrite_changes_one_body_if_it_is_still_what_was_read,
            the_first_proposal_of_a_setting_wins,
            spaces_are_listed_by_name,
            an_extent_says_what_is_kept,
            slices_lead_back_to_the_floor_and_rebuild_the_log,
            all_receipts_and_settings_can_be_listed,
            an_archive_keeps_its_head_while_appends_and_trimming_go_on,
            an_archive_has_the_blobs_of_its_head_though_some_are_deleted_meanwhile,
            an_archive_keeps_the_head_of_a_log_that_is_trimmed_to_nothing
        );
    };
    ($fresh:expr; $($claim:ident),+) => {$(
        #[tokio::test]
        async fn $claim() {
            let (log, _guard) = $fresh;
            crate::contract::$claim(&*log).await;
        }
    )+};
}
pub(super) use suite;

pub const SPACE: &SpaceId = &SpaceId::new_static("space");
const BODY: &[u8] = b"ten \0bytes";
const HOUR: Duration = Duration::from_secs(3600);
pub const KEEP_ALL: Retention = Retention { events: u64::MAX, bytes: u64::MAX, age: Duration::MAX };

/// One record after `head` for each entry, filed under that entry's words.
pub fn batch(head: Cursor, topics: &[&str]) -> Batch {
    let now = Timestamp::now();
    let records = topics.iter().zip(head.seq() + 1..).map(|(topics, seq)| {
        let record =
            Record { cursor: Cursor::new(seq, rand::random()), at: now, body: Bytes::from_static(BODY) };
        (record, topics.split_whitespace().map(Topic::from).collect())
    });
    Batch { now, records: records.collect(), ..Batch::default() }
}

/// The cursors of all that `space` holds.
pub async fn cursors(log: &dyn Log, space: &SpaceId) -> Vec<Cursor> {
    let page = log.read(space, query("*", Span::Oldest)).await.unwrap().unwrap();
    page.records.iter().map(|record| record.cursor).collect()
}

fn query(topics: &str, span: Span) -> Query {
    let topics = topics.split_whitespace().map(Topic::from).collect();
    Query { topics, span, through: None, limit: 1000, max_bytes: 1 << 20 }
}

/// Stores `batch`, and returns `head` followed by the batch's cursors.
pub async fn store(log: &dyn Log, head: Cursor, batch: Batch) -> Vec<Cursor> {
    let cursors =
        std::iter::once(head).chain(batch.records.iter().map(|(record, _)| record.cursor)).collect();
    assert_eq!(log.append(SPACE, head, Arc::new(batch)).await.unwrap(), Appended::Stored);
    cursors
}

async fn seqs(log: &dyn Log, query: Query) -> Result<(Vec<u64>, bool), Lost> {
    let page = log.read(SPACE, query).await.unwrap()?;
    Ok((page.records.iter().map(|record| record.cursor.seq()).collect(), page.more))
}

pub fn upkeep(checkpoint: Cursor, retention: Retention) -> Batch {
    let checkpoint = Some(Checkpoint { cursor: checkpoint, state: Bytes::from_static(BODY) });
    Batch { now: Timestamp::now(), checkpoint, retention: Some(retention), ..Batch::default() }
}

pub async fn an_empty_log_confirms_only_the_origin(log: &dyn Log) {
    assert_eq!(seqs(log, query("*", Span::After(Cursor::ORIGIN))).await, Ok((vec![], false)));
    assert_eq!(seqs(log, query("*", Span::After(Cursor::new(1, 1)))).await, Err(Lost::Rewritten));
    assert_eq!(seqs(log, query("*", Span::After(Cursor::new(0, 1)))).await, Err(Lost::Rewritten));
    assert_eq!(log.checkpoint(SPACE).await.unwrap(), None);
}

pub async fn an_append_needs_the_current_head(log: &dyn Log) {
    let first = batch(Cursor::ORIGIN, &["a"]);
    let record = first.records[0].0.clone();
    store(log, Cursor::ORIGIN, first).await;
    for stale in [Cursor::ORIGIN, Cursor::new(1, !record.cursor.check())] {
        assert_eq!(
            log.append(SPACE, stale, Arc::new(batch(stale, &["a"]))).await.unwrap(),
            Appended::Conflict
        );
    }
    assert_eq!(log.read(SPACE, query("a", Span::Oldest)).await.unwrap().unwrap().records, [record]);
    assert_eq!(cursors(log, &"another".into()).await, []);
}

pub async fn a_resent_batch_is_stored_once(log: &dyn Log) {
    let first = Arc::new(batch(Cursor::ORIGIN, &["", ""]));
    let end = first.head_after(Cursor::ORIGIN);
    log.append(SPACE, Cursor::ORIGIN, first.clone()).await.unwrap();
    store(log, end, batch(end, &[""])).await;
    assert_eq!(log.append(SPACE, Cursor::ORIGIN, first).await.unwrap(), Appended::Stored);
    assert_eq!(cursors(log, SPACE).await.len(), 3);
}

pub async fn a_cursor_with_another_check_is_rewritten(log: &dyn Log) {
    let at = store(log, Cursor::ORIGIN, batch(Cursor::ORIGIN, &["", "", ""])).await;
    let forged = Cursor::new(2, !at[2].check());
    assert_eq!(seqs(log, query("*", Span::After(at[2]))).await, Ok((vec![3], false)));
    assert_eq!(seqs(log, query("*", Span::After(forged))).await, Err(Lost::Rewritten));
    assert_eq!(seqs(log, query("*", Span::Before(forged))).await, Err(Lost::Rewritten));
    assert_eq!(
        seqs(log, Query { through: Some(forged), ..query("*", Span::Oldest) }).await,
        Err(Lost::Rewritten)
    );
}

pub async fn topics_merge_in_order_and_page_both_ways(log: &dyn Log) {
    let at = store(log, Cursor::ORIGIN, batch(Cursor::ORIGIN, &["a", "c", "a b", "", "b", "b", "c"])).await;
    let page = |span, limit| seqs(log, Query { limit, ..query("b a", span) });
    assert_eq!(page(Span::Oldest, 3).await, Ok((vec![1, 3, 5], true)));
    assert_eq!(page(Span::After(at[1]), 3).await, Ok((vec![3, 5, 6], false)));
    assert_eq!(page(Span::Newest, 3).await, Ok((vec![6, 5, 3], true)));
    assert_eq!(page(Span::Before(at[3]), 3).await, Ok((vec![1], false)));
    assert_eq!(page(Span::Oldest, 0).await, Ok((vec![], true)));
}

pub async fn a_page_stops_at_its_bytes_and_at_through(log: &dyn Log) {
    let at = store(log, Cursor::ORIGIN, batch(Cursor::ORIGIN, &["a"; 4])).await;
    for topic in ["*", "a"] {
        let (all, through) = (query(topic, Span::Oldest), Some(at[2]));
        assert_eq!(seqs(log, Query { max_bytes: 1, ..all.clone() }).await, Ok((vec![1], true)));
        assert_eq!(seqs(log, Query { max_bytes: 21, ..all.clone() }).await, Ok((vec![1, 2, 3], true)));
        assert_eq!(seqs(log, Query { through, ..all }).await, Ok((vec![1, 2], false)));
        assert_eq!(seqs(log, Query { through, ..query(topic, Span::Newest) }).await, Ok((vec![2, 1], false)));
    }
}

pub async fn trimming_never_passes_the_checkpoint(log: &dyn Log) {
    let at = store(log, Cursor::ORIGIN, batch(Cursor::ORIGIN, &["a"; 5])).await;
    let keep_one = Retention { events: 1, ..KEEP_ALL };
    store(log, at[5], upkeep(at[2], keep_one)).await;
    assert_eq!(seqs(log, query("a", Span::After(at[2]))).await, Ok((vec![3, 4, 5], false)));
    assert_eq!(seqs(log, query("a", Span::After(at[1]))).await, Err(Lost::Expired));
    assert_eq!(log.checkpoint(SPACE).await.unwrap().unwrap().cursor, at[2]);

    store(log, at[5], upkeep(at[5], keep_one)).await;
    assert_eq!(seqs(log, query("a", Span::Newest)).await, Ok((vec![5], false)));
    assert_eq!(log.read(SPACE, query("*", Span::Oldest)).await.unwrap().unwrap().floor, at[4]);
}

pub async fn bytes_and_age_trim_too_and_the_head_outlives_them(log: &dyn Log) {
    let at = store(log, Cursor::ORIGIN, batch(Cursor::ORIGIN, &[""; 5])).await;
    store(log, at[5], upkeep(at[5], Retention { bytes: 29, ..KEEP_ALL })).await;
    assert_eq!(cursors(log, SPACE).await, at[4..]);

    let oldest = log.read(SPACE, query("*", Span::Oldest)).await.unwrap().unwrap().records[0].at;
    let ages = async |prefix, after| log.ages(prefix, after, 9).await.unwrap();
    assert_eq!(
        ages("spa", "").await,
        [(SPACE.clone(), Age { oldest: Some(oldest), is_trimmed: true, is_expiring: false })]
    );
    assert_eq!([ages("other", "").await, ages("spa", "space").await], [[], []]);

    store(log, at[5], Batch { now: oldest + 2 * HOUR, ..upkeep(at[5], Retention { age: HOUR, ..KEEP_ALL }) })
        .await;
    assert_eq!(
        ages("spa", "").await,
        [(SPACE.clone(), Age { oldest: None, is_trimmed: true, is_expiring: false })]
    );
    store(log, at[5], batch(at[5], &[""])).await;
    assert_eq!(seqs(log, query("*", Span::After(at[5]))).await, Ok((vec![6], false)));
}

pub async fn a_log_is_listed_as_expiring_until_it_is_deleted(log: &dyn Log) {
    let is_expiring = async || log.ages("", "", 9).await.unwrap()[0].1.is_expiring;
    let at = store(log, Cursor::ORIGIN, batch(Cursor::ORIGIN, &["~ !", ""])).await;
    store(log, at[2], upkeep(at[2], Retention { events: 0, ..KEEP_ALL })).await;
    assert!(is_expiring().await);
    let marker = delete(log, SPACE, at[2]).await.cursor;
    store(log, marker, batch(marker, &["~"])).await;
    assert!(!is_expiring().await);
}

pub async fn uncounted_records_push_no_others_out(log: &dyn Log) {
    let keep_three = Retention { events: 3, ..KEEP_ALL };
    let at = store(log, Cursor::ORIGIN, batch(Cursor::ORIGIN, &["", "~", "", "a ~", "~", ""])).await;
    store(log, at[6], upkeep(at[6], keep_three)).await;
    assert_eq!(cursors(log, SPACE).await, at[1..]);

    let later = store(log, at[6], batch(at[6], &["", ""])).await;
    store(log, later[2], upkeep(later[2], keep_three)).await;
    assert_eq!(cursors(log, SPACE).await, [&at[4..], &later[1..]].concat());
}

pub fn deletion(head: Cursor) -> Batch {
    let marker = Checkpoint { cursor: Cursor::new(head.seq() + 1, rand::random()), state: "marker".into() };
    Batch { now: Timestamp::now(), checkpoint: Some(marker), deletes: true, ..Batch::default() }
}

/// Deletes a log, and returns its marker.
pub async fn delete(log: &dyn Log, space: &SpaceId, head: Cursor) -> Checkpoint {
    let deletion = Arc::new(deletion(head));
    for _resent in [false, true] {
        assert_eq!(log.append(space, head, deletion.clone()).await.unwrap(), Appended::Stored);
    }
    deletion.checkpoint.clone().unwrap()
}

fn keyed(head: Cursor, id: u8) -> Batch {
    let receipt = Receipt { id: [id; 16], reply: BODY.into(), expires: Timestamp::now() + RECEIPT_LIFE };
    Batch { receipts: vec![receipt], unless_repeated: true, ..batch(head, &["a"]) }
}

pub async fn a_deleted_log_disowns_every_cursor_and_goes_on_from_its_marker(log: &dyn Log) {
    let append = async |head, batch| log.append(SPACE, head, Arc::new(batch)).await.unwrap();
    let mut head = Cursor::ORIGIN;
    // The second life is deleted before the store has tidied up after the first, and the third after that.
    for life in 1..=3 {
        let at = store(log, head, keyed(head, life)).await;
        assert_eq!(cursors(log, SPACE).await, at[1..]);
        assert_eq!(append(at[0], deletion(at[0])).await, Appended::Conflict);
        let marker = delete(log, SPACE, at[1]).await;
        head = marker.cursor;
        if life == 2 {
            log.scrub(SPACE).await.unwrap();
        }

        for stale in [Cursor::ORIGIN, at[0], at[1]] {
            assert_eq!(seqs(log, query("*", Span::After(stale))).await, Err(Lost::Expired));
            assert_eq!(append(stale, batch(stale, &[""])).await, Appended::Conflict);
        }
        assert_eq!(seqs(log, query("a", Span::After(head))).await, Ok((vec![], false)));
        assert_eq!(append(head, keyed(head, 1)).await, Appended::Repeated);
        assert_eq!(log.receipts(SPACE, vec![[1; 16], [9; 16]]).await.unwrap(), [Some(BODY.into()), None]);
        store(log, head, upkeep(head, KEEP_ALL)).await;
        assert_eq!(log.checkpoint(SPACE).await.unwrap(), Some(marker));
        assert_eq!(log.ages("", "", 9).await.unwrap(), []);
    }
    let next = store(log, head, batch(head, &[""])).await[1];
    log.scrub(SPACE).await.unwrap();
    assert_eq!(append(next, keyed(next, 2)).await, Appended::Repeated);
    assert_eq!(log.checkpoint(SPACE).await.unwrap().unwrap().cursor, head);
    assert_eq!(log.ages("", "", 9).await.unwrap().len(), 1);
}

pub async fn a_deleted_log_is_in_no_list_and_its_marker_can_be_copied(log: &dyn Log) {
    let (store, mut markers) = (log.bulk(), Vec::new());
    for space in ["a", "b", "c", "d"].map(SpaceId::from) {
        let written = Arc::new(keyed(Cursor::ORIGIN, 1));
        log.append(&space, Cursor::ORIGIN, written.clone()).await.unwrap();
        log.scrub(&space).await.unwrap();
        if space.as_str() < "c" {
            markers
                .push((MarkerId::of(&space), delete(log, &space, written.head_after(Cursor::ORIGIN)).await));
            let receipts: Vec<_> = store.all_receipts().try_collect().await.unwrap();
            assert_eq!((receipts, store.spaces("", "", 1).await.unwrap()), (vec![], vec![]));
            assert_eq!(store.all_markers().try_collect::<Vec<_>>().await.unwrap().len(), markers.len());
        }
    }
    assert_eq!(store.spaces("", "", 2).await.unwrap(), ["c", "d"]);
    assert!(store.extent(&"a".into()).await.unwrap().is_deleted);
    let mut listed: Vec<_> = store.all_markers().try_collect().await.unwrap();
    [&mut listed, &mut markers].into_iter().for_each(|list| list.sort_by_key(|(id, _)| *id));
    assert_eq!(listed, markers);

    store.put_marker(MarkerId::of(SPACE), &markers[0].1).await.unwrap();
    log.scrub(SPACE).await.unwrap();
    assert_eq!(log.checkpoint(SPACE).await.unwrap().as_ref(), Some(&markers[0].1));
    assert_eq!(seqs(log, query("*", Span::After(Cursor::ORIGIN))).await, Err(Lost::Expired));
    assert_eq!(store.inspect().await.unwrap(), [""; 0]);
}

pub async fn a_batch_can_be_made_to_fail_on_a_receipt_that_is_stored(log: &dyn Log) {
    let with = |head, ids: &[u8], expires| {
        let receipt = |&id| Receipt { id: [id; 16], reply: BODY.into(), expires };
        Batch { receipts: ids.iter().map(receipt).collect(), unless_repeated: true, ..batch(head, &[""]) }
    };
    let (past, future) = (log.now() - HOUR, log.now() + HOUR);
    let head = store(log, Cursor::ORIGIN, with(Cursor::ORIGIN, &[1], past)).await[1];
    let landed = Arc::new(with(head, &[1, 2], future));
    for _resent in [false, true] {
        assert_eq!(log.append(SPACE, head, landed.clone()).await.unwrap(), Appended::Stored);
    }

    let head = landed.head_after(head);
    assert_eq!(
        log.append(SPACE, head, Arc::new(with(head, &[3, 2], future))).await.unwrap(),
        Appended::Repeated
    );
    assert_eq!(log.receipts(SPACE, vec![[3; 16]]).await.unwrap(), [None]);
    store(log, head, Batch { unless_repeated: false, ..with(head, &[3, 2], future) }).await;
}

pub async fn receipts_land_with_their_batch_and_expire(log: &dyn Log) {
    let reply = Bytes::from_static(BODY);
    let receipt = |id, expires| Receipt { id: [id; 16], reply: reply.clone(), expires };
    let receipts = vec![receipt(1, log.now() + HOUR), receipt(2, log.now() - HOUR)];
    store(log, Cursor::ORIGIN, Batch { receipts, ..batch(Cursor::ORIGIN, &[""]) }).await;
    let loser = Batch { receipts: vec![receipt(3, log.now() + HOUR)], ..batch(Cursor::ORIGIN, &[""]) };
    log.append(SPACE, Cursor::ORIGIN, Arc::new(loser)).await.unwrap();

    let found = log.receipts(SPACE, vec![[1; 16], [2; 16], [3; 16]]).await.unwrap();
    assert_eq!(found, [Some(reply), None, None]);
    assert_eq!(log.receipts(&"another".into(), vec![[1; 16]]).await.unwrap(), [None]);
}

pub async fn the_first_proposal_of_a_setting_wins(log: &dyn Log) {
    assert_eq!(log.set_once("key", "first".into()).await.unwrap(), "first");
    assert_eq!(log.set_once("key", "second".into()).await.unwrap(), "first");
}

pub fn chunk_of(blob: &str, place: u32) -> ChunkId {
    ChunkId { space: SPACE.clone(), blob: blob.into(), place }
}

pub async fn a_batch_keeps_and_deletes_blobs_only_if_it_lands(log: &dyn Log) {
    let held = async |blob| log.chunk(chunk_of(blob, 1)).await.unwrap();
    let with = |head, blobs| Batch { blobs, ..batch(head, &[""]) };
    for blob in ["kept", "lost", "brief"] {
        log.stage(chunk_of(blob, 0), "first".into()).await.unwrap();
        log.stage(chunk_of(blob, 1), BODY.into()).await.unwrap();
    }
    let fates =
        vec![BlobFate::Keep("kept".into()), BlobFate::Keep("brief".into()), BlobFate::Delete("brief".into())];
    let head = store(log, Cursor::ORIGIN, with(Cursor::ORIGIN, fates)).await[1];
    let stale = with(Cursor::ORIGIN, vec![BlobFate::Keep("lost".into()), BlobFate::Delete("kept".into())]);
    assert_eq!(log.append(SPACE, Cursor::ORIGIN, Arc::new(stale)).await.unwrap(), Appended::Conflict);

    assert_eq!(log.bulk().extent(SPACE).await.unwrap().blobs, ["kept"]);
    log.discard(SPACE, &"kept".into()).await.unwrap();
    log.discard(SPACE, &"lost".into()).await.unwrap();
    assert_eq!(
        [held("kept").await, held("lost").await, held("brief").await],
        [Some(BODY.into()), None, None]
    );
    store(log, head, with(head, vec![BlobFate::Delete("kept".into())])).await;
    assert_eq!(held("kept").await, None);
    assert!(log.bulk().extent(SPACE).await.unwrap().blobs.is_empty());
}

pub async fn a_rewrite_changes_one_body_if_it_is_still_what_was_read(log: &dyn Log) {
    let at = store(log, Cursor::ORIGIN, batch(Cursor::ORIGIN, &["a", "a b", "a"])).await;
    let all = async |topic| log.read(SPACE, query(topic, Span::Oldest)).await.unwrap().unwrap().records;
    let mut records = all("a").await;
    let stranger = Record { cursor: Cursor::new(2, at[2].check() ^ 1), ..records[1].clone() };
    assert!(!log.rewrite(SPACE, stranger, "other".into()).await.unwrap());
    assert!(log.rewrite(SPACE, records[1].clone(), "a longer\nbody".into()).await.unwrap());
    assert!(!log.rewrite(SPACE, records[1].clone(), "stale".into()).await.unwrap());
    log.scrub(SPACE).await.unwrap();

    records[1].body = "a longer\nbody".into();
    assert_eq!((all("a").await, all("b").await), (records.clone(), vec![records[1].clone()]));
}

pub async fn spaces_are_listed_by_name(log: &dyn Log) {
    for space in ["b:2", "b-1", "a", "b:10", "c*"] {
        log.append(&space.into(), Cursor::ORIGIN, Arc::new(batch(Cursor::ORIGIN, &[""]))).await.unwrap();
    }
    let listed = async |prefix, after, limit| log.bulk().spaces(prefix, after, limit).await.unwrap();
    assert_eq!(listed("", "", 3).await, ["a", "b-1", "b:10"]);
    assert_eq!(listed("b", "b-1", 3).await, ["b:10", "b:2"]);
    assert!(listed("*", "", 3).await.is_empty());
}

pub async fn an_extent_says_what_is_kept(log: &dyn Log) {
    let extent = async || log.bulk().extent(SPACE).await.unwrap();
    let (floor, head, blobs) = (Cursor::ORIGIN, Cursor::ORIGIN, vec![]);
    let empty = Extent { floor, head, bytes: 0, uncounted: 0, is_deleted: false, last_at: None, blobs };
    assert_eq!(extent().await, empty);
    let written = batch(Cursor::ORIGIN, &["", "", "", "", "~"]);
    let last_at = Some(written.now);
    let at = store(log, Cursor::ORIGIN, written).await;
    store(log, at[5], upkeep(at[5], Retention { events: 1, ..KEEP_ALL })).await;
    let kept = Extent { floor: at[3], head: at[5], bytes: 20, uncounted: 1, last_at, blobs: vec![], ..empty };
    assert_eq!(extent().await, kept);
    store(log, at[5], upkeep(at[5], Retention { bytes: 0, ..KEEP_ALL })).await;
    assert_eq!(extent().await, Extent { floor: at[5], head: at[5], ..empty });
}

pub async fn slices_lead_back_to_the_floor_and_rebuild_the_log(log: &dyn Log) {
    let mut written = batch(Cursor::ORIGIN, &["a b"; 1005]);
    written.records[3].1 = ["é 100%\n".into()].into_iter().collect();
    written.records[4].1.clear();
    let (records, oldest) = (written.records.clone(), Some(written.now));
    let at = store(log, Cursor::ORIGIN, written).await;
    store(log, at[1005], upkeep(at[2], Retention { events: 0, ..KEEP_ALL })).await;

    let slice = async |through| log.bulk().slice(SPACE, through).await.unwrap();
    let (newer, older) = (slice(at[1005]).await.unwrap(), slice(at[5]).await.unwrap());
    assert_eq!(newer, Slice { after: at[5], records: records[5..].into() });
    assert_eq!(older, Slice { after: at[2], records: records[2..5].into() });
    assert_eq!(slice(at[2]).await, Ok(Slice { after: at[2], records: vec![] }));
    assert_eq!(slice(at[1]).await, Err(Lost::Expired));
    assert_eq!(slice(Cursor::new(3, !at[3].check())).await, Err(Lost::Rewritten));

    let record = async |seq| log.bulk().record(SPACE, seq).await.unwrap();
    assert_eq!(
        [record(2).await, record(4).await, record(1006).await],
        [None, Some(records[3].clone()), None]
    );

    let copy = &SpaceId::from("copy");
    for slice in [&newer, &newer, &older, &older] {
        assert_eq!(log.bulk().prepend(copy, slice).await.unwrap(), Appended::Stored);
    }
    assert_eq!(log.bulk().prepend(copy, &newer).await.unwrap(), Appended::Conflict);
    assert_eq!(log.bulk().extent(copy).await.unwrap(), log.bulk().extent(SPACE).await.unwrap());
    assert_eq!(
        log.ages("co", "", 9).await.unwrap(),
        [(copy.clone(), Age { oldest, is_trimmed: true, is_expiring: false })]
    );
    let filed = async |space| log.read(space, query("b", Span::Oldest)).await.unwrap();
    assert_eq!(filed(copy).await, filed(SPACE).await);
}

pub async fn all_receipts_and_settings_can_be_listed(log: &dyn Log) {
    let receipt = |id: u128, expires| Receipt { id: id.to_be_bytes(), reply: BODY.into(), expires };
    let live = Vec::from_iter((0..2500).map(|id| receipt(id, log.now() + HOUR)));
    let receipts = [&live[..], &[receipt(u128::MAX, log.now() - HOUR)]].concat();
    store(log, Cursor::ORIGIN, Batch { receipts, ..Batch::default() }).await;
    log.set_once("key", BODY.into()).await.unwrap();

    let mut listed: Vec<_> = log.bulk().all_receipts().try_collect().await.unwrap();
    listed.sort_by_key(|(_, receipt)| receipt.id);
    listed.dedup();
    assert!(listed.into_iter().eq(live.into_iter().map(|receipt| (SPACE.clone(), receipt))));
    assert_eq!(log.bulk().settings().await.unwrap(), [("key".into(), BODY.into())]);
}
