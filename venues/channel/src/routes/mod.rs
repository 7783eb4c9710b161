//! The routes of channels, and who may call them.

mod durable;
mod events;
mod manage;
mod publish;
mod tokens;

use std::{sync::Arc, time::Duration};

use serde_json::Value;
use tidewire_core::{
    Result,
    access::Right,
    space::{Spaces, Store},
    transport::{
        Call,
        api::{ADMIN, ANYONE, Access, Api, Key, Route, Stream},
    },
};
use tidewire_log::SpaceId;

use crate::{
    Channel, JwtSecret, Rules,
    event::{self, ChannelClosed},
    name,
    snapshot::Snapshot,
};

const GRANT: Key = Key {
    name: "channel_token",
    about: "A JWT, signed with the hub's `--jwt-secret` or by its identity provider, that has the right on the channel",
};
const NAME: &str =
    "1 to 255 bytes without white space, control characters, `*`, `{` or `}`, percent-encoded; case matters";

/// What the handlers share.
pub struct Channels {
    pub store: Arc<Store>,
    pub spaces: Arc<Spaces<Channel>>,
    pub rules: Arc<Rules>,
    pub secret: Option<JwtSecret>,
    pub long_poll_timeout: Duration,
}

type Shared = Arc<Channels>;

pub fn api(channels: Channels) -> Api {
    let streams = [
        Stream::new("channel:{name}", &[ADMIN, GRANT], "A channel; its publishers name its events"),
        Stream::new(
            "channel:public.{name}",
            &[ANYONE],
            "A channel that anyone may follow, unless a rule says otherwise",
        ),
    ];
    let described = |stream: Stream| {
        let stream = stream.snapshot::<Snapshot>().events::<Value>(&[]);
        stream.events::<Value>(&event::PRESENCE).events::<ChannelClosed>(&[event::CLOSED])
    };
    let routes = publish::routes()
        .into_iter()
        .chain(manage::routes())
        .chain([tokens::route()])
        .chain(durable::routes());
    let routes = routes.map(|route: Route<Shared>| route.param("name", NAME));
    Api::new("channels", "Named streams for any backend", Arc::new(channels), routes)
        .streams(streams.map(described))
}

/// One who has a right on the channel in the path, which is this space. `RIGHT` is its place in [`Right::ALL`].
struct Holder<const RIGHT: usize>(SpaceId);

type Follower = Holder<{ Right::Subscribe as usize }>;
type Manager = Holder<{ Right::Manage as usize }>;

impl<const RIGHT: usize> Access<Shared> for Holder<RIGHT> {
    const KEYS: &[Key] = &[ADMIN, GRANT];

    async fn check(call: &mut Call, channels: &Shared) -> Result<Self> {
        let space = name::space(call.param("name"))?;
        channels.rules.settings(&space).require(call.who(), Right::ALL[RIGHT], &space)?;
        Ok(Self(space))
    }
}
