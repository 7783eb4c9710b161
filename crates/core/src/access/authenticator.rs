//! Reads tokens and tickets. It keeps only the hub's secrets, so every node judges them alike.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use arc_swap::ArcSwap;
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use bytes::Bytes;
use serde::{Serialize, de::DeserializeOwned};
use tidewire_log::{Log, LogError};
use tidewire_protocol::Timestamp;

use super::{Credential, Digest, Grant, JwtSecret, Sealer, Sessions, secret::space_of_key};
use crate::refusal::Refusal;

/// The code of the refusal for a token or ticket that was once good.
pub const EXPIRED: &str = "token_expired";
/// The code of the refusal for one that is not, or no longer, known.
pub const UNKNOWN_TOKEN: &str = "invalid_token";
const TICKET_LIFE: Duration = Duration::from_secs(15 * 60);

/// The kinds of token that a hub takes only if it is set up for them.
#[derive(Default)]
pub struct TokenSettings {
    pub jwt_secret: Option<JwtSecret>,
    pub jwt_audience: Option<String>,
    /// The hash of the metrics token.
    pub metrics: Option<Digest>,
}

pub struct Authenticator {
    admin: ArcSwap<Digest>,
    /// The hash of a second admin token, which only the demo's scripts hold and no rotation ends.
    pub demo_admin: OnceLock<Digest>,
    hub_secret: Vec<u8>,
    settings: TokenSettings,
    local: bool,
}

impl Authenticator {
    /// It signs with a secret from the store, which the first node to start there makes.
    pub async fn open(
        log: &dyn Log,
        admin: Digest,
        settings: TokenSettings,
        local: bool,
    ) -> Result<Self, LogError> {
        let proposed = Bytes::copy_from_slice(&rand::random::<[u8; 32]>());
        Ok(Self::new(&log.set_once("hub_secret", proposed).await?, admin, settings, local))
    }

    fn new(hub_secret: &[u8], admin: Digest, settings: TokenSettings, local: bool) -> Self {
        let (admin, demo_admin) = (ArcSwap::from_pointee(admin), OnceLock::new());
        Self { admin, demo_admin, hub_secret: hub_secret.into(), settings, local }
    }

    /// The hash of the admin token.
    pub fn admin(&self) -> Digest {
        **self.admin.load()
    }

    pub fn set_admin(&self, admin: Digest) {
        self.admin.store(Arc::new(admin));
    }

    pub fn sessions(&self) -> Sessions {
        Sessions::new(self.admin(), self.local)
    }

    /// Changing the admin token or the JWT secret ends the tickets made from them.
    fn tickets(&self) -> Sealer {
        let jwt = self.jwt_secret().map(JwtSecret::as_bytes).unwrap_or_default();
        Sealer::new(Digest::of(&[b"ticket", &self.hub_secret[..], &self.admin().0, jwt]))
    }

    pub fn jwt_secret(&self) -> Option<&JwtSecret> {
        self.settings.jwt_secret.as_ref()
    }

    pub fn read_token(&self, token: &str, now: Timestamp) -> Result<Credential, Refusal> {
        let key = Digest::of_token(token);
        if key == self.admin() || self.demo_admin.get() == Some(&key) {
            return Ok(Credential::Admin);
        }
        if Some(key) == self.settings.metrics {
            return Ok(Credential::Metrics);
        }
        if let Some((space, key)) =
            space_of_key(token).map(|space| (space, key)).or_else(|| self.sessions().read(token))
        {
            return Ok(Credential::Member { space: space.into(), key });
        }
        if token.split('.').count() != 3 {
            return Err(Self::unknown_token());
        }
        let secret = self.jwt_secret().ok_or_else(|| {
            Refusal::unauthorized(UNKNOWN_TOKEN, "channel tokens are off; start the hub with --jwt-secret")
        })?;
        let grant = Grant::verify(token, secret, self.settings.jwt_audience.as_deref())?;
        if grant.expires() <= now {
            return Err(expired("token", grant.expires()));
        }
        Ok(Credential::Grant(Arc::new(grant)))
    }

    pub fn unknown_token() -> Refusal {
        Refusal::unauthorized(UNKNOWN_TOKEN, "this hub knows no such token")
    }

    /// A short-lived stand-in for a token, safe to put in a URL, and when it stops opening streams.
    pub fn issue_ticket(&self, credential: &Credential, now: Timestamp) -> (String, Timestamp) {
        let expires = credential.expires().into_iter().fold(now + TICKET_LIFE, Ord::min);
        (self.sign(credential, expires), expires)
    }

