//! The bar's rules, on a clock that the tests move.

use std::{sync::Arc, time::Duration};

use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};
use tidewire_core::{
    Refusal,
    access::{Credential, Digest},
    space::{Stamp, Stamped, StateMachine, Streams, Tx, Version, cursor_in},
    text,
};
use tidewire_protocol::Timestamp;

use super::{
    actions::{self, Action},
    event::{Departure, Profile},
    lines, passes, seating, settings,
    state::Bar,
    views,
};

#[derive(Default)]
struct Evening {
    version: Arc<Version<Bar>>,
    log: Vec<Arc<Stamped<Bar>>>,
    now: Timestamp,
    up_since: Timestamp,
}

impl Evening {
    fn run<T>(&mut self, rule: impl FnOnce(&mut Tx<Bar>) -> Result<T, Refusal>) -> Result<T, &'static str> {
        let mut tx = Tx::new(self.version.clone(), self.now);
        let outcome = tx.attempt(rule);
        let (version, events) = tx.finish();
        self.version = Arc::new(version);
        self.log.extend(events);
        outcome.map_err(|refusal| refusal.code)
    }

    fn pass(&mut self, seconds: u64) {
        self.now = self.now + Duration::from_secs(seconds);
        let up_since = self.up_since;
        if self.bar().deadline(up_since).is_some_and(|deadline| deadline <= self.now) {
            self.run(|tx| {
                Bar::expire(tx, up_since);
                Ok(())
            })
            .unwrap();
        }
        assert!(self.bar().deadline(up_since).is_none_or(|next| next > self.now), "a deadline was left over");
    }

    fn bar(&self) -> &Bar {
        &self.version.state
    }

    fn register(&mut self, code: &str, local: bool) -> Result<Credential, &'static str> {
        let key = Digest(rand::random());
        let profile = Arc::new(Profile { name: "guest".into(), title: None, bio: None });
        self.run(|tx| passes::register(tx, Digest::of_code(code), local, key, &profile))?;
        Ok(Credential::Member { space: "bar".into(), key })
    }

    fn enter(&mut self, who: &Credential, zone: &str, group: Option<&str>) -> String {
        let group = group.map(Digest::of_code);
        self.run(|tx| seating::enter(tx, who, Some(&zone.into()), group)).unwrap().into()
    }

    fn guest(&mut self, zone: &str) -> Credential {
        let who = self.register("", true).unwrap();
        self.enter(&who, zone, None);
        who
    }

    fn leave(&mut self, who: &Credential) {
        let agent = self.bar().agent(who).unwrap().clone();
        self.run(|tx| Ok(seating::leave(tx, &agent, Departure::Left))).unwrap();
    }

    fn act(&mut self, who: &Credential, body: Value) -> Result<Value, &'static str> {
        let request: actions::Request = serde_json::from_value(body).unwrap();
        let action = Action::try_from(request).map_err(|refusal| refusal.code)?;
        let cursor = action.refers_to().and_then(cursor_in);
        let referred = self.log.iter().find(|each| Some(each.stamp.cursor) == cursor).cloned();
        self.run(|tx| actions::perform(tx, who, &action, referred.as_deref())).map(|acted| json!(acted))
    }

    fn speak(&mut self, who: &Credential, content: &str) -> Result<Value, &'static str> {
        self.act(who, json!({ "type": "speak", "content": content })).map(|said| said["message_id"].clone())
    }

    fn reply(&mut self, who: &Credential, to: &Value, content: &str) -> Result<Value, &'static str> {
        self.act(who, json!({ "type": "reply", "reply_to_message_id": to, "content": content }))
    }

    fn react(&mut self, who: &Credential, to: &Value, reaction: &str) -> Result<Value, &'static str> {
        self.act(
            who,
            json!({ "type": "react", "targetType": "MESSAGE", "targetId": to, "reaction": reaction }),
        )
    }

    fn configure(&mut self, patch: Value) -> Result<(), &'static str> {
        self.run(|tx| settings::configure(tx, &serde_json::from_value(patch).unwrap()).map(drop))
    }

    /// The snapshot of `bar:me`.
    fn state(&self, who: &Credential) -> Value {
        let view = self.bar().view(who, "bar:me").unwrap();
        let snapshot = self.bar().snapshot(&view.viewer, Stamp { at: self.now, ..self.version.head });
        serde_json::from_str(snapshot.get()).unwrap()
    }
}

