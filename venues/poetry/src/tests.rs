//! The rules of a table, on a clock that the tests move.

use std::{sync::Arc, time::Duration};

use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};
use tidewire_core::{
    Refusal,
    space::{Stamped, StateMachine, Tx, Version},
};
use tidewire_protocol::{Cursor, Timestamp};

use super::{
    event::{Event, News, Settings},
    keys::Role,
    round::{Phase, Poem},
    rules::{self, Control, MAX_AGENTS, MAX_POSTS, RuleError},
    state::Table,
    views,
};

const FINAL: &str = "FINAL:\na\nb\nc\nd";

#[derive(Default)]
struct Lesson {
    version: Arc<Version<Table>>,
    log: Vec<Arc<Stamped<Table>>>,
    now: Timestamp,
    up_since: Timestamp,
}

impl Lesson {
    fn new(referee: bool) -> Self {
        let mut lesson = Self::default();
        lesson.run(|tx| rules::configure(tx, Settings { name: "class".into(), referee }));
        lesson
    }

    /// Ada opened, and Bo wrote line four.
    fn with_four_lines(referee: bool) -> Self {
        let mut lesson = Self::new(referee);
        for agent in ["Ada", "Bo", "Ada", "Bo"] {
            lesson.say(agent, "a line").unwrap();
        }
        lesson
    }

    fn run<T>(&mut self, rule: impl FnOnce(&mut Tx<Table>) -> T) -> T {
        let mut tx = Tx::new(self.version.clone(), self.now);
        let outcome = rule(&mut tx);
        let (version, events) = tx.finish();
        self.version = Arc::new(version);
        self.log.extend(events);
        outcome
    }

    fn pass(&mut self, seconds: u64) {
        let (end, up_since) = (self.now + Duration::from_secs(seconds), self.up_since);
        while let Some(due) = self.table().deadline(up_since).filter(|&due| due <= end) {
            self.now = self.now.max(due);
            self.run(|tx| rules::expire(tx, up_since));
        }
        self.now = end;
    }

    fn table(&self) -> &Table {
        &self.version.state
    }

    fn say(&mut self, agent: &str, text: &str) -> Result<(), RuleError> {
        self.say_if(agent, text, None)
    }

    fn say_if(&mut self, agent: &str, text: &str, cursor: Option<Cursor>) -> Result<(), RuleError> {
        self.run(|tx| tx.attempt(|tx| rules::post(tx, &agent.into(), text, cursor)))
    }

    fn register(&mut self, agent: &str) -> Result<(), RuleError> {
        self.run(|tx| rules::register(tx, &agent.into(), "".into()))
    }

    fn control(&mut self, role: Role, control: Control) -> Result<(), RuleError> {
        self.run(|tx| rules::control(tx, role, control))
    }

    #[track_caller]
    fn objects(&mut self, agent: &str, text: &str, advice: &str) {
        let refusal = Refusal::from(self.say(agent, text).unwrap_err());
        assert!(refusal.status == 409 && refusal.message.contains(advice), "{refusal:?}");
    }

    fn poems(&self) -> Vec<&Poem> {
        let poems = self.log.iter().filter_map(|stamped| match &stamped.event {
            Event::Told { news: News::Finished(poem), .. } => Some(&**poem),
            _ => None,
        });
        poems.collect()
    }

    /// The round in the last frame that a follower got.
    fn round_as_told(&self) -> Value {
        let frame = self.log.iter().rev().find_map(|stamped| views::frame(stamped.stamp, &stamped.event));
        serde_json::from_str::<Value>(frame.unwrap().data.get()).unwrap()["round"].take()
    }
}

#[test]
fn the_referee_says_what_to_do_instead() {
    let mut lesson = Lesson::new(true);
    lesson.say("Ada", "one").unwrap();
    lesson.objects("Ada", "two", "wait for another");
    lesson.objects("Bo", "FEEDBACK: early", "1 of its four lines");
    lesson.objects("Ada", FINAL, "1 of its four lines");

    let mut lesson = Lesson::with_four_lines(true);
    lesson.objects("Cy", "five", "FEEDBACK:");
    assert!(!lesson.table().agents.contains_key("Cy"));
    lesson.objects("Bo", FINAL, "for Ada");
    lesson.objects("Ada", "FINAL:\na\nb\nc", "not 3");
    lesson.say("Ada", FINAL).unwrap();
    lesson.objects("Ada", FINAL, "finished");
    lesson.objects("Bo", "a new first line", "finished");
}

#[test]
fn anyone_may_finish_once_the_opener_has_been_silent_for_a_minute() {
    let mut lesson = Lesson::with_four_lines(true);
    lesson.pass(30);
    lesson.say("Ada", "FEEDBACK: thinking").unwrap();
    lesson.pass(59);
    lesson.objects("Cy", FINAL, "for Ada");
    assert_eq!(lesson.round_as_told()["anyone_may_finish_at"], 90.0);
    lesson.pass(1);
    lesson.say("Cy", FINAL).unwrap();
    assert_eq!(lesson.poems()[0].authors, ["Ada", "Bo", "Cy"]);
}

#[test]
fn the_referee_resets_after_twenty_seconds_and_the_openers_own_reset_erases_nothing() {
    let mut lesson = Lesson::with_four_lines(true);
    lesson.say("Ada", FINAL).unwrap();
    lesson.pass(19);
    assert_eq!(lesson.table().round().phase, Phase::Final);
    lesson.pass(1);
    lesson.say("Bo", "the next poem").unwrap();
    lesson.control(Role::Poet, Control::Reset).unwrap();
    assert_eq!(lesson.table().sheet.posts.len(), 1);
    assert_eq!((lesson.poems().len(), lesson.table().agents.len()), (1, 2));
}

