//! A channel's state, kept current by a follower.

use serde_json::Value;
use tidewire_protocol::{HubFrame, ResyncRequired, Subscribed};

use super::{ChannelState, Client, Error, Follower, Subscription, Update};

/// What [`Client::watch`] gives. Dropping it closes its socket.
pub struct View {
    follower: Follower,
    state: ChannelState,
    presence_refusal: Option<Error>,
}

impl Client {
    /// Keeps the state of the channel with this name, and is present there if `presence` is given.
    pub fn watch(&mut self, channel: &str, presence: Option<Value>) -> View {
        let stream = format!("channel:{}", channel.strip_prefix("channel:").unwrap_or(channel));
        let follower = self.follow(Subscription { presence, ..Subscription::to(stream) });
        View { follower, state: ChannelState::default(), presence_refusal: None }
    }
}

impl View {
    /// The state: first as it is now, and then after each event, resync or refusal of presence. It waits out an
    /// outage, and loses nothing if cancelled.
    pub async fn next(&mut self) -> Result<&ChannelState, Error> {
        loop {
            match self.follower.next().await? {
                Update::Frame(frame) => match frame.read() {
                    HubFrame::Subscribed(Subscribed { snapshot: Some(snapshot), .. })
                    | HubFrame::ResyncRequired(ResyncRequired { snapshot, .. }) => {
                        self.state = ChannelState::from_snapshot(snapshot)?;
                        return Ok(&self.state);
                    }
                    HubFrame::Event(event) => {
                        self.state.apply(&event)?;
                        return Ok(&self.state);
                    }
                    _ => {}
                },
                Update::PresenceRefused(why) => {
                    self.presence_refusal = Some(why);
                    return Ok(&self.state);
                }
                _ => {}
            }
        }
    }

    /// Why the hub last refused to count this view as present, if it ever has.
    pub fn presence_refusal(&self) -> Option<&Error> {
        self.presence_refusal.as_ref()
    }
}
