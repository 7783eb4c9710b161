//! The rules of entries, producers and presence, on a clock that the tests move.

use std::{sync::Arc, time::Duration};

use serde_json::{Value, json};
use tidewire_core::{
    Result,
    access::Credential,
    json,
    space::{Policy, StateMachine, Tx, Version},
};
use tidewire_log::Retention;
use tidewire_protocol::{Status, Timestamp};

use crate::{
    Channel, Event, Rules,
    entries::Writer,
    event::{self, Action, Change, Published},
    presence,
    producers::Sequence,
    snapshot, writing,
};

const DAY: u64 = 24 * 3600;
const BACKEND: Writer =
    Writer { publishes: true, has_share: false, cancels: false, manages: false, max_text_bytes: 1 << 20 };
const SIGNED_IN: Writer = Writer { has_share: true, ..BACKEND };

struct Chat {
    version: Arc<Version<Channel>>,
    now: Timestamp,
    up_since: Timestamp,
}

fn set(data: impl serde::Serialize, lease: Option<u16>) -> Action {
    Action::Set { data: json::raw(&data).into(), lease }
}

fn append(text: &str, lease: Option<u16>) -> Action {
    Action::Append { data: json::raw(&text).into(), lease, half: None }
}

fn done() -> Action {
    Action::End { status: Status::Done, data: event::null(), text: None }
}

#[track_caller]
fn assert_refused(outcome: Result<()>, code: &str, words: &str) {
    let refusal = outcome.unwrap_err();
    assert!(refusal.code == code && refusal.message.contains(words), "{refusal:?}");
}

impl Chat {
    fn new() -> Self {
        let (mut version, age) = (Version::default(), Duration::from_secs(30 * DAY));
        Rules::new(&[], Retention { events: u64::MAX, bytes: u64::MAX, age })
            .configure("channel:a", &mut version.state);
        Self { version: version.into(), now: Timestamp::default(), up_since: Timestamp::default() }
    }

    fn run(&mut self, rule: impl FnOnce(&mut Tx<Channel>) -> Result<()>) -> Result<()> {
        let mut tx = Tx::new(self.version.clone(), self.now);
        let outcome = tx.attempt(rule);
        Channel::trim(&mut tx);
        self.version = tx.finish().0.into();
        outcome
    }

    fn pass(&mut self, seconds: u64) {
        let (end, up_since) = (self.now + Duration::from_secs(seconds), self.up_since);
        while let Some(due) = self.version.state.deadline(up_since).filter(|&due| due <= end) {
            self.now = self.now.max(due);
            let expire = |tx: &mut Tx<Channel>| {
                Channel::expire(tx, up_since);
                Ok(())
            };
            self.run(expire).unwrap();
        }
        self.now = end;
    }

    fn write_as(&mut self, (writer, sub): (Writer, &str), key: &str, action: Action) -> Result<()> {
        let change = Change {
            key: key.into(),
            action,
            name: None,
            by: Some(sub.into()),
            by_hub: false,
            producer: None,
        };
        self.run(|tx| writing::publish(tx, writer, &[Event::Entry(change.into())], None))
    }

    fn write(&mut self, key: &str, action: Action) -> Result<()> {
        self.write_as((BACKEND, "backend"), key, action)
    }

    fn produce(&mut self, id: &str, seq: u64) -> Result<()> {
        let (data, producer) = (json::raw(&seq), Some(Sequence::new(&Credential::Admin, id, 0, seq).into()));
        let event = Published { name: "message".into(), data, by: None, encoding: None, producer };
        self.run(|tx| writing::publish(tx, BACKEND, &[Event::Published(event.into())], None))
    }

    fn attend(&mut self, sub: &str, data: &str) -> Result<()> {
        self.run(|tx| presence::attend(tx, &sub.into(), &json::raw(&data).into()))
    }

    fn entry(&self, key: &str) -> Value {
        json!(snapshot::of(&self.version.state))["entries"][key].take()
    }
}

#[test]
fn a_streaming_entry_lasts_a_minute_from_its_last_write_unless_it_names_a_lease() {
    let mut chat = Chat::new();
    chat.write("default", append("So", None)).unwrap();
    chat.write("named", append("So", Some(100))).unwrap();
    chat.write("plain", set(1, None)).unwrap();
    chat.pass(59);
    chat.write("default", append("", None)).unwrap();
    chat.write("named", set("renewed", None)).unwrap();
    let mut statuses_after = |seconds| {
        chat.pass(seconds);
        ["default", "named"].map(|key| chat.entry(key)["status"].take())
    };
    assert_eq!(statuses_after(59), ["streaming", "streaming"]);
    assert_eq!(statuses_after(1), ["abandoned", "streaming"]);
    assert_eq!(statuses_after(39), ["abandoned", "streaming"]);
    assert_eq!(statuses_after(1), ["abandoned", "abandoned"]);
    assert_eq!(
        (chat.entry("plain")["data"].take(), chat.version.state.deadline(chat.up_since)),
        (json!(1), None)
    );
}

#[test]
fn time_that_the_hub_was_away_does_not_count_towards_a_lease() {
    let mut chat = Chat::new();
    chat.write("long", set(true, Some(50))).unwrap();
    chat.pass(48);
    chat.write("typing", set(true, Some(5))).unwrap();
    chat.now = chat.now + Duration::from_secs(DAY);
    chat.up_since = chat.now;
    chat.pass(4);
    assert_eq!(chat.entry("typing")["data"], true);
    chat.pass(1);
    assert_eq!((chat.entry("typing"), chat.entry("long")["data"].take()), (Value::Null, json!(true)));
}

