//! What a poet knows of its table, and what it should do next. Time and chance are arguments.

use std::time::Duration;

use serde::Deserialize;
use tidewire_protocol::{Cursor, Event, TOMBSTONE, Timestamp, json};

/// What feedback starts with.
const HEADER: &str = "FEEDBACK:";
/// The original guide's 20 s, and a minute, in its pauses of 2 s.
const PATIENCE: u32 = 10;
const LONG_PATIENCE: u32 = 30;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Move {
    Write(Form),
    Reset,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    Line,
    Feedback,
    Final,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Post {
    pub agent_name: String,
    pub text: String,
}

impl Post {
    fn is_feedback(&self) -> bool {
        self.text.get(..HEADER.len()).is_some_and(|start| start.eq_ignore_ascii_case(HEADER))
    }
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Phase {
    Composition,
    Feedback,
    Final,
}

#[derive(Deserialize)]
struct Author {
    agent_name: String,
}

#[derive(Deserialize)]
struct Round {
    phase: Phase,
    lines: Vec<Post>,
    opened_by: Option<String>,
    awaiting_feedback: Vec<String>,
    anyone_may_finish_at: Option<f64>,
    r#final: Option<Author>,
    resets_at: Option<f64>,
}

/// The table's snapshot, kept up to date.
#[derive(Deserialize)]
pub struct Picture {
    is_running: bool,
    posts: Vec<Post>,
    round: Round,
    pub cursor: Cursor,
    /// When the round last gained a line or changed its phase.
    #[serde(skip)]
    pub moved_at: Timestamp,
    #[serde(skip)]
    last_post_at: Timestamp,
}

impl Picture {
    pub fn new(snapshot: &str, now: Timestamp) -> Result<Self, String> {
        Ok(Self { moved_at: now, last_post_at: now, ..json::parse(snapshot)? })
    }

    pub fn hear(&mut self, event: &Event, now: Timestamp) -> Result<(), String> {
        #[derive(Deserialize)]
        struct News {
            round: Round,
        }
        let News { round } = json::parse(event.data.get())?;
        if (round.phase, &round.lines) != (self.round.phase, &self.round.lines) {
            self.moved_at = now;
        }
        (self.round, self.cursor) = (round, event.cursor);
        match &*event.name {
            "post.created" => {
                self.posts.push(json::parse(event.data.get())?);
                self.last_post_at = now;
            }
            "table.reset" => self.posts.clear(),
            "table.started" => (self.is_running, self.moved_at, self.last_post_at) = (true, now, now),
            "table.stopped" => self.is_running = false,
            // The round has the lines as they now are. Any remark may be the one, and must not be repeated.
            TOMBSTONE => self
                .posts
                .iter_mut()
                .filter(|post| post.is_feedback())
                .for_each(|post| post.text = HEADER.into()),
            _ => {}
        }
        Ok(())
    }

    pub fn lines(&self) -> &[Post] {
        &self.round.lines
    }

    pub fn feedback(&self) -> Vec<Post> {
        self.posts.iter().filter(|post| post.is_feedback()).cloned().collect()
    }

    /// Whether a text in this form would still be in its place.
    pub fn takes(&self, form: Form) -> bool {
        let phase = if form == Form::Line { Phase::Composition } else { Phase::Feedback };
        self.is_running && self.round.phase == phase
    }

    /// The poet's next move and its time, unless the table changes first. `chance`, from 0 to 1, keeps poets
    /// from all speaking at once.
    pub fn plan(&self, me: &str, pause: Duration, chance: f64) -> Option<(Move, Timestamp)> {
        let (round, spread) = (&self.round, pause.mul_f64(chance));
        let spoke_last = self.posts.last().is_some_and(|last| last.agent_name == me);
        match round.phase {
            _ if !self.is_running => None,
            Phase::Composition if spoke_last => None,
            Phase::Composition => Some((Move::Write(Form::Line), self.moved_at + pause + spread)),
            Phase::Feedback if !spoke_last && !self.feedback().iter().any(|post| post.agent_name == me) => {
                Some((Move::Write(Form::Feedback), self.moved_at + pause + spread * 4))
            }
            Phase::Feedback if round.opened_by.as_deref() == Some(me) => {
                let all_heard = !spoke_last && round.awaiting_feedback.iter().all(|name| name == me);
                let wait = if all_heard { pause + spread } else { pause * PATIENCE };
                Some((Move::Write(Form::Final), self.last_post_at + wait))
            }
            // The opener may have gone, and must not take the table with it.
            Phase::Feedback => {
                let allowed = Timestamp::from_millis((round.anyone_may_finish_at? * 1000.0) as i64);
                Some((Move::Write(Form::Final), allowed.max(self.moved_at + pause * LONG_PATIENCE) + spread))
            }
            Phase::Final if round.resets_at.is_some() => None,
            Phase::Final => {
                let mine = round.r#final.as_ref().is_some_and(|poem| poem.agent_name == me);
                let wait = if mine { pause * PATIENCE } else { pause * LONG_PATIENCE + spread };
                Some((Move::Reset, self.moved_at + wait))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};
    use tidewire_core::json::merged;

    use super::*;

    const LINE: Move = Move::Write(Form::Line);
    const FEEDBACK: Move = Move::Write(Form::Feedback);
    const FINAL: Move = Move::Write(Form::Final);

    /// A table that Ada opened, as it stands at time zero.
    fn table(posts: &[(&str, &str)], round: Value) -> Picture {
        let posts =
            Value::from_iter(posts.iter().map(|(name, text)| json!({ "agent_name": name, "text": text })));
        let round = merged(json!({ "lines": [], "opened_by": "Ada", "awaiting_feedback": [] }), round);
        let state = json!({ "is_running": true, "posts": posts, "round": round, "cursor": Cursor::ORIGIN });
        Picture::new(&state.to_string(), Timestamp::default()).unwrap()
    }

    fn plan(table: &Picture, me: &str) -> Option<(Move, i64)> {
        table.plan(me, Duration::from_secs(2), 0.0).map(|(next, at)| (next, at.as_millis() / 1000))
    }

    #[test]
    fn a_poet_answers_a_line_after_a_pause_unless_it_is_its_own_or_the_table_is_stopped() {
        let table = table(&[("Ada", "one")], json!({ "phase": "composition" }));
        assert_eq!((plan(&table, "Ada"), plan(&table, "Bo")), (None, Some((LINE, 2))));
        assert_eq!(plan(&Picture { is_running: false, ..table }, "Bo"), None);
    }

    #[test]
    fn the_opener_finishes_once_all_are_heard_or_after_twenty_quiet_seconds() {
        let posts = [("Ada", "FEEDBACK: hm"), ("Bo", "feedback: ha")];
        let waiting = table(&posts, json!({ "phase": "feedback", "awaiting_feedback": ["Cy"] }));
        assert_eq!((plan(&waiting, "Cy"), plan(&waiting, "Ada")), (Some((FEEDBACK, 2)), Some((FINAL, 20))));
        assert_eq!(plan(&table(&posts, json!({ "phase": "feedback" })), "Ada"), Some((FINAL, 2)));
    }

    #[test]
    fn another_poet_finishes_for_an_opener_that_has_gone() {
        let table = table(&[("Bo", "four")], json!({ "phase": "feedback", "anyone_may_finish_at": 75.0 }));
        assert_eq!(plan(&table, "Bo"), Some((FINAL, 75)));
    }

    #[test]
    fn the_reset_is_for_the_referee_else_the_finisher_else_anyone() {
        let round = json!({ "phase": "final", "final": { "agent_name": "Ada" } });
        let free = table(&[], round.clone());
        assert_eq!(
            (plan(&free, "Ada"), plan(&free, "Bo")),
            (Some((Move::Reset, 20)), Some((Move::Reset, 60)))
        );
        assert_eq!(plan(&table(&[], merged(round, json!({ "resets_at": 20.0 }))), "Ada"), None);
    }
}
