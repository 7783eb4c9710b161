//! Channel tokens: JWTs that a backend in any language signs with the hub's secret, or that an identity provider issues.

mod claims;
mod provider;

use std::{str::FromStr, sync::Arc};

use async_trait::async_trait;
use jsonwebtoken::{Algorithm, DecodingKey, Validation, errors::ErrorKind};
use serde_json::Value;
use tidewire_core::{
    Result,
    access::{Credential, Digest, TokenError, TokenReader},
    space::Store,
};

use self::provider::Keys;
pub use self::{
    claims::{ChannelToken, Claims},
    provider::Provider,
};
use crate::{Rules, rules::Audience};

pub const OFF: &str = "channel tokens are off; start the hub with --jwt-secret";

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
    /// What HS256 tokens are signed with. Without it, there are none.
    pub secret: Option<JwtSecret>,
    /// The name that a token with an `aud` must give this hub there.
    pub audience: Option<String>,
    /// Where tokens of other algorithms come from. Its tokens must have an `aud`.
    pub provider: Option<Provider>,
}

/// Reads both kinds.
pub struct Tokens {
    secret: Option<JwtSecret>,
    audience: Option<String>,
    provider: Option<Arc<Keys>>,
    /// A rule lets a token publish for its `sub` alone.
    subs_publish: bool,
}

impl Tokens {
    pub fn start(
        store: &Store,
        TokenSettings { secret, audience, provider }: TokenSettings,
        rules: &Rules,
    ) -> Self {
        let provider = provider.map(|provider| Keys::start(store, provider));
        Self {
            secret,
            audience,
            provider,
            subs_publish: rules.any(|settings| settings.publish != Audience::Token),
        }
    }

    /// Checks all but `exp`, which the core judges, as it does for tickets.
    fn verify(&self, token: &str) -> Result<Claims, String> {
        let unknown = |_| "its header is malformed, or has an `alg` that this hub does not know";
        let header = jsonwebtoken::decode_header(token).map_err(unknown)?;
        let claims = match (header.alg, &self.secret, &self.provider) {
            (Algorithm::HS256, Some(secret), _) => {
                let key = DecodingKey::from_secret(secret.as_bytes()).expect("it is not empty");
                decode(token, &key, header.alg)?.ok_or("it was not signed with this hub's --jwt-secret")?
            }
            (Algorithm::HS256, None, Some(_)) => {
                return Err("its `alg` is HS256, and this hub has no --jwt-secret".into());
            }
            (_, _, Some(provider)) => provider.verify(token, &header)?,
            (_, Some(_), None) => {
                return Err("its `alg` must be HS256, since this hub has no --jwks-url".into());
            }
            (_, None, None) => return Err(OFF.into()),
        };
        claims::check_audience(&claims, self.audience.as_deref())?;
        Claims::read(&claims)
    }
}

/// A token's claims, unless another key has signed it.
fn decode(token: &str, key: &DecodingKey, algorithm: Algorithm) -> Result<Option<Value>, String> {
    let mut rules = Validation::new(algorithm);
    (rules.validate_exp, rules.validate_aud, rules.validate_nbf) = (false, false, true);
    rules.required_spec_claims.clear();
    match jsonwebtoken::decode(token, key, &rules) {
        Ok(token) => Ok(Some(token.claims)),
        Err(error) if *error.kind() == ErrorKind::InvalidSignature => Ok(None),
        Err(error) if *error.kind() == ErrorKind::ImmatureSignature => {
            Err("its `nbf` is still to come".into())
        }
        Err(error) => Err(error.to_string()),
    }
}

#[async_trait]
impl TokenReader for Tokens {
    fn read(&self, token: &str, _: Digest) -> Option<Result<Credential, TokenError>> {
        (token.split('.').count() == 3).then(|| match self.verify(token) {
            Ok(claims) => Ok(Credential::Grant(claims.into_grant(token, self.subs_publish).into())),
            Err(why) => Err(TokenError::Invalid(format!("the channel token is not valid: {why}"))),
        })
    }

    async fn refresh(&self, token: &str) -> Result<bool> {
        match (&self.provider, jsonwebtoken::decode_header(token)) {
            (Some(provider), Ok(header)) => provider.look_for(&header).await,
            _ => Ok(false),
        }
    }

    fn secret(&self) -> &[u8] {
        self.secret.as_ref().map(JwtSecret::as_bytes).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use tidewire_protocol::Timestamp;
    use tidewire_testkit::fuzz;

    use super::*;

    fn secret() -> JwtSecret {
        "s".repeat(32).parse().unwrap()
    }

    fn tokens() -> Tokens {
        Tokens { secret: Some(secret()), audience: None, provider: None, subs_publish: false }
    }

    #[test]
    fn fuzzed_claims_mean_the_same_once_the_hub_has_signed_them() {
        let samples = [
            r#"{"exp":1800000000,"sub":"user-42","subscribe":["news","user.42.*"],"publish":["channel:a"]}"#,
            r#"{"exp":60.5,"iat":7,"sub":42,"manage":" channel: *"}"#,
        ];
        fuzz::text(&samples, |text| {
            let Some(claims) = text.parse().ok().and_then(|json| Claims::read(&json).ok()) else {
                return false;
            };
            assert_eq!(tokens().verify(&claims.sign(&secret()).token), Ok(claims));
            true
        });
    }

    #[test]
    fn fuzzed_tokens_are_never_accepted() {
        let signed = ["news", "*"].map(|pattern| {
            let (patterns, now) = ([vec![pattern.into()], vec![], vec![], vec![]], Timestamp::default());
            let claims = Claims::new(Some("ann".into()), patterns, now, std::time::Duration::from_secs(60));
            claims.unwrap().sign(&secret()).token
        });
        fuzz::forgeries(&signed, |token| tokens().verify(&String::from_utf8_lossy(token)).is_ok());
    }
}