    pub fn read_ticket(&self, ticket: &str, now: Timestamp) -> Result<Credential, Refusal> {
        let (credential, expires) = self.verify(ticket).ok_or_else(|| {
            let message = "not a ticket of this hub; trade a token for one at POST /api/v1/tickets";
            Refusal::unauthorized("invalid_ticket", message)
        })?;
        if expires <= now { Err(expired("ticket", expires)) } else { Ok(credential) }
    }

    /// Seals a claim and its end into text for a URL. Claims for different ends must have different shapes.
    pub fn sign(&self, claim: &impl Serialize, expires: Timestamp) -> String {
        let plain = serde_json::to_vec(&(claim, expires)).expect("claims have string keys only");
        BASE64_URL_SAFE_NO_PAD.encode(self.tickets().seal(&plain))
    }

    /// The claim and its end, if this hub signed them.
    pub fn verify<T: DeserializeOwned>(&self, signed: &str) -> Option<(T, Timestamp)> {
        serde_json::from_slice(&self.tickets().open(&BASE64_URL_SAFE_NO_PAD.decode(signed).ok()?)?).ok()
    }
}

fn expired(what: &str, at: Timestamp) -> Refusal {
    Refusal::unauthorized(EXPIRED, format!("the {what} expired at {at}; get a new one"))
}

#[cfg(test)]
mod tests {
    use tidewire_testkit::fuzz;

    use super::*;
    use crate::access::member_key;

    fn secret() -> JwtSecret {
        "s".repeat(32).parse().unwrap()
    }

    fn authenticator(admin: &str) -> Authenticator {
        let settings = TokenSettings { jwt_secret: Some(secret()), ..TokenSettings::default() };
        Authenticator::new(b"hub", Digest::of_token(admin), settings, false)
    }

    fn at(seconds: i64) -> Timestamp {
        Timestamp::from_millis(seconds * 1000)
    }

    #[test]
    fn a_ticket_lasts_fifteen_minutes() {
        let (ticket, _) = authenticator("a").issue_ticket(&Credential::Admin, at(0));
        assert!(matches!(authenticator("a").read_ticket(&ticket, at(899)), Ok(Credential::Admin)));
        assert_eq!(authenticator("a").read_ticket(&ticket, at(900)).unwrap_err().code, "token_expired");
    }

    #[test]
    fn a_ticket_dies_with_its_token() {
        let (ticket, _) = authenticator("old").issue_ticket(&Credential::Admin, at(0));
        assert_eq!(authenticator("new").read_ticket(&ticket, at(1)).unwrap_err().code, "invalid_ticket");

        let grant = Grant { sub: None, token: None, exp: 60, subscribe: vec![], publish: vec![] };
        let credential = authenticator("a").read_token(&grant.sign(&secret()), at(0)).unwrap();
        let (ticket, _) = authenticator("a").issue_ticket(&credential, at(0));
        assert_eq!(authenticator("a").read_ticket(&ticket, at(60)).unwrap_err().code, "token_expired");
    }

    #[test]
    fn a_ticket_is_no_token() {
        let (ticket, _) = authenticator("a").issue_ticket(&Credential::Admin, at(0));
        assert_eq!(authenticator("a").read_token(&ticket, at(0)).unwrap_err().code, "invalid_token");
    }

    fn grant(channel: &str) -> Grant {
        Grant {
            sub: Some("ann".into()),
            token: None,
            exp: 60,
            subscribe: vec![channel.into()],
            publish: vec![],
        }
    }

    #[test]
    fn fuzzed_tokens_are_never_accepted() {
        let (authenticator, member) = (authenticator("twa_admin"), member_key("poetry:a_b", "secret"));
        let (session, session_hash) = authenticator.sessions().start("sea");
        let roster = [Digest::of_token(&member), session_hash];
        let tokens =
            ["twa_admin".into(), member, session, grant("news").sign(&secret()), grant("*").sign(&secret())];
        fuzz::forgeries(&tokens, |token| {
            match authenticator.read_token(&String::from_utf8_lossy(token), at(0)) {
                Ok(Credential::Member { key, .. }) => roster.contains(&key),
                verdict => verdict.is_ok(),
            }
        });
    }

    #[test]
    fn fuzzed_tickets_are_never_accepted() {
        let (authenticator, key) = (authenticator("a"), Digest::of_token("key"));
        let holders = [
            Credential::Admin,
            Credential::Member { space: "bar".into(), key },
            Credential::Grant(grant("*").into()),
        ];
        let tickets = holders.map(|holder| authenticator.issue_ticket(&holder, at(0)).0);
        fuzz::forgeries(&tickets, |ticket| {
            authenticator.read_ticket(&String::from_utf8_lossy(ticket), at(0)).is_ok()
        });
    }
}
