//! Rotating the admin token, on every node at once. The hub's own space remembers it.

use std::{sync::Arc, time::Duration};

use imbl::OrdMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tidewire_log::{SpaceId, Topics};

use crate::{
    access::{Authenticator, Credential, Digest, new_admin_token},
    refusal::Refusal,
    space::{Frame, Observer, Space, Spaces, Stamp, Stamped, Store, Venue, Version, View, raw},
    transport::{Call, Reply, caller::UNGUESSABLE_BYTES, json},
};

const SPACE: &SpaceId = &SpaceId::new_static(Rotations::NAME);

/// The admin token that stands in for each earlier one, since a node may be started with any of those.
///
/// Starting with a token that is not here overrules every rotation, which is the way back in for an operator
/// whose token a thief rotated first.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Rotations(OrdMap<Digest, Digest>);

impl Rotations {
    fn current(&self, configured: Digest) -> Digest {
        *self.0.get(&configured).unwrap_or(&configured)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    Rotated { configured: Digest, current: Digest },
}

impl Venue for Rotations {
    type Event = Event;
    type Viewer = ();

    const NAME: &'static str = "hub";
    const FORMAT: u32 = 1;

    fn space_of(_: &str) -> Result<SpaceId, Refusal> {
        Ok(SPACE.clone())
    }

    fn apply(&mut self, _: Stamp, &Event::Rotated { configured, current }: &Event) {
        let ended = self.current(configured);
        let earlier: Vec<_> = self.0.keys().copied().filter(|&each| self.current(each) == ended).collect();
        self.0.extend(earlier.into_iter().chain([ended]).map(|each| (each, current)));
    }

    fn topics(_: &Event) -> Topics {
        Topics::new()
    }

    fn view(&self, _: &Credential, _: &str) -> Result<View<()>, Refusal> {
        Err(Refusal::not_found("unknown_stream", "the hub's own space has no stream"))
    }

    fn frame(_: Stamp, _: &Event) -> Option<Frame<'_>> {
        None
    }

    fn snapshot(&self, (): &(), _: Stamp) -> Box<RawValue> {
        raw(&())
    }
}

/// Keeps a node's authenticator on the current admin token.
pub struct Keyring {
    pub authenticator: Arc<Authenticator>,
    configured: Digest,
    spaces: Arc<Spaces<Rotations>>,
    space: Arc<Space<Rotations>>,
}

impl Keyring {
    pub async fn open(store: &Arc<Store>, authenticator: Authenticator) -> Result<Arc<Self>, Refusal> {
        let spaces = Spaces::new(store, None);
        let space = spaces.get(SPACE).await?;
        Ok(space.observer(|version| {
            let keyring = Self {
                configured: authenticator.admin(),
                authenticator: Arc::new(authenticator),
                spaces,
                space: space.clone(),
            };
            keyring.replaced(&version);
            keyring
        }))
    }

    pub fn is_rotated(&self) -> bool {
        self.authenticator.admin() != self.configured
    }

    /// Waits for any rotation that another node has answered.
    pub async fn refresh(&self) -> Result<(), Refusal> {
        self.space.refresh().await
    }
}

impl Observer<Rotations> for Keyring {
    fn advanced(&self, version: &Arc<Version<Rotations>>, _: &[Arc<Stamped<Rotations>>]) -> Duration {
        self.replaced(version);
        Duration::ZERO
    }

    fn replaced(&self, version: &Arc<Version<Rotations>>) {
        let current = version.state.current(self.configured);
        if current != self.authenticator.admin() {
            self.authenticator.set_admin(current);
            self.space.store.revocations.revoke_all_from_admin();
        }
    }

    fn stopped(&self, _: &Refusal) {}
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rotation {
    /// The new token: 32 to 200 printable ASCII characters. Choosing it means that a lost answer loses nothing.
    token: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct NewToken {
    token: String,
}

pub async fn rotate(call: Call) -> Result<Reply, Refusal> {
    call.who().require_admin()?;
    let token = call.json::<Rotation>()?.token.map_or_else(new_admin_token, |token| token.trim().into());
    if !(UNGUESSABLE_BYTES..=200).contains(&token.len()) || !token.bytes().all(|byte| byte.is_ascii_graphic())
    {
        let message =
            format!("`token` must be {UNGUESSABLE_BYTES} to 200 printable ASCII characters, without spaces");
        return Err(Refusal::invalid("invalid_body", message));
    }
    let keyring = call.hub.keyring.clone();
    let (configured, shown, current) =
        (keyring.configured, keyring.authenticator.admin(), Digest::of_token(&token));
    let answer = json(&NewToken { token });
    let rotated = call.write(&keyring.spaces, SPACE, move |tx| {
        // Of two who rotate at once, the second no longer has the token.
        if tx.state().current(configured) != shown {
            return Err(Authenticator::unknown_token());
        }
        if current == shown || tx.state().0.contains_key(&current) {
            let message = "`token` has been the admin token before; choose a new one";
            return Err(Refusal::invalid("invalid_body", message));
        }
        tx.emit(Event::Rotated { configured, current });
        Ok(answer.clone())
    });
    rotated.await.inspect(|_| tracing::warn!("the admin token was rotated"))
}
