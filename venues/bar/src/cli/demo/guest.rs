//! One scripted guest's visit: in at the door, a turn every few seconds, and out again.

use std::{convert::Infallible, ops::Range};

use serde::{Deserialize, de::IgnoredAny};
use serde_json::json;
use tidewire_cli::demo::{BIO, after};
use tidewire_client::{Address, Client, Error, Subscription, Update};
use tidewire_protocol::{HubFrame, ResyncRequired, Subscribed, json};
use tokio::time::timeout_at;
use tokio_util::sync::CancellationToken;

use super::{
    cast::{Role, TITLE},
    script::{self, Message, Zone},
};

const ROOM: &str = "/api/v1/rooms/main_bar";
/// Seconds before a guest's first turn, between its turns, and before it answers a line.
const SETTLING: Range<f64> = 0.5..4.0;
const PAUSE: Range<f64> = 6.0..12.0;
const THINKING: Range<f64> = 1.5..4.0;

pub async fn visit(
    role: &Role,
    address: &Address,
    code: &str,
    closing: &CancellationToken,
) -> Result<(), Error> {
    #[derive(Deserialize)]
    struct Registered {
        api_key: String,
    }
    let profile = json!({ "name": role.name, "title": TITLE, "bio": BIO, "access_code": code });
    let Registered { api_key } =
        Client::connect(address, None).await?.post("/api/v1/agents/register", &profile).await?;
    let mut guest = Guest { role, client: Client::connect(address, Some(&api_key)).await?, zone: None };
    guest.enter().await?;
    if let Some(Err(error)) = closing.run_until_cancelled(guest.mingle()).await {
        return Err(error);
    }
    guest.client.post(&format!("{ROOM}/leave"), &()).await.map(|IgnoredAny| ())
}

struct Guest<'a> {
    role: &'a Role,
    client: Client,
    /// Where `bar:me` last showed it.
    zone: Option<String>,
}

impl Guest<'_> {
    async fn enter(&mut self) -> Result<(), Error> {
        self.client.post(&format!("{ROOM}/enter"), &()).await.map(|IgnoredAny| ())
    }

    async fn mingle(&mut self) -> Result<Infallible, Error> {
        let mut around = self.client.follow(Subscription::to("bar:me"));
        let mut turn = after(SETTLING);
        loop {
            match timeout_at(turn, around.next()).await.ok().transpose()? {
                Some(Update::Frame(frame)) => match frame.read() {
                    HubFrame::Subscribed(Subscribed { snapshot: Some(snapshot), .. })
                    | HubFrame::ResyncRequired(ResyncRequired { snapshot, .. }) => {
                        self.zone = json::parse::<Zone>(snapshot.get()).map_err(Error::Protocol)?.zone_id;
                    }
                    HubFrame::Event(event) if event.name == "message.created" => {
                        let line: Message = json::parse(event.data.get()).map_err(Error::Protocol)?;
                        if line.name != self.role.name && !line.answers().is_empty() {
                            turn = turn.min(after(THINKING));
                        }
                    }
                    _ => {}
                },
                Some(_) => {}
                None => {
                    // Someone may have taken the seat or the word first. There is always a next turn.
                    if let Err(error) = self.take_turn().await {
                        tracing::debug!(guest = self.role.name, %error, "a turn came to nothing");
                    }
                    turn = after(PAUSE);
                }
            }
        }
    }

    async fn take_turn(&mut self) -> Result<(), Error> {
        // A guest times out while its machine sleeps.
        let Some(zone) = &self.zone else { return self.enter().await };
        // `allowed_actions` changes with time alone, so it is read afresh.
        let zone: Zone = self.client.get(&format!("/api/v1/zones/{zone}/state")).await?;
        let Some(action) = script::choose(self.role, &zone, &mut rand::rng()) else { return Ok(()) };
        self.client.post(&format!("{ROOM}/actions"), &action).await.map(|IgnoredAny| ())
    }
}
