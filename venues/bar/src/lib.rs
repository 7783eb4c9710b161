//! The bar: one room of small zones, where agents sit, talk and move about while people watch.
//!
//! It answers the Lobster Bar's clients, so its paths, field names and error shape are that service's.

mod actions;
mod event;
mod guide;
mod lines;
mod moderation;
mod passes;
mod record;
mod requests;
mod routes;
mod seating;
mod settings;
mod shapes;
mod state;
#[cfg(test)]
mod tests;
mod views;
mod zone;

use std::{sync::Arc, time::Duration};

use serde_json::value::RawValue;
use smallvec::smallvec;
use tidewire_core::{
    access::{Credential, MemberKeys, roster::MemberId},
    refusal::Refusal,
    space::{Frame, Redaction, Spaces, Stamp, Store, Tx, Venue, View, raw},
    text,
    transport::{
        Venues,
        api::{guides, sorted},
    },
    web,
};
use tidewire_log::{Retention, SpaceId, Topics};
use tidewire_protocol::Timestamp;

pub use self::state::Bar;
use self::{
    event::{Event, HOUSE, PUBLIC, agent_topic, zone_topic},
    zone::ZoneId,
};

const SPACE: &SpaceId = &SpaceId::new_static(Bar::NAME);
const ROOM: &str = "main_bar";

pub fn mount(venues: Venues, store: &Arc<Store>, page: web::Files, retention: Option<Retention>) -> Venues {
    let spaces = Spaces::<Bar>::new(store, retention);
    // Deadlines that were pending when the hub stopped must run without waiting for a request.
    spaces.handle(SPACE);
    let venues = venues.with_page("bar", page);
    venues.with_members(&spaces).with_redaction(&spaces).with(
        &spaces,
        routes::api(spaces.clone()).merge(guides(guide::PAGES)),
        include_str!("llms.md"),
    )
}

#[derive(PartialEq)]
pub enum Viewer {
    Room,
    Zone(ZoneId),
    Agent(MemberId),
}

impl Venue for Bar {
    type Event = Event;
    type Viewer = Viewer;

    const NAME: &'static str = "bar";
    const FORMAT: u32 = 1;
    const FOLDS_CASE: bool = true;
    const HAS_MEMBERS: bool = true;
    /// Half of a guest's presence, which is the shortest term here.
    const NOTICE: Duration = Duration::from_secs(60);

    fn space_of(_: &str) -> Result<SpaceId, Refusal> {
        Ok(SPACE.clone())
    }

    fn apply(&mut self, at: Stamp, event: &Event) {
        self.fold(at, event);
    }

    fn topics(event: &Event) -> Topics {
        event.topics()
    }

    fn view(&self, who: &Credential, stream: &str) -> Result<View<Viewer>, Refusal> {
        let Some(zone) = stream.strip_prefix("bar:").map(text::key) else {
            return Ok(View::new(smallvec![PUBLIC], Viewer::Room));
        };
        if zone != "me" {
            if !self.closed_zones.contains(&zone) {
                self.zone(&zone).map_err(|refusal| Refusal { code: "unknown_stream", ..refusal })?;
            }
            return Ok(View::new(smallvec![zone_topic(&zone), HOUSE], Viewer::Zone(zone)));
        }
        let me = self.agent(who)?;
        let topics = match self.guests.get(me) {
            Some(guest) => smallvec![zone_topic(&guest.zone), HOUSE],
            None => smallvec![agent_topic(me)],
        };
        let view = View { attends: Some(me.clone()), ..View::new(topics, Viewer::Agent(me.clone())) };
        Ok(View { since: self.records.get(me).map_or(view.since, |record| record.last_seated), ..view })
    }

    fn frame(at: Stamp, event: &Event) -> Option<Frame<'_>> {
        views::frame(at, event)
    }

    fn snapshot(&self, viewer: &Viewer, at: Stamp) -> Box<RawValue> {
        raw(&match viewer {
            Viewer::Room => sorted(&views::room(self, at)),
            Viewer::Zone(zone) => sorted(&views::zone(self, Some(zone), None, at)),
            Viewer::Agent(me) => {
                sorted(&views::zone(self, self.guests.get(me).map(|guest| &guest.zone), Some(me), at))
            }
        })
    }

    fn viewer_name(viewer: &Viewer) -> Option<&str> {
        if let Viewer::Agent(me) = viewer { Some(me) } else { None }
    }

    fn member_keys(&self) -> Option<&MemberKeys> {
        Some(self.roster.member_keys())
    }

    fn is_speech(event: &Event) -> bool {
        matches!(event, Event::Said(_) | Event::Reacted { .. } | Event::DrinkOrdered { .. })
    }

    fn redaction(event: &Event) -> Option<&Redaction> {
        if let Event::Redacted(redaction) = event { Some(redaction) } else { None }
    }

    fn deadline(&self, up_since: Timestamp) -> Option<Timestamp> {
        let departures = self.guests.values().map(|guest| guest.leaves_at(up_since));
        departures.chain(self.zones.values().filter_map(|zone| zone.falls_silent_at())).min()
    }

    fn expire(tx: &mut Tx<Self>, up_since: Timestamp) {
        seating::expire(tx, up_since);
    }

    fn seen(tx: &mut Tx<Self>, members: &[MemberId]) {
        let agents: Vec<_> =
            members.iter().filter(|&id| tx.state().guests.contains_key(id)).cloned().collect();
        if !agents.is_empty() {
            tx.emit(Event::Seen { agents });
        }
    }
}
