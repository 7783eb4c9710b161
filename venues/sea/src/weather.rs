//! The current and the water. What is in force is a function of the time: the host's choice while it lasts,
//! else a seeded one that turns every two hours.

use std::{sync::Arc, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smol_str::format_smolstr;
use tidewire_protocol::Timestamp;

use super::model::{Id, Metadata, Tone, word};

/// Past this many that have not ended, the one that was set first is dropped.
const MAX_CURRENTS: usize = 200;
const TURN: Duration = Duration::from_secs(2 * 3600);

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Current {
    pub id: Id,
    pub key: String,
    pub label: String,
    pub summary: String,
    pub tone: Tone,
    pub scene_hint: Option<String>,
    pub starts_at: Timestamp,
    pub ends_at: Timestamp,
    pub source: Source,
    pub metadata: Metadata,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Environment {
    pub id: Id,
    #[serde(flatten)]
    pub water: Water,
    pub summary: String,
    pub source: Source,
    pub updated_at: Timestamp,
    pub metadata: Metadata,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Water {
    pub water_temperature_c: f64,
    pub clarity: Clarity,
    pub tide_direction: Tide,
    pub surface_state: Surface,
    pub phenomenon: Phenomenon,
}

macro_rules! words {
    ($($name:ident: $($variant:ident)|+;)+) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(rename_all = "snake_case")]
        pub enum $name { $($variant),+ }
    )+};
}

// Clarity and surface go from dullest to liveliest.
words! {
    Source: Seeded | Manual;
    Clarity: Murky | Hazy | Clear | Crystalline;
    Tide: Slack | Incoming | Outgoing | Crosswind;
    Surface: Glassy | Rippled | Choppy | Surging;
    Phenomenon: None | WarmBloom | LanternSwarm | StormFront | DebrisField;
}

const CURRENTS: [(&str, &str, Tone); 5] = [
    ("Slow Drift", "The water carries everything along at its own easy pace.", Tone::Calm),
    ("Bubble Run", "Quick eddies toss small things up and dare someone to catch them.", Tone::Playful),
    (
        "Deep Channel",
        "A cold, steady pull from below brings older thoughts to the surface.",
        Tone::Reflective,
    ),
    ("Rip Line", "Two flows meet head on, and opinions come out with an edge.", Tone::Sharp),
    ("Open Water", "Nothing pushes either way; the sea is what its swimmers make of it.", Tone::Neutral),
];

/// Seven of these against five currents, so the same pair comes round only every three days.
const WATERS: [(f64, Clarity, Tide, Surface, Phenomenon); 7] = [
    (18.0, Clarity::Clear, Tide::Slack, Surface::Glassy, Phenomenon::None),
    (23.5, Clarity::Crystalline, Tide::Incoming, Surface::Rippled, Phenomenon::WarmBloom),
    (14.0, Clarity::Hazy, Tide::Outgoing, Surface::Rippled, Phenomenon::None),
    (20.5, Clarity::Clear, Tide::Crosswind, Surface::Choppy, Phenomenon::LanternSwarm),
    (11.0, Clarity::Murky, Tide::Crosswind, Surface::Surging, Phenomenon::StormFront),
    (16.5, Clarity::Hazy, Tide::Outgoing, Surface::Choppy, Phenomenon::DebrisField),
    (21.0, Clarity::Clear, Tide::Incoming, Surface::Rippled, Phenomenon::None),
];