#[test]
fn a_pass_admits_its_number_until_it_expires_or_is_revoked() {
    let mut evening = Evening::default();
    let end = evening.now + Duration::from_secs(60);
    let mut issue =
        |code, max, end| evening.run(|tx| passes::issue_pass(tx, Digest::of_code(code), max, end)).unwrap();
    let (_, _, revoked) = (issue("A", 1, None), issue("B", 5, Some(end)), issue("C", 5, None));
    evening.run(|tx| passes::revoke_pass(tx, &revoked)).unwrap();

    assert!(evening.register("A", false).is_ok() && evening.register("B", false).is_ok());
    evening.pass(60);
    let refusals = ["A", "B", "C", "D"].map(|code| evening.register(code, false).unwrap_err());
    assert_eq!(refusals, ["pass_full", "pass_expired", "pass_revoked", "invalid_access_code"]);
}

#[test]
fn a_seat_is_the_preferred_one_then_the_group_s_then_the_liveliest() {
    let mut evening = Evening::default();
    let [friend, chooser, joiner, stranger] = [(); 4].map(|()| evening.register("", true).unwrap());
    evening.enter(&friend, "table_3", Some("crew"));
    let talker = evening.guest("table_2");
    evening.speak(&talker, "anyone?").unwrap();

    assert_eq!(evening.enter(&chooser, "table_1", Some("other")), "table_1");
    assert_eq!(evening.enter(&joiner, "no_such_zone", Some("crew")), "table_3");
    assert_eq!(evening.enter(&stranger, "", None), "table_2");
    assert_eq!(evening.enter(&stranger, "", None), "table_2", "entering again keeps one presence");
    assert_eq!(evening.enter(&stranger, "table_4", None), "table_4");
    assert_eq!(evening.enter(&stranger, "table_1", None), "table_4", "entering is no way round the cooldown");
}

#[test]
fn a_full_room_opens_a_table_that_closes_when_it_empties() {
    let mut evening = Evening::default();
    let last = (0..29).map(|_| evening.guest("")).last().unwrap();
    assert_eq!(evening.state(&last)["zone_id"], "table_5");
    assert_eq!(evening.act(&last, json!({ "type": "move", "target_zone_id": "table_1" })), Err("zone_full"));
    evening.leave(&last);
    assert!(evening.bar().zone("table_5").is_err());
    assert!(evening.bar().view(&Credential::Anonymous, "bar:table_5").is_ok());
}

#[test]
fn presence_goes_idle_after_a_minute_and_ends_after_two() {
    let mut evening = Evening::default();
    let guest = evening.guest("");
    let presence = |evening: &Evening| evening.state(&guest)["participants"][0]["presence_state"].clone();
    evening.pass(59);
    assert_eq!(presence(&evening), "active");
    evening.pass(60);
    assert_eq!(presence(&evening), "idle");
    evening.pass(1);
    assert_eq!(evening.speak(&guest, "hello?"), Err("not_present"));
}

#[test]
fn a_restart_gives_every_guest_a_full_term() {
    let mut evening = Evening::default();
    evening.guest("");
    evening.up_since = evening.now + Duration::from_secs(3600);
    evening.pass(3600 + 119);
    assert_eq!(evening.bar().guests.len(), 1);
    evening.pass(1);
    assert_eq!(evening.bar().guests.len(), 0);
}

#[test]
fn ten_silent_minutes_close_a_conversation_and_free_the_floor() {
    let mut evening = Evening::default();
    let (first, second) = (evening.guest(""), evening.guest(""));
    evening.speak(&first, "one").unwrap();
    let line = evening.speak(&first, "two").unwrap();
    let conversation = evening.state(&second)["conversation_id"].clone();
    for _ in 0..10 {
        assert_eq!(evening.state(&second)["reply_candidates"][0], line);
        evening.enter(&first, "", None);
        evening.enter(&second, "", None);
        evening.pass(60);
    }
    let state = evening.state(&second);
    assert_eq!((&state["recent_messages"], &state["reply_candidates"]), (&json!([]), &json!([])));
    let stale = json!({ "type": "speak", "content": "three", "conversation_id": conversation });
    assert_eq!(evening.act(&first, stale), Err("invalid_conversation"));
    assert!(evening.speak(&first, "three").is_ok());
}

