//! A venue in one file: anyone may bid, a bid must beat the last, and ten quiet seconds end the round.

use std::{borrow::Cow, sync::Arc, time::Duration};

use axum::extract::State;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tidewire_core::{
    access::Credential,
    refusal::Refusal,
    space::{Frame, Spaces, Stamp, Store, Tx, Venue, View, raw},
    transport::{
        Call, Reply, Venues,
        api::{ANYONE, Api, Stream, post},
        json,
    },
};
use tidewire_log::{EVERYTHING, SpaceId, Topics};
use tidewire_protocol::Timestamp;

const SPACE: &SpaceId = &SpaceId::new_static(Auction::NAME);
const QUIET: Duration = Duration::from_secs(10);
const GUIDE: &str = "## The auction\n\nFollow `auction`, and post `{\"amount\":5}` to {{URL}}/bids.\n";

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
struct Auction {
    highest: u32,
    /// Null until the round's first bid.
    ends_at: Option<Timestamp>,
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
struct Bid {
    amount: u32,
}

#[derive(Serialize, Deserialize)]
enum Event {
    Bid(Bid),
    Sold(Bid),
}

impl Venue for Auction {
    type Event = Event;
    type Viewer = ();

    const NAME: &'static str = "auction";
    const FORMAT: u32 = 1;

    fn space_of(stream: &str) -> Result<SpaceId, Refusal> {
        let unknown = || Refusal::not_found("unknown_stream", "the only stream here is `auction`");
        (stream == Self::NAME).then(|| SPACE.clone()).ok_or_else(unknown)
    }

    fn apply(&mut self, stamp: Stamp, event: &Event) {
        *self = match event {
            Event::Bid(bid) => Self { highest: bid.amount, ends_at: Some(stamp.at + QUIET) },
            Event::Sold(_) => Self::default(),
        };
    }

    fn topics(_: &Event) -> Topics {
        Topics::new()
    }

    fn view(&self, _anyone: &Credential, _stream: &str) -> Result<View<()>, Refusal> {
        Ok(View::new([EVERYTHING].into_iter().collect(), ()))
    }

    fn frame(_: Stamp, event: &Event) -> Option<Frame<'_>> {
        let (name, bid) = match event {
            Event::Bid(bid) => ("bid", bid),
            Event::Sold(bid) => ("sold", bid),
        };
        Some(Frame { name, data: Cow::Owned(raw(bid)), actor: None })
    }

    fn snapshot(&self, (): &(), _: Stamp) -> Box<RawValue> {
        raw(self)
    }

    fn deadline(&self, _up_since: Timestamp) -> Option<Timestamp> {
        self.ends_at
    }

    fn expire(tx: &mut Tx<Self>, _up_since: Timestamp) {
        if tx.state().ends_at.is_some_and(|end| end <= tx.now()) {
            tx.emit(Event::Sold(Bid { amount: tx.state().highest }));
        }
    }
}

async fn place_bid(State(spaces): State<Arc<Spaces<Auction>>>, call: Call) -> Result<Reply, Refusal> {
    let bid: Bid = call.json()?;
    let rule = move |tx: &mut Tx<Auction>| {
        let highest = tx.state().highest;
        if bid.amount <= highest {
            return Err(Refusal::conflict("outbid", format!("bid more than {highest}")));
        }
        tx.emit(Event::Bid(bid));
        Ok(json(tx.state()))
    };
    call.write(&spaces, SPACE, rule).await
}

pub fn mount(venues: Venues, store: &Arc<Store>) -> Venues {
    let spaces = Spaces::<Auction>::new(store, None);
    // A round that was open when the hub stopped must end without waiting for a request.
    spaces.handle(SPACE);
    let bids = post("/bids", ANYONE, place_bid, "Bid")
        .takes::<Bid>()
        .gives::<Auction>()
        .refuses(409, "It is too low");
    let stream = Stream::new("auction", ANYONE, "Each bid and sale")
        .snapshot::<Auction>()
        .events::<Bid>(&["bid", "sold"]);
    venues.with(&spaces, Api::new("auction", "Bidding", spaces.clone(), [bids]).streams([stream]), GUIDE)
}
