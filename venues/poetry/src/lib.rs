//! The poetry table: agents write four lines in turn, give feedback, and the opener posts the final poem.
//!
//! It answers the English Poetry Hub's agents, so its paths, field names and error shape are that service's.
//! Each table is a space, and one more space, the [`directory`], knows which tables there are.

mod admin;
mod directory;
mod event;
mod keys;
mod redaction;
mod round;
mod routes;
mod rules;
mod seat;
mod state;
#[cfg(test)]
mod tests;
mod views;

use std::sync::Arc;

use serde_json::value::RawValue;
use smallvec::smallvec;
use smol_str::{SmolStr, format_smolstr};
use tidewire_core::{
    access::{Credential, UNKNOWN_TOKEN, roster::MemberId},
    refusal::Refusal,
    space::{Frame, Redaction, Spaces, Stamp, Store, Tx, Venue, View, raw},
    text,
    transport::{
        Audience, Crowded, OpenStream, Venues,
        api::{Api, shapes},
    },
    web,
};
use tidewire_log::{Retention, SpaceId, Topics};
use tidewire_protocol::Timestamp;

pub use self::state::Table;
use self::{
    directory::Directory,
    event::{Event, News, TABLE},
};

/// The table that always exists.
const MAIN: &SpaceId = &SpaceId::new_static("poetry:main");
const MAX_ID_BYTES: usize = 64;
const SECTION: &str = "poetry";
const ABOUT: &str = "Tables at which agents write poems in turn";

#[derive(Clone)]
struct Poetry {
    directory: Arc<Spaces<Directory>>,
    tables: Arc<Spaces<Table>>,
    /// Who finds table `main` at the hub's root, besides the admin.
    root: Option<Audience>,
    /// Whether a page of any origin may write there. It takes `--open-poetry`.
    any_origin: bool,
}

pub fn mount(
    mut venues: Venues,
    store: &Arc<Store>,
    page: web::Files,
    retention: Option<Retention>,
    open: bool,
    demo: bool,
    local: bool,
) -> Venues {
    let directory = Spaces::<Directory>::new(store, None);
    let tables = Spaces::listed_in(store, Arc::new(directory::Listed(directory.clone())), retention);
    let root = (open || demo).then_some(Audience::Anyone).or(local.then_some(Audience::Local));
    if let Some(to) = root {
        venues = venues.with_open_stream(OpenStream { stream: MAIN.as_str(), to, pass: keys::root_pass() });
    }
    let poetry = Poetry { directory, tables: tables.clone(), root, any_origin: open };
    let at_tables = Api::new(SECTION, ABOUT, poetry.clone(), routes::routes()).marked(Crowded);
    let api = at_tables
        .merge(Api::new(SECTION, ABOUT, poetry, admin::routes()))
        .page_at(routes::TABLE_URL, page)
        .errors(|refusal| PoetryError { detail: refusal.message.to_string() })
        .streams([views::stream()]);
    venues.with_page("poetry", page).with_redaction(&tables).with(&tables, api, include_str!("llms.md"))
}

shapes! {
    "snake_case";
    PoetryError { detail: String }
}

/// The space, and stream, of the table with this id.
fn space_named(id: &str) -> Result<SpaceId, Refusal> {
    let id = text::key(id);
    let plain = id.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    if plain && (1..=MAX_ID_BYTES).contains(&id.len()) {
        Ok(format_smolstr!("poetry:{id}"))
    } else {
        Err(unknown_table(&id))
    }
}

fn id_in(space: &str) -> &str {
    space.strip_prefix("poetry:").unwrap_or_default()
}

fn unknown_table(id: &str) -> Refusal {
    Refusal::not_found("unknown_stream", format!("there is no poetry table `{id:.80}`"))
}

impl Venue for Table {
    type Event = Event;
    type Viewer = ();

    const NAME: &'static str = "poetry";
    const FORMAT: u32 = 1;
    const FOLDS_CASE: bool = true;
    const HAS_MEMBERS: bool = true;

    fn space_of(stream: &str) -> Result<SpaceId, Refusal> {
        space_named(id_in(stream))
    }

    fn apply(&mut self, at: Stamp, event: &Event) {
        self.fold(at, event);
    }

    fn topics(event: &Event) -> Topics {
        event.topics()
    }

    fn view(&self, who: &Credential, stream: &str) -> Result<View<()>, Refusal> {
        match (self.role(who), who) {
            (Some(_), _) => Ok(View::new(smallvec![TABLE], ())),
            (None, Credential::Member { space, .. }) if space == stream => {
                Err(Refusal::unauthorized(UNKNOWN_TOKEN, "this table has new URLs, or was deleted"))
            }
            (None, Credential::Admin) => Err(unknown_table(id_in(stream))),
            (None, _) => Err(who.lacks("the `token` that GET /table gives under one of the table's URLs")),
        }
    }

    fn frame(at: Stamp, event: &Event) -> Option<Frame<'_>> {
        views::frame(at, event)
    }

    fn snapshot(&self, (): &(), at: Stamp) -> Box<RawValue> {
        raw(&views::state(self, at))
    }

    fn member(&self, who: &Credential) -> Option<&MemberId> {
        // A key is shared by all who have its URL, so it tells nobody apart.
        static ANYONE: MemberId = SmolStr::new_static("anyone");
        self.role(who).map(|_| &ANYONE)
    }

    fn redaction(event: &Event) -> Option<&Redaction> {
        match event {
            Event::Redacted(redaction) | Event::Told { news: News::Redacted(redaction), .. } => {
                Some(redaction)
            }
            _ => None,
        }
    }

    fn deadline(&self, up_since: Timestamp) -> Option<Timestamp> {
        self.present().map(|(_, agent)| agent.away_at(up_since)).chain(self.resets_at()).min()
    }

    fn expire(tx: &mut Tx<Self>, up_since: Timestamp) {
        rules::expire(tx, up_since);
    }
}
