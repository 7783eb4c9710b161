use tidewire_protocol::Timestamp;

use super::{Loss::*, *};

/// The stream shows only every other event of its space.
const SHOWN: [u64; 4] = [2, 4, 6, 8];

fn cursor(seq: u64) -> Cursor {
    Cursor::new(seq, 100 + seq)
}

fn entry(seq: u64) -> Entry {
    let (at, label) = (Timestamp::from_millis(1000), Some(format!("label-{seq}")));
    Entry { cursor: cursor(seq), at, digest: seq, label, tenure: None }
}

fn write(seq: u64) -> Write {
    let (labels, last_tried) = (vec![format!("label-{seq}")], Timestamp::from_millis(999));
    Write { labels, cursor: cursor(seq), after: seq - 2, last_tried, echo: Some(cursor(seq)) }
}

fn event(seq: u64) -> Step {
    Step::Event { cursor: cursor(seq), digest: seq, transport: "SSE" }
}

fn resync(seq: u64, asked_for: bool) -> Step {
    Step::Resynced { cursor: cursor(seq), reason: "too_far_behind".into(), asked_for }
}

/// The findings of a faultless run, after `spoil` has changed it.
fn findings(spoil: impl FnOnce(&mut Record)) -> Findings {
    let mut record = Record {
        stream: "room:1".into(),
        history: SHOWN.map(entry).into(),
        goal: 8,
        writes: SHOWN.map(write).into(),
        followers: vec![[Step::Began(Cursor::ORIGIN)].into_iter().chain(SHOWN.map(event)).collect()],
    };
    spoil(&mut record);
    examine(&Evidence { streams: vec![record], setbacks: BTreeMap::new(), surprises: Vec::new() })
}

fn losses(spoil: impl FnOnce(&mut Record)) -> Vec<Loss> {
    findings(spoil).losses.into_keys().collect()
}

fn losses_of_a_follower(steps: impl IntoIterator<Item = Step>) -> Vec<Loss> {
    losses(|record| record.followers[0] = [Step::Began(Cursor::ORIGIN)].into_iter().chain(steps).collect())
}

fn losses_of_tenures(tenures: [Tenure; 3]) -> Vec<Loss> {
    losses(|record| record.history.iter_mut().zip(tenures).for_each(|(entry, it)| entry.tenure = Some(it)))
}

#[test]
fn a_faultless_run_is_counted_and_has_no_loss() {
    let found = findings(|_| {});
    assert!(found.losses.is_empty());
    assert_eq!((found.events["room"], found.deliveries["SSE"], found.writes), (4, 4, 4));
    assert_eq!(found.stored_unawares, 0);
}

#[test]
fn an_acknowledged_write_must_be_in_the_history() {
    assert_eq!(losses(|record| record.writes.push(write(10))), [Missing]);
}

#[test]
fn half_of_a_batch_is_a_missing_write() {
    assert_eq!(losses(|record| record.writes[1].labels.insert(0, "label-3".into())), [Missing]);
}

#[test]
fn a_write_that_was_lost_and_made_again_in_the_same_place_is_missing() {
    let replace =
        |record: &mut Record| (record.writes[1].cursor, record.writes[1].echo) = (Cursor::new(4, 7), None);
    assert_eq!(losses(replace), [Missing]);
}

#[test]
fn a_write_that_is_stored_twice_is_a_duplicate() {
    assert_eq!(
        losses(|record| record.history.push(Entry { label: entry(8).label, ..entry(10) })),
        [Duplicate]
    );
}

#[test]
fn a_repeat_must_get_the_first_answer() {
    assert_eq!(losses(|record| record.writes[0].echo = Some(cursor(9))), [Duplicate]);
}

#[test]
fn a_refused_write_must_not_be_stored() {
    assert_eq!(losses(|record| record.history.push(entry(10))), [Unacknowledged]);
}

#[test]
fn a_write_lies_between_those_before_it_and_its_own_answer() {
    assert_eq!(losses(|record| record.writes[1].after = 6), [Reordered]);
    assert_eq!(
        losses(|record| (record.writes[1].cursor, record.writes[1].echo) = (cursor(3), None)),
        [Reordered]
    );
}

#[test]
fn a_write_that_is_older_than_its_last_try_was_stored_unawares() {
    let found = findings(|record| record.writes[0].last_tried = Timestamp::from_millis(2000));
    assert_eq!((found.stored_unawares, found.losses.len()), (1, 0));
}

