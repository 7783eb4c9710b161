//! A client of a hub that outlasts lost connections and restarts.
//!
//! It knows a hub by the wire protocol alone. Calls share one WebSocket and each [`Follower`] has its own,
//! so a follower that is not read holds up nothing else. Nothing runs in the background or is queued:
//! what has not been asked for yet stays with the hub.

#![warn(missing_docs)]

mod address;
mod backoff;
mod call;
mod download;
mod error;
mod follow;
mod pages;
mod socket;

pub use self::{
    address::{Address, in_url},
    call::unique_id,
    download::Download,
    error::{Code, Error},
    follow::{Follower, Frame, Subscription, Update},
    pages::{Head, Page},
};
use self::{
    error::Fault,
    socket::{Dialer, Socket},
};

/// One principal's way to one hub.
pub struct Client {
    dialer: Dialer,
    /// An open socket with nothing under way on it.
    idle: Option<Socket>,
}

impl Client {
    /// Tries once: a hub that was never reached is more likely a wrong address than an outage.
    pub async fn connect(address: &Address, token: Option<&str>) -> Result<Self, Error> {
        let dialer = Dialer::new(address, token)?;
        let idle = match dialer.dial().await {
            Ok(socket) => Some(socket),
            Err(Fault::Busy { .. }) => None,
            Err(Fault::Lost(why)) => return Err(Error::Unreachable { address: address.to_string(), why }),
            Err(Fault::Untrusted(why)) => return Err(Error::Untrusted { address: address.to_string(), why }),
            Err(Fault::Final(error)) => return Err(error),
        };
        Ok(Self { dialer, idle })
    }

    /// Uses another token from now on. A [`Follower`] keeps the one that it began with.
    pub fn set_token(&mut self, token: &str) -> Result<(), Error> {
        *self = Self { dialer: Dialer::new(self.address(), Some(token))?, idle: None };
        Ok(())
    }

    /// Where the hub is.
    pub fn address(&self) -> &Address {
        &self.dialer.address
    }

    /// Follows a stream for as long as the hub allows it. A refusal comes from [`Follower::next`].
    pub fn follow(&mut self, subscription: Subscription) -> Follower {
        Follower::new(self.dialer.clone(), self.take_idle(), subscription)
    }

    fn take_idle(&mut self) -> Option<Socket> {
        self.idle.take().filter(Socket::is_fresh)
    }
}
