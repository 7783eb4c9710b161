//! Rotating the admin token, on every node at once. The hub's own space remembers it.

use std::{sync::Arc, time::Duration};

use imbl::OrdMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tidewire_log::SpaceId;

use crate::{
    Refusal,
    access::{Authenticator, Digest, TokenError, new_admin_token},
    space::{Observer, Space, SpaceError, Spaces, Stamp, Stamped, StateMachine, Store, Version},
    transport::{
        Call,
        api::{Admin, Body, InputError, Stored},
        caller::UNGUESSABLE_BYTES,
    },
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

impl StateMachine for Rotations {
    type Event = Event;

    const NAME: &'static str = "hub";
    const FORMAT: u32 = 1;

    fn apply(&mut self, _: Stamp, &Event::Rotated { configured, current }: &Event) {
        let ended = self.current(configured);
        let earlier: Vec<_> = self.0.keys().copied().filter(|&each| self.current(each) == ended).collect();
        self.0.extend(earlier.into_iter().chain([ended]).map(|each| (each, current)));
    }
}

/// Keeps a node's authenticator on the current admin token.
pub struct Keyring {
    authenticator: Arc<Authenticator>,
    configured: Digest,
    spaces: Arc<Spaces<Rotations>>,
    space: Arc<Space<Rotations>>,
}

impl Keyring {
    pub async fn open(store: &Arc<Store>, authenticator: Arc<Authenticator>) -> Result<Arc<Self>, Refusal> {
        let spaces = Spaces::new(store, None);
        let space = spaces.get(SPACE).await?;
        Ok(space.observer(|version| {
            let keyring =
                Self { configured: authenticator.admin(), authenticator, spaces, space: space.clone() };
            keyring.replaced(&version);
            keyring
        }))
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

    fn stopped(&self, _: &SpaceError) {}
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rotation {
    /// The new token: 32 to 200 printable ASCII characters. Choosing it means that a lost answer loses nothing.
    #[schemars(length(min = 0))]
    token: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct NewToken {
    token: String,
}

pub async fn rotate(
    _: Admin,
    Body(rotation): Body<Rotation>,
    call: Call,
) -> Result<Stored<NewToken>, Refusal> {
    let token = rotation.token.map_or_else(new_admin_token, |token| token.trim().into());
    if !(UNGUESSABLE_BYTES..=200).contains(&token.len()) || !token.bytes().all(|byte| byte.is_ascii_graphic())
    {
        let complaint =
            format!("must be {UNGUESSABLE_BYTES} to 200 printable ASCII characters, without spaces");
        return Err(InputError::wrong("token", complaint).into());
    }
    let keyring = call.hub.keyring.clone();
    let (configured, shown, current) =
        (keyring.configured, keyring.authenticator.admin(), Digest::of_token(&token));
    let rotated = call.write(&keyring.spaces, SPACE, move |tx| {
        // Of two who rotate at once, the second no longer has the token.
        if tx.state().current(configured) != shown {
            return Err(TokenError::Unknown.into());
        }
        if current == shown || tx.state().0.contains_key(&current) {
            return Err(
                InputError::wrong("token", "has been the admin token before; choose a new one").into()
            );
        }
        tx.emit(Event::Rotated { configured, current });
        Ok(NewToken { token: token.clone() })
    });
    rotated.await.inspect(|_| tracing::warn!("the admin token was rotated"))
}