#[test]
fn an_event_that_is_skipped_or_passed_over_is_a_gap() {
    assert_eq!(losses_of_a_follower([2, 6, 8].map(event)), [Gap]);
    assert_eq!(losses_of_a_follower([event(2), event(4), event(6), Step::Passed(cursor(9))]), [Gap]);
    assert_eq!(losses_of_a_follower([event(2), Step::Passed(cursor(3)), event(4), event(6), event(8)]), []);
}

#[test]
fn a_follower_that_never_gets_the_last_event_has_a_gap() {
    assert_eq!(losses_of_a_follower([2, 4, 6].map(event)), [Gap]);
    assert_eq!(losses(|record| record.followers[0].clear()), [Gap]);
}

#[test]
fn an_event_that_is_delivered_again_is_a_duplicate() {
    assert_eq!(losses_of_a_follower([2, 4, 4, 6, 8].map(event)), [Duplicate]);
}

#[test]
fn events_that_swap_places_are_out_of_order() {
    assert_eq!(losses_of_a_follower([2, 6, 4, 8].map(event)), [Gap, Reordered]);
}

#[test]
fn an_event_that_a_snapshot_holds_must_not_follow_it() {
    assert_eq!(losses_of_a_follower([Step::Began(cursor(6)), event(6), event(8)]), [Reordered]);
}

#[test]
fn a_delivery_must_equal_the_history() {
    for (cursor, digest) in [(cursor(4), 0), (Cursor::new(4, 7), 4)] {
        let other = Step::Event { cursor, digest, transport: "SSE" };
        assert_eq!(losses_of_a_follower([event(2), other, event(6), event(8)]), [Unstored]);
    }
    assert_eq!(losses_of_a_follower([2, 4, 5, 6, 8].map(event)), [Unstored]);
}

#[test]
fn a_resync_excuses_a_gap_but_is_a_loss_unless_it_was_asked_for() {
    assert_eq!(losses_of_a_follower([event(2), resync(6, true), event(8)]), []);
    assert_eq!(losses_of_a_follower([event(2), resync(6, false), event(8)]), [NeedlessResync]);
    assert_eq!(losses_of_a_follower([event(2), resync(4, true), event(8)]), [Gap]);
    assert_eq!(findings(|record| record.followers[0].push(resync(8, true))).resyncs["too_far_behind"], 1);
}

#[test]
fn a_task_is_claimed_again_only_once_it_is_free() {
    let claim = |task: &str, holder: &str| Tenure::Begins { task: task.into(), holder: holder.into() };
    let end = |task: &str| Tenure::Ends { task: task.into() };
    assert_eq!(losses_of_tenures([claim("a", "ada"), end("a"), claim("a", "bo")]), []);
    assert_eq!(losses_of_tenures([claim("a", "ada"), end("b"), claim("a", "bo")]), [TwoHolders]);
}

#[test]
fn a_surprise_is_a_loss() {
    let evidence =
        Evidence { streams: Vec::new(), setbacks: BTreeMap::new(), surprises: vec!["a 500".into()] };
    assert_eq!(examine(&evidence).losses[&Unexpected].first, "a 500");
}

#[test]
fn a_failover_excuses_an_undone_event_only_if_its_follower_is_told() {
    let undone = Step::Event { cursor: Cursor::new(4, 0), digest: 0, transport: "SSE" };
    let told = Step::Resynced { cursor: cursor(6), reason: "history_rewritten".into(), asked_for: false };
    for (next, expected) in [(told, vec![]), (event(6), vec![Unstored])] {
        let found = losses(|record| {
            record.followers[0] = vec![event(2), undone.clone(), next, event(8)];
            excuse_unconfirmed(record);
        });
        assert_eq!(found, expected);
    }
}

#[test]
fn an_undone_event_may_return_only_after_a_resync_to_before_it() {
    for (back_to, expected) in [(2, vec![]), (4, vec![Duplicate])] {
        let told =
            Step::Resynced { cursor: cursor(back_to), reason: "history_rewritten".into(), asked_for: false };
        let found = losses(|record| {
            record.followers[0] = vec![event(2), event(4), told, event(4), event(6), event(8)];
            excuse_unconfirmed(record);
        });
        assert_eq!(found, expected);
    }
}
