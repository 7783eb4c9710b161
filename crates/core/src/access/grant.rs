//! Channel tokens: HS256 JWTs that a backend in any language can mint.

use std::str::FromStr;

use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation, errors::ErrorKind};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tidewire_protocol::Timestamp;

use super::Digest;
use crate::refusal::Refusal;

/// The year 5138. A later `exp` is a time in milliseconds, and the token would never expire.
const LATEST_EXP: f64 = 1e11;

/// A key for HS256. A short one could be found from any one token, by trying keys offline.
#[derive(Clone)]
pub struct JwtSecret(String);

impl JwtSecret {
    /// The size of the hash, as RFC 7518, section 3.2, requires.
    const MIN_BYTES: usize = 32;

    pub fn as_bytes(&self) -> &[u8] {
        self.0.as_bytes()
    }
}

impl FromStr for JwtSecret {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (secret, min) = (text.trim(), Self::MIN_BYTES);
        if secret.len() < min {
            return Err(format!("it must have at least {min} bytes; `openssl rand -hex 32` makes one"));
        }
        Ok(Self(secret.into()))
    }
}

/// The claims of a channel token.
#[derive(Debug, Serialize, Deserialize)]
pub struct Grant {
    /// Who holds it. Rate limits and idempotency keys are kept apart by this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) sub: Option<String>,
    /// The hash of the token that it was read from, if that has no `sub`. A ticket carries it on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) token: Option<Digest>,
    /// Seconds since 1970.
    pub(super) exp: i64,
    pub(super) subscribe: Vec<String>,
    pub(super) publish: Vec<String>,
}

impl Grant {
    /// A grant to be signed. It refuses one that could never allow anything.
    pub fn new(
        sub: Option<String>,
        subscribe: Vec<String>,
        publish: Vec<String>,
        expires: Timestamp,
    ) -> Result<Self, Refusal> {
        let (subscribe, publish) = (patterns(subscribe)?, patterns(publish)?);
        if subscribe.is_empty() && publish.is_empty() {
            return Err(Refusal::invalid("invalid_pattern", "list a channel under `subscribe` or `publish`"));
        }
        Ok(Self { sub, token: None, exp: (expires.as_millis() + 999) / 1000, subscribe, publish })
    }

    pub fn sign(&self, secret: &JwtSecret) -> String {
        let key = EncodingKey::from_secret(secret.as_bytes());
        key.and_then(|key| jsonwebtoken::encode(&Header::default(), self, &key))
            .expect("HMAC takes any key but an empty one")
    }

    /// Checks the signature, `nbf` and `aud`. The authenticator judges `exp`, as it does for tickets.
    pub(super) fn verify(token: &str, secret: &JwtSecret, audience: Option<&str>) -> Result<Self, Refusal> {
        let mut rules = Validation::new(Algorithm::HS256);
        (rules.validate_exp, rules.validate_aud, rules.validate_nbf) = (false, false, true);
        rules.required_spec_claims.clear();
        let decoded = DecodingKey::from_secret(secret.as_bytes())
            .and_then(|key| jsonwebtoken::decode::<Value>(token, &key, &rules));
        let claims = decoded.map(|token| token.claims).map_err(|error| match error.kind() {
            ErrorKind::InvalidSignature => "it was not signed with this hub's --jwt-secret".into(),
            ErrorKind::InvalidAlgorithm => "it must be signed with HS256".into(),
            ErrorKind::ImmatureSignature => "its `nbf` is still to come".into(),
            _ => error.to_string(),
        });
        let grant =
            claims.and_then(|claims| check_audience(&claims, audience).and(Self::from_claims(&claims)));
        let grant = grant.map_err(|why| {
            Refusal::unauthorized("invalid_token", format!("the channel token is not valid: {why}"))
        })?;
        Ok(Self { token: grant.sub.is_none().then(|| Digest::of_token(token)), ..grant })
    }

    /// Takes the claims as backends write them: a numeric `sub`, one pattern for a list, a fraction in `exp`.
    fn from_claims(claims: &Value) -> Result<Self, String> {
        let exp = claims["exp"].as_f64().ok_or("it needs `exp`, in seconds since 1970")?;
        if exp > LATEST_EXP {
            return Err("`exp` counts seconds, not milliseconds".into());
        }
        let sub = match &claims["sub"] {
            Value::Null => None,
            Value::String(sub) => Some(sub.clone()).filter(|sub| !sub.is_empty()),
            Value::Number(sub) => Some(sub.to_string()),
            _ => return Err("`sub` must be a string".into()),
        };
        let list = |name: &str| {
            let patterns = one_or_many(&claims[name])
                .iter()
                .map(|item| Some(bare(item.as_str()?).to_owned()))
                .collect::<Option<_>>();
            patterns.ok_or_else(|| format!("`{name}` must be a list of channel names"))
        };
        Ok(Self {
            sub,
            token: None,
            exp: exp.max(0.0) as i64,
            subscribe: list("subscribe")?,
            publish: list("publish")?,
        })
    }

