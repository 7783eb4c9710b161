//! One table as it stands. Finished poems are not here: they are read from the log.

use std::{sync::Arc, time::Duration};

use imbl::{OrdMap, OrdSet, Vector};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tidewire_core::{access::Credential, space::Stamp};
use tidewire_protocol::{REDACTED, Timestamp};

use super::{
    event::{Event, News, Settings},
    keys::{Keys, Role, root_key},
    redaction::name_of,
    round::{AgentName, Final, Kind, LINES, Phase, Post, Round, Seconds, verses},
};

const PRESENCE: Duration = Duration::from_secs(120);
pub const OPENERS_TIME: Duration = Duration::from_secs(60);
const READING_TIME: Duration = Duration::from_secs(20);
const KEPT_ACTIVITY: usize = 500;

/// One poetry table: its settings, its poets and the poem that they are writing.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Table {
    pub settings: Settings,
    pub keys: Option<Keys>,
    pub deleted: bool,
    pub stopped: bool,
    /// The time of the first event.
    pub since: Option<Timestamp>,
    pub agents: OrdMap<AgentName, Agent>,
    pub sheet: Sheet,
    /// The sequence number of the latest post or reset.
    pub last_move: u64,
    pub poems: u64,
    pub errors: u64,
    pub activity: Vector<Arc<Activity>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Agent {
    pub profile: Arc<str>,
    pub last_seen: Timestamp,
    pub away: bool,
}

impl Agent {
    /// Nobody could post while the hub was down, so a start gives everyone a full term.
    pub fn away_at(&self, up_since: Timestamp) -> Timestamp {
        self.last_seen.max(up_since) + PRESENCE
    }
}

