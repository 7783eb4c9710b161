//! A venue in one file: anyone may bid, a bid must beat the last, and ten quiet seconds end the round.

use std::{sync::Arc, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tidewire_core::{
    Refusal, Result,
    access::Credential,
    json,
    space::{Frame, Spaces, Stamp, StateMachine, Store, Streams, Tx, View},
    transport::{
        Call, Mount,
        api::{ANYONE, Anyone, Api, Body, State, Stored, Stream, get, post},
    },
};
use tidewire_log::{EVERYTHING, SpaceId};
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

impl StateMachine for Auction {
    type Event = Event;

    const NAME: &'static str = "auction";
    const FORMAT: u32 = 1;

    fn apply(&mut self, stamp: Stamp, event: &Event) {
        *self = match event {
            Event::Bid(bid) => Self { highest: bid.amount, ends_at: Some(stamp.at + QUIET) },
            Event::Sold(_) => Self::default(),
        };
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

impl Streams for Auction {
    type Viewer = ();

    fn space_of(stream: &str) -> Result<SpaceId> {
        let unknown = || Refusal::not_found("unknown_stream", "the only stream here is `auction`");
        (stream == Self::NAME).then(|| SPACE.clone()).ok_or_else(unknown)
    }

    fn view(&self, _anyone: &Credential, _stream: &str) -> Result<View<()>> {
        Ok(View::new([EVERYTHING].into_iter().collect(), ()))
    }

    fn frame(_: Stamp, event: &Event) -> Option<Frame<'_>> {
        Some(match event {
            Event::Bid(bid) => Frame::new("bid", bid, None),
            Event::Sold(bid) => Frame::new("sold", bid, None),
        })
    }

    fn snapshot(&self, (): &(), _: Stamp) -> Box<RawValue> {
        json::raw(self)
    }
}

async fn place_bid(
    _: Anyone,
    Body(bid): Body<Bid>,
    State(spaces): State<Arc<Spaces<Auction>>>,
    call: Call,
) -> Result<Stored<Auction>> {
    let rule = move |tx: &mut Tx<Auction>| {
        let highest = tx.state().highest;
        if bid.amount <= highest {
            return Err(Refusal::conflict("outbid", format!("bid more than {highest}")));
        }
        tx.emit(Event::Bid(bid));
        Ok(tx.state().clone())
    };
    call.write(&spaces, SPACE, rule).await
}

async fn show(_: Anyone, State(spaces): State<Arc<Spaces<Auction>>>, call: Call) -> Result<Auction> {
    Ok(call.read(&spaces, SPACE).await?.version().state.clone())
}

pub fn mount(store: &Arc<Store>) -> Mount {
    let spaces = Spaces::<Auction>::new(store, None);
    // A round that was open when the hub stopped must end without waiting for a request.
    spaces.handle(SPACE);
    let routes =
        [post("/bids", place_bid, "Bid").refuses(409, "It is too low"), get("/round", show, "The round")];
    let stream = Stream::new("auction", &[ANYONE], "Each bid and sale")
        .snapshot::<Auction>()
        .events::<Bid>(&["bid", "sold"]);
    Mount::new(&spaces, Api::new("auction", "Bidding", spaces.clone(), routes).streams([stream]), GUIDE)
}