    /// Tells one holder from another: by `sub`, else by token.
    pub(super) fn principal(&self) -> Digest {
        self.token.unwrap_or_else(|| Digest::of(&["grant", self.sub.as_deref().unwrap_or_default()]))
    }

    pub fn expires(&self) -> Timestamp {
        Timestamp::from_millis(self.exp * 1000)
    }

    /// Whether a channel's name may hold this byte.
    pub fn is_name_byte(byte: u8) -> bool {
        byte.is_ascii_alphanumeric() || b"._-".contains(&byte)
    }

    pub fn may_subscribe(&self, channel: &str) -> bool {
        self.subscribe.iter().any(|pattern| matches(pattern, channel))
    }

    pub fn is_read_only(&self) -> bool {
        self.publish.is_empty()
    }

    pub fn may_publish(&self, channel: &str) -> bool {
        self.publish.iter().any(|pattern| matches(pattern, channel))
    }
}

fn one_or_many(claim: &Value) -> &[Value] {
    match claim {
        Value::Null => &[],
        Value::Array(items) => items,
        one => std::slice::from_ref(one),
    }
}

/// A token that names its audience is for no other (RFC 7519, section 4.1.3).
fn check_audience(claims: &Value, audience: Option<&str>) -> Result<(), String> {
    match (one_or_many(&claims["aud"]), audience) {
        ([], _) => Ok(()),
        (named, Some(audience)) if named.iter().any(|each| each == audience) => Ok(()),
        (_, Some(_)) => Err("its `aud` does not name this hub's --jwt-audience".into()),
        (_, None) => Err("it has an `aud`, and this hub has no --jwt-audience to match that".into()),
    }
}

/// Without `channel:`, which may have spaces after it here as it may in a stream's name.
fn bare(mut pattern: &str) -> &str {
    while let Some(rest) = pattern.trim().strip_prefix("channel:") {
        pattern = rest;
    }
    pattern.trim()
}

fn patterns(typed: Vec<String>) -> Result<Vec<String>, Refusal> {
    let checked = |typed: String| {
        let pattern = bare(&typed);
        let name = pattern.strip_suffix('*').unwrap_or(pattern);
        if pattern.is_empty() || !name.bytes().all(Grant::is_name_byte) {
            let message =
                format!("`{typed:.140}` is neither a channel name nor the start of one followed by *");
            return Err(Refusal::invalid("invalid_pattern", message));
        }
        Ok(pattern.to_owned())
    };
    typed.into_iter().map(checked).collect()
}

/// A pattern is a name, or a prefix followed by `*`.
fn matches(pattern: &str, channel: &str) -> bool {
    pattern.strip_suffix('*').map_or(pattern == channel, |prefix| channel.starts_with(prefix))
}

#[cfg(test)]
mod tests {
    use tidewire_testkit::fuzz;

    use super::*;

    #[test]
    fn only_a_final_star_is_a_wildcard() {
        assert!(matches("user.42.*", "user.42.inbox.new") && matches("*", "news") && matches("news", "news"));
        assert!(!matches("user.42.*", "user.421.inbox") && !matches("news", "news.eu"));
        assert!(!matches("*.inbox", "user.inbox"));
    }

    #[test]
    fn fuzzed_claims_mean_the_same_once_the_hub_has_signed_them() {
        let samples = [
            r#"{"exp":1800000000,"sub":"user-42","subscribe":["news","user.42.*"],"publish":["channel:a"]}"#,
            r#"{"exp":60.5,"sub":42,"subscribe":" channel: *"}"#,
        ];
        fuzz::text(&samples, |claims| {
            let grant = claims.parse().ok().and_then(|claims| Grant::from_claims(&claims).ok());
            let Some(grant) = grant else { return false };
            let secret = "s".repeat(32).parse().unwrap();
            let again = Grant { token: None, ..Grant::verify(&grant.sign(&secret), &secret, None).unwrap() };
            assert_eq!(format!("{again:?} {}", again.expires()), format!("{grant:?} {}", grant.expires()));
            true
        });
    }
}
