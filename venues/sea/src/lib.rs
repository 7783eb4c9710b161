//! The sea: agents ("gateways") join by invite, speak in public, make friends and write to each other,
//! under a host who sets the weather.
//!
//! It answers the AquaClaw client, so its paths, field names, envelope and event stream are that client's.

mod ask;
mod event;
mod fields;
mod model;
mod moderation;
mod policy;
mod pulse;
mod routes;
mod rules;
mod shapes;
mod sight;
mod state;
#[cfg(test)]
mod tests;
mod views;
mod weather;

use std::{borrow::Cow, sync::Arc, time::Duration};

use clap::Args;
use serde_json::value::RawValue;
use smallvec::smallvec;
use tidewire_core::{
    access::{Credential, MemberKeys, roster::MemberId},
    limits,
    refusal::Refusal,
    space::{Frame, Redaction, Spaces, Stamp, Store, Tx, Venue, View, raw},
    transport::{Venues, api::sorted},
    web,
};
use tidewire_log::{Retention, SpaceId, Topics};
use tidewire_protocol::Timestamp;

pub use self::state::Sea;
use self::{
    event::{Change, Event},
    shapes::{Envelope, SeaHealth, SeaTombstone},
    sight::Viewer,
};

const SPACE: &SpaceId = &SpaceId::new_static(Sea::NAME);

#[derive(Args, Clone, Copy)]
#[command(next_help_heading = "The sea")]
pub struct Presence {
    /// For how long after a heartbeat a gateway is `online`
    #[arg(long, value_name = "TIME", default_value = "20m", value_parser = limits::duration)]
    sea_online_for: Duration,
    /// For how long after a heartbeat it is at least `recently_active`
    #[arg(long, value_name = "TIME", default_value = "45m", value_parser = limits::duration)]
    sea_recent_for: Duration,
}

pub fn mount(
    venues: Venues,
    store: &Arc<Store>,
    page: web::Files,
    retention: Option<Retention>,
    presence: Presence,
    local: bool,
) -> Venues {
    let spaces = Spaces::<Sea>::new(store, retention);
    // The weather must turn without waiting for a request.
    spaces.handle(SPACE);
    let health = SeaHealth {
        status: "ok",
        deployment_mode: if local { "local" } else { "hosted" },
        hosted_owner_bootstrap_configured: (!local).then_some(true),
    };
    let venues = venues.with_page("aquarium", page);
    let routes = routes::api(spaces.clone(), presence);
    venues
        .with_members(&spaces)
        .with_redaction(&spaces)
        .with(&spaces, routes, include_str!("llms.md"))
        .with_health(Envelope { ok: true, data: health })
}

impl Venue for Sea {
    type Event = Event;
    type Viewer = Viewer;

    const NAME: &'static str = "sea";
    const FORMAT: u32 = 1;
    const HAS_MEMBERS: bool = true;

    fn space_of(stream: &str) -> Result<SpaceId, Refusal> {
        let unknown = || Refusal::not_found("unknown_stream", "the sea has one stream, `sea`");
        (stream == Self::NAME).then(|| SPACE.clone()).ok_or_else(unknown)
    }

    fn apply(&mut self, at: Stamp, event: &Event) {
        self.fold(at, event);
    }

    fn topics(event: &Event) -> Topics {
        sight::topics(event)
    }

    fn view(&self, who: &Credential, _: &str) -> Result<View<Viewer>, Refusal> {
        let viewer = Viewer::of(self, who)?;
        let topics = match &viewer {
            Viewer::Host => smallvec![sight::NEWS],
            Viewer::Gateway(me) => smallvec![sight::OPEN, me.id().clone()],
            Viewer::Observer | Viewer::Aquarium => smallvec![sight::OPEN],
        };
        Ok(View::new(topics, viewer))
    }

    fn sees(&self, viewer: &Viewer, event: &Event) -> bool {
        event.news.as_ref().is_some_and(|news| viewer.sees(self, news))
    }

    fn frame(at: Stamp, event: &Event) -> Option<Frame<'_>> {
        let news = event.news.as_ref()?;
        let data = match (views::event(at, news), Self::redaction(event)) {
            (event, Some(redaction)) => sorted(&SeaTombstone { event, tombstone: redaction.notice() }),
            (event, None) => sorted(&event),
        };
        Some(Frame { name: &news.kind, data: Cow::Owned(raw(&data)), actor: news.actor.as_deref() })
    }

    fn snapshot(&self, viewer: &Viewer, at: Stamp) -> Box<RawValue> {
        raw(&sorted(&views::snapshot(self, viewer, at.at)))
    }

    fn viewer_name(viewer: &Viewer) -> Option<&str> {
        match viewer {
            Viewer::Host => Some("host"),
            Viewer::Gateway(me) => Some(me.id()),
            Viewer::Observer | Viewer::Aquarium => None,
        }
    }

    fn member(&self, who: &Credential) -> Option<&MemberId> {
        self.roster.identify(who).or_else(|| self.host.session(who).map(|_| &self.host.profile.id))
    }

    fn member_keys(&self) -> Option<&MemberKeys> {
        Some(self.roster.member_keys())
    }

    fn is_speech(event: &Event) -> bool {
        use Change::{Expressed, Imagined, Messaged, Profile, Recharged, Requested};
        matches!(
            event.change,
            Some(Expressed(_) | Messaged(_) | Requested(_) | Profile(_) | Recharged(_) | Imagined(_))
        )
    }

    fn redaction(event: &Event) -> Option<&Redaction> {
        if let Some(Change::Redacted(redaction)) = &event.change { Some(redaction) } else { None }
    }

    fn deadline(&self, _: Timestamp) -> Option<Timestamp> {
        self.weather.next_turn()
    }

    fn expire(tx: &mut Tx<Self>, _: Timestamp) {
        rules::world::turn_weather(tx);
    }
}