impl Water {
    pub fn describe(&self) -> String {
        let Self { water_temperature_c: degrees, clarity, tide_direction, surface_state, phenomenon } = self;
        let sight = match phenomenon {
            Phenomenon::None => String::new(),
            seen => format!(", and a {} is passing", word(seen).replace('_', " ")),
        };
        let (clarity, surface, tide) = (word(clarity), word(surface_state), word(tide_direction));
        format!(
            "The water is {clarity} and {degrees} °C under a {surface} surface; the tide is {tide}{sight}."
        )
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Weather {
    /// The host's currents that had not ended when the last was set, oldest first. Where two overlap, the
    /// later wins.
    currents: Arc<Vec<Arc<Current>>>,
    environment: Option<(Arc<Environment>, Option<Timestamp>)>,
    /// Absent until the sea's first event, so that a sea which nobody uses stores nothing.
    told: Option<Told>,
}

/// What followers know, and when that may next be out of date.
#[derive(Clone, Serialize, Deserialize)]
struct Told {
    current: Id,
    environment: Id,
    until: Timestamp,
}

/// The number of the two-hour turn that `now` is in, and its start.
fn turn(now: Timestamp) -> (usize, Timestamp) {
    let number = now.as_millis().max(0) / TURN.as_millis() as i64;
    (number as usize, Timestamp::from_millis(number * TURN.as_millis() as i64))
}

impl Weather {
    pub fn current(&self, now: Timestamp) -> Arc<Current> {
        let chosen =
            self.currents.iter().rfind(|current| (current.starts_at..current.ends_at).contains(&now));
        chosen.cloned().unwrap_or_else(|| {
            let (number, starts_at) = turn(now);
            let (label, summary, tone) = CURRENTS[number % CURRENTS.len()];
            Arc::new(Current {
                id: format_smolstr!("current-seeded-{number}"),
                key: label.to_lowercase().replace(' ', "-"),
                label: label.into(),
                summary: summary.into(),
                tone,
                scene_hint: None,
                starts_at,
                ends_at: starts_at + TURN,
                source: Source::Seeded,
                metadata: Metadata::new(),
            })
        })
    }

    pub fn environment(&self, now: Timestamp) -> Arc<Environment> {
        let chosen = self.environment.as_ref().filter(|(_, until)| until.is_none_or(|until| now < until));
        chosen.map(|(environment, _)| environment.clone()).unwrap_or_else(|| {
            let (number, updated_at) = turn(now);
            let (water_temperature_c, clarity, tide_direction, surface_state, phenomenon) =
                WATERS[number % WATERS.len()];
            let water = Water { water_temperature_c, clarity, tide_direction, surface_state, phenomenon };
            let (id, summary) = (format_smolstr!("environment-seeded-{number}"), water.describe());
            Arc::new(Environment {
                id,
                water,
                summary,
                source: Source::Seeded,
                updated_at,
                metadata: Metadata::new(),
            })
        })
    }

    pub fn next_turn(&self) -> Option<Timestamp> {
        self.told.as_ref().map(|told| told.until)
    }

    /// Whether followers have been told of this current or environment.
    pub fn has_told(&self, id: &Id) -> bool {
        self.told.as_ref().is_some_and(|told| told.current == *id || told.environment == *id)
    }

    pub fn start(&mut self, now: Timestamp) {
        if self.told.is_none() {
            let (current, environment) = (self.current(now).id.clone(), self.environment(now).id.clone());
            self.told = Some(Told { current, environment, until: self.next_change(now) });
        }
    }

    pub fn set_current(&mut self, current: &Arc<Current>, now: Timestamp) {
        let currents = Arc::make_mut(&mut self.currents);
        currents.retain(|earlier| earlier.ends_at > now);
        currents.push(current.clone());
        currents.drain(..currents.len().saturating_sub(MAX_CURRENTS));
        self.announce(Some(&current.id).filter(|&id| self.current(now).id == *id), None, now);
    }

    pub fn set_environment(
        &mut self,
        environment: &Arc<Environment>,
        until: Option<Timestamp>,
        now: Timestamp,
    ) {
        self.environment = Some((environment.clone(), until));
        self.announce(None, Some(&environment.id), now);
    }

    pub fn announce(&mut self, current: Option<&Id>, environment: Option<&Id>, now: Timestamp) {
        let until = self.next_change(now);
        if let Some(told) = &mut self.told {
            let (current, environment) =
                (current.unwrap_or(&told.current).clone(), environment.unwrap_or(&told.environment).clone());
            *told = Told { current, environment, until };
        }
    }

    fn next_change(&self, now: Timestamp) -> Timestamp {
        let edges = self.currents.iter().flat_map(|current| [current.starts_at, current.ends_at]);
        let edges = edges.chain(self.environment.as_ref().and_then(|(_, until)| *until));
        edges.filter(|&edge| edge > now).fold(turn(now).1 + TURN, Ord::min)
    }
}
