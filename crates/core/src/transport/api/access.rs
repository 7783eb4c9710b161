//! Who may call a route.

use crate::{Result, access::Credential, transport::Call};

/// The first argument of every handler. Having one proves that the caller may use the route.
///
/// It is made before the body is read. `S` is the state of the route's [`Api`](super::Api).
pub trait Access<S>: Sized + Send + 'static {
    /// The kinds of token that can pass, for the protocol documents.
    const KEYS: &[Key];
    /// How the hub finds who is asking.
    const TOKENS: Tokens = Tokens::Bearer;

    /// Counts the request against its sender's rate. This comes first, so that a refused one counts too.
    fn count(call: &Call) -> impl Future<Output = Result<()>> + Send {
        call.count_request(None)
    }

    /// Lets the caller in, or says what it lacks. A rule may still refuse it, on newer state.
    fn check(call: &mut Call, state: &S) -> impl Future<Output = Result<Self>> + Send;
}

/// How the hub finds who is asking.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Tokens {
    /// By the bearer token, if there is one. A wrong one is refused.
    #[default]
    Bearer,
    /// The same, or by a `ticket` in the query.
    OrTicket,
    /// A wrong token, perhaps left over from another service, counts as none.
    WrongIsNone,
    /// Nobody is identified, so the answer does not wait for the store, and is in nobody's share.
    Unread,
}

/// A kind of bearer token.
#[derive(Clone, Copy, PartialEq)]
pub struct Key {
    /// Its name among the security schemes, in `snake_case`.
    pub name: &'static str,
    /// Who holds one, and where they got it.
    pub about: &'static str,
}

/// No token at all.
pub const ANYONE: Key = Key { name: "anyone", about: "" };
/// Any token that the hub knows.
pub const ANY_TOKEN: Key = Key { name: "any_token", about: "Any token or key that this hub knows" };
/// The admin token.
pub const ADMIN: Key = Key { name: "admin", about: "The hub's admin token" };

/// The holder of the admin token.
pub struct Admin;

impl<S: Sync> Access<S> for Admin {
    const KEYS: &[Key] = &[ADMIN];

    async fn check(call: &mut Call, _: &S) -> Result<Self> {
        match call.who() {
            Credential::Admin => Ok(Self),
            who => Err(who.lacks("the admin token")),
        }
    }
}

/// The holder of any token that the hub knows.
pub struct SignedIn;

impl<S: Sync> Access<S> for SignedIn {
    const KEYS: &[Key] = &[ANY_TOKEN];

    async fn check(call: &mut Call, _: &S) -> Result<Self> {
        match call.who() {
            anyone @ Credential::Anonymous => Err(anyone.lacks("a token")),
            _ => Ok(Self),
        }
    }
}

/// Anyone who sends no token, or a good one.
pub struct Identified;

impl<S: Sync> Access<S> for Identified {
    const KEYS: &[Key] = &[ANYONE, ANY_TOKEN];

    async fn check(_: &mut Call, _: &S) -> Result<Self> {
        Ok(Self)
    }
}

/// Anyone, within the rate limit.
pub struct Anyone;

impl<S: Sync> Access<S> for Anyone {
    const KEYS: &[Key] = &[ANYONE];
    const TOKENS: Tokens = Tokens::WrongIsNone;

    async fn check(_: &mut Call, _: &S) -> Result<Self> {
        Ok(Self)
    }
}

/// Anyone, at any rate: a balancer's probe, or a browser that fetches a page's files. It is for answers that are
/// cheap and the same for all.
pub struct Probe;

impl<S: Sync> Access<S> for Probe {
    const KEYS: &[Key] = &[ANYONE];
    const TOKENS: Tokens = Tokens::Unread;

    async fn count(_: &Call) -> Result<()> {
        Ok(())
    }

    async fn check(_: &mut Call, _: &S) -> Result<Self> {
        Ok(Self)
    }
}