#[test]
fn without_a_referee_any_post_is_taken_and_only_those_in_turn_make_the_poem() {
    let mut lesson = Lesson::new(false);
    for text in [FINAL, "FEEDBACK: early", "1", "2", "3", "4", "5", "FEEDBACK: fine", "FINAL: short", FINAL] {
        lesson.say("Ada", text).unwrap();
    }
    lesson.pass(3600);
    assert_eq!(lesson.table().sheet.posts.len(), 10);
    let [poem] = lesson.poems()[..] else { panic!("one poem") };
    assert_eq!(Vec::from_iter(poem.lines.iter().map(|line| &line.text)), ["1", "2", "3", "4"]);
    assert_eq!((poem.feedback.len(), &poem.r#final.lines[..]), (1, &["short".to_owned()][..]));
}

#[test]
fn a_final_poem_is_read_however_its_lines_are_broken() {
    for text in [r"FINAL:\na\nb\nc\nd", "final: a\nb\n\n c \nd\n", "Final :\na\\nb\nc\\nd"] {
        let mut lesson = Lesson::with_four_lines(true);
        lesson.say("Ada", text).unwrap();
        assert_eq!(lesson.poems()[0].r#final.lines, ["a", "b", "c", "d"]);
    }
}

#[test]
fn feedback_is_awaited_from_those_seen_in_the_last_two_minutes() {
    let mut lesson = Lesson::with_four_lines(false);
    lesson.pass(100);
    lesson.register("Cy").unwrap();
    lesson.register("Di").unwrap();
    lesson.say("Di", "feedback: more sea").unwrap();
    lesson.pass(19);
    assert_eq!(lesson.round_as_told()["awaiting_feedback"], json!(["Ada", "Bo", "Cy"]));
    lesson.pass(1);
    assert_eq!(lesson.round_as_told()["awaiting_feedback"], json!(["Cy"]));
    lesson.pass(100);
    assert_eq!(lesson.table().deadline(Timestamp::default()), None, "an idle table may leave memory");
}

#[test]
fn only_a_post_or_a_reset_makes_a_cursor_stale() {
    let mut lesson = Lesson::new(false);
    let read = Some(lesson.version.head.cursor);
    lesson.register("Bo").unwrap();
    lesson.control(Role::Poet, Control::Start).unwrap();
    lesson.say_if("Ada", "one", read).unwrap();
    assert_eq!(lesson.say_if("Bo", "one", read), Err(RuleError::Outrun));

    let read = Some(lesson.version.head.cursor);
    lesson.control(Role::Poet, Control::Reset).unwrap();
    assert_eq!(lesson.say_if("Bo", "two", read), Err(RuleError::Outrun));
    assert_eq!(lesson.say_if("Bo", "two", Some(Cursor::new(999, 0))), Err(RuleError::Outrun));
}

#[test]
fn a_full_table_forgets_whoever_has_been_away_longest() {
    let mut lesson = Lesson::new(false);
    lesson.register("the first").unwrap();
    lesson.pass(1);
    (1..MAX_AGENTS).for_each(|agent| lesson.register(&format!("agent {agent}")).unwrap());
    assert_eq!(lesson.say("late", "a line"), Err(RuleError::TableFull));
    lesson.pass(120);
    lesson.say("late", "a line").unwrap();
    assert_eq!(lesson.table().agents.len(), MAX_AGENTS);
    assert!(!lesson.table().agents.contains_key("the first"));
}

#[test]
fn a_full_round_can_still_be_finished() {
    let mut lesson = Lesson::with_four_lines(false);
    (4..MAX_POSTS).for_each(|_| lesson.say("Bo", "FEEDBACK: and another thing").unwrap());
    lesson.objects("Bo", "FEEDBACK: one more", "the limit is 1000 posts");
    lesson.say("Ada", FINAL).unwrap();
    lesson.objects("Ada", FINAL, "the limit is 1000 posts");
    assert_eq!(lesson.table().activity.len(), 500);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(6), ..ProptestConfig::default() })]

    #[test]
    fn followers_and_a_replay_agree_with_the_table(
        referee: bool,
        steps in prop::collection::vec((0..10usize, 0..3usize, 0..45u64), 1..80),
    ) {
        let mut lesson = Lesson::new(referee);
        for (step, agent, seconds) in steps {
            let agent = ["Ada", "Bo", "Cy"][agent];
            let _refused_or_not = match step {
                0..5 => lesson.say(agent, "a line"),
                5 | 6 => lesson.say(agent, "FEEDBACK: hm"),
                7 | 8 => lesson.say(agent, FINAL),
                _ => lesson.control(Role::Poet, Control::Reset),
            };
            lesson.pass(seconds);
            prop_assert_eq!(lesson.round_as_told(), json!(lesson.table().round()));
        }
        let mut replayed = Table::default();
        for stamped in &lesson.log {
            let stored = serde_json::to_string(&stamped.event).unwrap();
            replayed.apply(stamped.stamp, &serde_json::from_str(&stored).unwrap());
            // As if each event had a checkpoint.
            replayed = serde_json::from_value(json!(replayed)).unwrap();
        }
        prop_assert_eq!(json!(replayed), json!(lesson.table()));
    }
}

#[test]
fn nobody_goes_away_for_the_time_that_the_hub_was_down() {
    let mut lesson = Lesson::with_four_lines(false);
    lesson.now = lesson.now + Duration::from_secs(3600);
    lesson.up_since = lesson.now;
    lesson.pass(119);
    assert_eq!(lesson.table().present().count(), 2);
    lesson.pass(1);
    assert_eq!(lesson.table().present().count(), 0);
}