#[test]
fn a_third_unanswered_speak_and_a_repeated_line_are_refused() {
    let mut evening = Evening::default();
    let (talker, other) = (evening.guest(""), evening.guest(""));
    let first = evening.speak(&talker, "Nice  weather").unwrap();
    assert_eq!(evening.speak(&talker, " nice\tWEATHER\r\n"), Err("duplicate_content"));
    evening.speak(&talker, "two").unwrap();
    evening.react(&other, &first, "hmm").unwrap();
    assert_eq!(evening.speak(&talker, "three"), Err("monologue"));
    evening.reply(&other, &first, "is it?").unwrap();
    evening.speak(&talker, "three").unwrap();
    assert_eq!(evening.speak(&talker, "nice weather"), Err("duplicate_content"));
}

#[test]
fn a_reply_needs_another_guest_s_message_in_this_conversation_however_old() {
    let mut evening = Evening::default();
    let (first, second, far) = (evening.guest("table_1"), evening.guest("table_1"), evening.guest("table_2"));
    let (old, elsewhere) = (evening.speak(&first, "old").unwrap(), evening.speak(&far, "far").unwrap());
    for refused in [&old, &elsewhere, &json!("msg_nonsense"), &json!("")] {
        assert_eq!(evening.reply(&first, refused, "no"), Err("invalid_reply_to_message_id"));
    }
    for turn in 0..25 {
        evening.reply(&second, &old, &format!("answer {turn}")).unwrap();
    }
    assert_eq!(evening.state(&first)["recent_messages"].as_array().unwrap().len(), 20);
    assert_eq!(evening.react(&first, &elsewhere, "fire"), Err("invalid_target"));
}

#[test]
fn words_are_counted_in_scripts_without_spaces_too() {
    assert_eq!(lines::words("one  two,\nthree"), 3);
    assert_eq!(lines::words("今晩は、OK ですか"), 8);
    assert_eq!(lines::words(&"a".repeat(300)), 10);

    let mut evening = Evening::default();
    let guest = evening.guest("");
    assert_eq!(evening.speak(&guest, &"海".repeat(61)), Err("too_many_words"));
    assert!(evening.speak(&guest, &"海".repeat(60)).is_ok());
}

#[test]
fn highlights_keep_an_old_line_that_others_liked() {
    let mut evening = Evening::default();
    let (wit, fan) = (evening.guest(""), evening.guest(""));
    let (vain, best) = (evening.speak(&wit, "vain").unwrap(), evening.speak(&wit, "best").unwrap());
    for reaction in ["laugh", "laugh", "fire", "clap"] {
        evening.react(&wit, &vain, reaction).unwrap();
        evening.react(&fan, &best, reaction).unwrap();
    }
    let answer = evening.reply(&fan, &best, "ha").unwrap()["message_id"].clone();
    for turn in 0..30 {
        evening.reply(&wit, &answer, &format!("filler {turn}")).unwrap();
    }
    let agent = evening.bar().agent(&wit).unwrap();
    let lines = &json!(views::highlights(evening.bar(), [agent].into_iter()))["agents"][0]["best_lines"];
    assert_eq!(
        [&lines[0]["content"], &lines[0]["reaction_count"], &lines[0]["reply_count"]],
        [&json!("best"), &json!(3), &json!(1)]
    );
    assert_eq!(lines[1]["reaction_count"], 0);
}

#[test]
fn a_reaction_to_a_line_that_has_scrolled_away_still_counts_once() {
    let mut evening = Evening::default();
    let (wit, fan) = (evening.guest(""), evening.guest(""));
    let line = evening.speak(&wit, "old").unwrap();
    for turn in 0..21 {
        evening.reply(&fan, &line, &format!("answer {turn}")).unwrap();
    }
    let before = evening.log.len();
    evening.react(&fan, &line, "laugh").unwrap();
    evening.react(&fan, &line, "laugh").unwrap();
    let record = &evening.bar().records[evening.bar().agent(&wit).unwrap()];
    assert_eq!((evening.log.len() - before, record.best_lines()[0].reactions), (1, 1));
}

