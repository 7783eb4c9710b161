//! Channel tokens: HS256 JWTs that a backend in any language can mint.

use std::str::FromStr;

use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation, errors::ErrorKind};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tidewire_core::{
    Refusal, Result,
    access::{Credential, Digest, Grant, TokenError, TokenReader},
    space::StateMachine,
};
use tidewire_protocol::Timestamp;

use super::{Channel, is_name_byte};

/// The year 5138. A later `exp` is a time in milliseconds, and the token would never expire.
const LATEST_EXP: f64 = 1e11;

/// A key for HS256. A short one could be found from any one token, by trying keys offline.
#[derive(Clone)]
pub struct JwtSecret(String);

impl JwtSecret {
    /// The size of the hash, as RFC 7518, section 3.2, requires.
    const MIN_BYTES: usize = 32;

    fn as_bytes(&self) -> &[u8] {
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

/// Which channel tokens a hub takes.
#[derive(Default)]
pub struct TokenSettings {
    /// What they are signed with. Without it, there are none.
    pub secret: Option<JwtSecret>,
    /// The name that one with an `aud` must give this hub there.
    pub audience: Option<String>,
}

impl TokenReader for TokenSettings {
    fn read(&self, token: &str, _: Digest) -> Option<Result<Credential, TokenError>> {
        if token.split('.').count() != 3 {
            return None;
        }
        let Some(secret) = &self.secret else {
            return Some(Err(TokenError::Invalid(OFF.into())));
        };
        Some(match Claims::verify(token, secret, self.audience.as_deref()) {
            Ok(claims) => Ok(Credential::Grant(claims.into_grant(token).into())),
            Err(why) => Err(TokenError::Invalid(format!("the channel token is not valid: {why}"))),
        })
    }

    fn secret(&self) -> &[u8] {
        self.secret.as_ref().map(JwtSecret::as_bytes).unwrap_or_default()
    }
}

pub const OFF: &str = "channel tokens are off; start the hub with --jwt-secret";

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ChannelToken {
    pub token: String,
    expires_at: Timestamp,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct Claims {
    /// Who holds it. Rate limits and idempotency keys are kept apart by this.
    #[serde(skip_serializing_if = "Option::is_none")]
    sub: Option<String>,
    /// Seconds since 1970.
    exp: i64,
    subscribe: Vec<String>,
    publish: Vec<String>,
}

impl Claims {
    /// It refuses claims that could never allow anything.
    pub fn new(
        sub: Option<String>,
        subscribe: Vec<String>,
        publish: Vec<String>,
        expires: Timestamp,
    ) -> Result<Self> {
        let (subscribe, publish) = (patterns(subscribe)?, patterns(publish)?);
        if subscribe.is_empty() && publish.is_empty() {
            return Err(Refusal::invalid("invalid_pattern", "list a channel under `subscribe` or `publish`"));
        }
        Ok(Self { sub, exp: (expires.as_millis() + 999) / 1000, subscribe, publish })
    }

    pub fn sign(&self, secret: &JwtSecret) -> ChannelToken {
        let key = EncodingKey::from_secret(secret.as_bytes());
        let token = key.and_then(|key| jsonwebtoken::encode(&Header::default(), self, &key));
        ChannelToken {
            token: token.expect("HMAC takes any key but an empty one"),
            expires_at: self.expires(),
        }
    }

    /// Checks the signature, `nbf` and `aud`. The core judges `exp`, as it does for tickets.
    fn verify(token: &str, secret: &JwtSecret, audience: Option<&str>) -> Result<Self, String> {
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
        claims.and_then(|claims| check_audience(&claims, audience).and(Self::read(&claims)))
    }

    /// Takes the claims as backends write them: a numeric `sub`, one pattern for a list, a fraction in `exp`.
    fn read(claims: &Value) -> Result<Self, String> {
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
        Ok(Self { sub, exp: exp.max(0.0) as i64, subscribe: list("subscribe")?, publish: list("publish")? })
    }

    fn expires(&self) -> Timestamp {
        Timestamp::from_millis(self.exp * 1000)
    }

    fn into_grant(self, token: &str) -> Grant {
        let holder =
            self.sub.as_ref().map_or_else(|| Digest::of_token(token), |sub| Digest::of(&["grant", sub]));
        let (expires, Self { sub, subscribe, publish, .. }) = (self.expires(), self);
        Grant { venue: Channel::NAME.into(), subject: sub, holder, expires, subscribe, publish }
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

fn patterns(typed: Vec<String>) -> Result<Vec<String>> {
    let checked = |typed: String| {
        let pattern = bare(&typed);
        let name = pattern.strip_suffix('*').unwrap_or(pattern);
        if pattern.is_empty() || !name.bytes().all(is_name_byte) {
            let message =
                format!("`{typed:.140}` is neither a channel name nor the start of one followed by *");
            return Err(Refusal::invalid("invalid_pattern", message));
        }
        Ok(pattern.to_owned())
    };
    typed.into_iter().map(checked).collect()
}

#[cfg(test)]
mod tests {
    use tidewire_testkit::fuzz;

    use super::*;

    fn secret() -> JwtSecret {
        "s".repeat(32).parse().unwrap()
    }

    #[test]
    fn fuzzed_claims_mean_the_same_once_the_hub_has_signed_them() {
        let samples = [
            r#"{"exp":1800000000,"sub":"user-42","subscribe":["news","user.42.*"],"publish":["channel:a"]}"#,
            r#"{"exp":60.5,"sub":42,"subscribe":" channel: *"}"#,
        ];
        fuzz::text(&samples, |text| {
            let Some(claims) = text.parse().ok().and_then(|json| Claims::read(&json).ok()) else {
                return false;
            };
            assert_eq!(Claims::verify(&claims.sign(&secret()).token, &secret(), None), Ok(claims));
            true
        });
    }

    #[test]
    fn fuzzed_tokens_are_never_accepted() {
        let (settings, admin) =
            (TokenSettings { secret: Some(secret()), audience: None }, Digest::of(&["admin"]));
        let tokens = ["news", "*"].map(|pattern| {
            let claims =
                Claims::new(Some("ann".into()), vec![pattern.into()], vec![], Timestamp::from_millis(60_000));
            claims.unwrap().sign(&secret()).token
        });
        fuzz::forgeries(&tokens, |token| {
            matches!(settings.read(&String::from_utf8_lossy(token), admin), Some(Ok(_)))
        });
    }
}