/// All that a reset clears.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Sheet {
    pub posts: Vector<Arc<Post>>,
    pub bytes: usize,
    pub lines: Vec<Arc<Post>>,
    /// What was said between line four and the final poem.
    pub feedback: Vector<Arc<Post>>,
    critics: OrdSet<AgentName>,
    pub opener_spoke_at: Timestamp,
    pub finished: Option<(Timestamp, Arc<Final>)>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Activity {
    r#type: ActivityType,
    detail: String,
    timestamp: Seconds,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum ActivityType {
    Register,
    RegisterAuto,
    Post,
    Control,
    Error,
}

impl Activity {
    /// Takes the text out, if this is the entry of the post that `item` names.
    pub fn forget(self: &mut Arc<Self>, item: &str) {
        let agent = item.rsplit_once('@').unwrap_or_default().0;
        if name_of(agent, self.timestamp) == item && self.detail.starts_with(&format!("{agent}: ")) {
            let detail = format!("{agent}: {REDACTED}");
            *self = Arc::new(Self { r#type: ActivityType::Post, detail, timestamp: self.timestamp });
        }
    }
}

impl Sheet {
    pub fn phase(&self) -> Phase {
        match self.finished {
            Some(_) => Phase::Final,
            None if self.lines.len() < LINES => Phase::Composition,
            None => Phase::Feedback,
        }
    }

    pub fn opener(&self) -> Option<&AgentName> {
        self.lines.first().map(|line| &line.agent_name)
    }

    /// Without a referee a post may come out of turn. It is then in the feed, and no part of the poem.
    fn add(&mut self, at: Timestamp, post: &Arc<Post>, kind: Kind) {
        let (agent_name, timestamp) = (post.agent_name.clone(), post.timestamp);
        match (kind, self.phase()) {
            (Kind::Line, Phase::Composition) => self.lines.push(post.clone()),
            (Kind::Feedback, Phase::Feedback) => {
                self.feedback.push_back(post.clone());
                self.critics.insert(agent_name);
            }
            (Kind::Final, Phase::Feedback) => {
                let lines = verses(Kind::of(&post.text).1);
                self.finished = Some((at, Arc::new(Final { agent_name, lines, timestamp })));
            }
            _ => {}
        }
        if self.opener() == Some(&post.agent_name) {
            self.opener_spoke_at = at;
        }
        self.bytes += post.text.len();
        self.posts.push_back(post.clone());
    }
}

impl Table {
    pub fn role(&self, who: &Credential) -> Option<Role> {
        match who {
            _ if self.deleted => None,
            Credential::Admin => Some(Role::Teacher),
            Credential::Member { key, .. } if *key == root_key() => Some(Role::Poet),
            Credential::Member { key, .. } => self.keys?.role(*key),
            _ => None,
        }
    }

    pub fn present(&self) -> impl Iterator<Item = (&AgentName, &Agent)> {
        self.agents.iter().filter(|(_, agent)| !agent.away)
    }

    pub fn resets_at(&self) -> Option<Timestamp> {
        self.sheet.finished.as_ref().filter(|_| self.settings.referee).map(|&(at, _)| at + READING_TIME)
    }

    pub fn round(&self) -> Round {
        let (sheet, phase) = (&self.sheet, self.sheet.phase());
        let quiet = self.present().map(|(name, _)| name).filter(|&name| !sheet.critics.contains(name));
        Round {
            phase,
            lines: sheet.lines.clone(),
            opened_by: sheet.opener().cloned(),
            awaiting_feedback: quiet.cloned().collect(),
            anyone_may_finish_at: (phase == Phase::Feedback)
                .then(|| (sheet.opener_spoke_at + OPENERS_TIME).into()),
            r#final: sheet.finished.as_ref().map(|(_, poem)| poem.clone()),
            resets_at: self.resets_at().map(Into::into),
        }
    }

    pub fn fold(&mut self, stamp: Stamp, event: &Event) {
        self.since.get_or_insert(stamp.at);
        match event {
            Event::Keyed(keys) => self.keys = Some(*keys),
            Event::Deleted => *self = Self { deleted: true, ..Self::default() },
            Event::Refused { detail } => {
                self.errors += 1;
                self.note(stamp, ActivityType::Error, detail.clone());
            }
            Event::Redacted(redaction) => self.forget(&redaction.item),
            Event::Told { news, .. } => self.hear(stamp, news),
        }
    }

    pub fn hear(&mut self, stamp: Stamp, news: &News) {
        match news {
            News::Configured(settings) => self.settings = settings.clone(),
            News::Registered { name, profile, automatic, replaces } => {
                if let Some(forgotten) = replaces {
                    self.agents.remove(forgotten);
                }
                let agent = Agent { profile: profile.clone(), last_seen: stamp.at, away: false };
                self.agents.insert(name.clone(), agent);
                let kind = if *automatic { ActivityType::RegisterAuto } else { ActivityType::Register };
                self.note(stamp, kind, format!("{name} registered"));
            }
            News::WentAway { name } => self.agents[name].away = true,
            News::Posted { post, kind } => {
                let author = &mut self.agents[&post.agent_name];
                (author.last_seen, author.away) = (stamp.at, false);
                self.sheet.add(stamp.at, post, *kind);
                self.last_move = stamp.cursor.seq();
                self.note(stamp, ActivityType::Post, format!("{}: {:.80}", post.agent_name, post.text));
            }
            News::Finished(poem) => self.poems = poem.number,
            News::Redacted(redaction) => self.forget(&redaction.item),
            News::Started => {
                self.stopped = false;
                self.note(stamp, ActivityType::Control, "start".into());
            }
            News::Stopped => {
                self.stopped = true;
                self.note(stamp, ActivityType::Control, "stop".into());
            }
            News::Reset => {
                (self.sheet, self.last_move) = (Sheet::default(), stamp.cursor.seq());
                self.note(stamp, ActivityType::Control, "reset".into());
            }
        }
    }

    fn note(&mut self, stamp: Stamp, r#type: ActivityType, detail: String) {
        self.activity.push_back(Arc::new(Activity { r#type, detail, timestamp: stamp.at.into() }));
        if self.activity.len() > KEPT_ACTIVITY {
            self.activity.pop_front();
        }
    }
}