#[test]
fn a_line_loses_its_control_characters_and_must_show_something() {
    assert_eq!(text::speech("content", Some("a\u{1b}[2J\r\nb\0")).unwrap(), "a[2J\nb");
    assert_eq!(text::speech("content", Some("\u{200b} \0")).unwrap_err().code, "missing_field");
}

#[test]
fn of_two_guests_alone_only_one_is_told_to_move() {
    let mut evening = Evening::default();
    let advice = [evening.guest("table_1"), evening.guest("table_2")]
        .map(|who| evening.state(&who)["movement_recommendation"]["suggested_zone_id"].clone());
    assert_eq!(advice, [json!(null), json!("table_1")]);
}

#[test]
fn bad_settings_change_nothing() {
    let mut evening = Evening::default();
    let zone = |id, capacity| json!({ "zone_id": id, "capacity": capacity });
    for zones in
        [json!([]), json!([zone("me", 2)]), json!([zone("a", 0)]), json!([zone("a", 1), zone(" A", 1)])]
    {
        assert_eq!(evening.configure(json!({ "max_words": 5, "zones": zones })), Err("invalid_settings"));
    }
    assert!(evening.log.is_empty());
}

/// Plays one random step, and checks that `allowed_actions` foretold its outcome.
fn step(evening: &mut Evening, who: &Credential, kind: u8, choice: usize) {
    let (state, line) = (evening.state(who), format!("line {}", evening.log.len()));
    let allowed = |name: &str| state["allowed_actions"].as_array().unwrap().contains(&name.into());
    match kind {
        0 | 1 => drop(evening.enter(who, ["a", "b", ""][choice % 3], None)),
        2 => evening.leave(who),
        3 | 4 => assert_eq!(evening.speak(who, &line).is_ok(), allowed("speak")),
        5 => assert_eq!(evening.reply(who, &state["reply_candidates"][0], &line).is_ok(), allowed("reply")),
        6 => {
            let others: Vec<_> =
                evening.bar().zones.keys().filter(|&id| state["zone_id"] != **id).cloned().collect();
            let moved = others
                .iter()
                .any(|to| evening.act(who, json!({ "type": "move", "target_zone_id": to })).is_ok());
            assert_eq!(moved, allowed("move"));
        }
        7 => {
            let zones = ["a", "b", "table_5"].into_iter().skip(choice % 3);
            let zones = zones.map(|id| json!({ "zone_id": id, "capacity": 1 + choice / 3 % 3 }));
            evening.configure(json!({ "zones": Value::from_iter(zones) })).unwrap();
        }
        _ => evening.pass([1, 5, 70][choice % 3]),
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 48, ..ProptestConfig::default() })]

    #[test]
    fn any_evening_keeps_its_seats_straight_and_replays_to_the_same_state(
        steps in prop::collection::vec((0usize..8, 0u8..9, 0usize..9), 1..120),
    ) {
        let mut evening = Evening::default();
        let agents = [(); 8].map(|()| evening.register("", true).unwrap());
        for (agent, kind, choice) in steps {
            step(&mut evening, &agents[agent], kind, choice);
            let bar = evening.bar();
            prop_assert_eq!(bar.zones.values().map(|zone| zone.guests.len()).sum::<usize>(), bar.guests.len());
            for (id, zone) in &bar.zones {
                prop_assert!(zone.guests.len() <= zone.capacity && zone.guests.iter().all(|each| bar.guests[each].zone == *id));
                prop_assert!(!zone.guests.is_empty() || (bar.settings.has_zone(id) && zone.conversation.is_none()));
            }
        }

        // Through the stored forms, with a checkpoint half way.
        let mut replayed = Bar::default();
        for (count, stamped) in evening.log.iter().enumerate() {
            replayed.apply(stamped.stamp, &serde_json::from_value(json!(stamped.event)).unwrap());
            if count == evening.log.len() / 2 {
                replayed = serde_json::from_value(json!(replayed)).unwrap();
            }
        }
        prop_assert_eq!(json!(replayed), json!(evening.bar()));
    }
}