#[test]
fn what_the_hub_stores_by_itself_does_not_put_off_expiry() {
    let mut chat = Chat::new();
    chat.pass(5);
    chat.write("a", append("So", None)).unwrap();
    let written = chat.now;
    chat.pass(100);
    chat.attend("ada", "here").unwrap();
    assert_eq!((chat.version.head.cursor.seq(), chat.version.state.written_at()), (3, Some(written)));
}

#[test]
fn a_full_channel_gives_up_its_oldest_ended_entries_and_no_others() {
    let mut chat = Chat::new();
    (0..10_000).for_each(|key| chat.write(&key.to_string(), set(key, None)).unwrap());
    assert_refused(chat.write("new", set(1, None)), "entries_full", "10000 entries");
    chat.write("7", set("changed", None)).unwrap();
    ["9", "3"].into_iter().for_each(|key| chat.write(key, done()).unwrap());
    chat.write("new", set(1, None)).unwrap();
    assert_eq!(["9", "3", "new"].map(|key| chat.entry(key).is_null()), [true, false, false]);
}

#[test]
fn a_signed_in_user_has_a_share_of_the_entries_and_makes_room_only_among_its_own() {
    let (mut chat, ada, eve) = (Chat::new(), (SIGNED_IN, "ada"), (SIGNED_IN, "eve"));
    chat.write_as(ada, "hers", append("So", None)).unwrap();
    chat.write_as(ada, "hers", done()).unwrap();
    (0..100).for_each(|key| chat.write_as(eve, &key.to_string(), set(key, None)).unwrap());
    assert_refused(chat.write_as(eve, "more", set(1, None)), "entries_full", "one signed-in user is 100");
    chat.write_as(eve, "5", done()).unwrap();
    chat.write_as(eve, "more", set(1, None)).unwrap();
    assert_refused(
        chat.write_as(ada, "big", set("x".repeat(256 << 10), None)),
        "entries_full",
        "262144 bytes",
    );
    assert_eq!(["5", "hers"].map(|key| chat.entry(key).is_null()), [true, false]);
}

#[test]
fn a_text_and_a_channel_are_limited_in_bytes_and_a_full_answer_can_still_be_ended() {
    let (mut chat, whole) = (Chat::new(), "x".repeat(1 << 20));
    ["a", "b", "c"].into_iter().for_each(|key| chat.write(key, append(&whole, None)).unwrap());
    assert_refused(chat.write("a", append("x", None)), "text_too_long", "1048576");
    assert_refused(chat.write("d", append(&whole, None)), "entries_full", "4194304 bytes");
    chat.write("a", done()).unwrap();
    chat.write("d", append(&whole, None)).unwrap();
}

#[test]
fn an_ended_entry_goes_when_its_end_has_aged_out() {
    let mut chat = Chat::new();
    ["ended", "plain"].into_iter().for_each(|key| chat.write(key, set(1, None)).unwrap());
    chat.write("ended", done()).unwrap();
    for (seconds, is_gone) in [(30 * DAY, false), (1, true)] {
        chat.pass(seconds);
        chat.run(|_| Ok(())).unwrap();
        assert_eq!(["ended", "plain"].map(|key| chat.entry(key).is_null()), [is_gone, false]);
    }
}

#[test]
fn a_caller_has_a_thousand_producers_each_for_seven_idle_days() {
    let mut chat = Chat::new();
    (0..1000).for_each(|id| chat.produce(&id.to_string(), 0).unwrap());
    chat.pass(7 * DAY - 1);
    assert_refused(chat.produce("more", 0), "too_many_producers", "1000");
    chat.produce("0", 1).unwrap();
    chat.pass(1);
    assert_refused(chat.produce("1", 1), "sequence_gap", "is 0");
    chat.produce("more", 0).unwrap();
    chat.produce("0", 2).unwrap();
}

#[test]
fn a_producer_that_was_at_work_is_refused_for_ten_minutes_after_a_deletion() {
    let mut chat = Chat::new();
    chat.produce("idle", 0).unwrap();
    chat.pass(600);
    chat.produce("busy", 0).unwrap();
    chat.version =
        Version { state: chat.version.state.after_deletion(chat.now), ..Version::default() }.into();
    chat.produce("idle", 0).unwrap();
    chat.pass(599);
    assert_refused(chat.produce("busy", 0), "stream_deleted", "a new epoch");
    chat.pass(1);
    assert_refused(chat.produce("busy", 1), "sequence_gap", "deleted");
    chat.produce("busy", 0).unwrap();
}

#[test]
fn presence_changes_once_a_second_and_is_limited_in_members_and_bytes() {
    let mut chat = Chat::new();
    chat.attend("ada", "here").unwrap();
    chat.attend("ada", "here").unwrap();
    assert_refused(chat.attend("ada", "busy"), "rate_limited", "a second");
    chat.pass(1);
    chat.attend("ada", "busy").unwrap();
    assert_eq!(chat.version.head.cursor.seq(), 2);

    (1..10_000).for_each(|sub| chat.attend(&sub.to_string(), "").unwrap());
    assert_refused(chat.attend("bob", ""), "presence_full", "10000");
    let (mut chat, large) = (Chat::new(), "x".repeat(1018));
    (1000..2024).for_each(|sub| chat.attend(&sub.to_string(), &large).unwrap());
    assert_refused(chat.attend("bob", ""), "presence_full", "1048576 bytes");
}
