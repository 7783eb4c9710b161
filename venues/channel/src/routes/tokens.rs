//! Minting channel tokens, for an operator who has the admin token at hand and not the secret. Backends sign their own.

use std::{num::NonZeroU32, time::Duration};

use tidewire_core::{
    Refusal, Result, shapes,
    transport::{
        Call,
        api::{Admin, Body, Route, State, post},
    },
};

use super::Shared;
use crate::token::{self, ChannelToken, Claims};

pub fn route() -> Route<Shared> {
    post("/api/v1/channel-tokens", mint, "Sign a channel token").refuses(409, "The hub has no `--jwt-secret`")
}

shapes! {
    Deserialize "snake_case";
    #[serde(deny_unknown_fields)]
    NewToken {
        /// Names the holder, for the rules and for `by`. Limits and idempotency keys then outlive a refresh.
        sub: Option<String>,
        /// Channel names, or prefixes followed by `*`.
        subscribe: Option<Vec<String>>,
        /// Channel names, or prefixes followed by `*`.
        publish: Option<Vec<String>>,
        /// The same, for ending others' streaming entries as cancelled.
        cancel: Option<Vec<String>>,
        /// The same, for listing, closing and deleting, and for changing any entry.
        manage: Option<Vec<String>>,
        /// 3600 unless given.
        ttl_seconds: Option<NonZeroU32>,
    }
}

async fn mint(
    _: Admin,
    Body(wanted): Body<NewToken>,
    State(channels): State<Shared>,
    call: Call,
) -> Result<ChannelToken> {
    let secret = channels.secret.as_ref().ok_or_else(|| Refusal::conflict("tokens_off", token::OFF))?;
    let NewToken { sub, subscribe, publish, cancel, manage, ttl_seconds } = wanted;
    let life = Duration::from_secs(ttl_seconds.map_or(3600, |seconds| seconds.get().into()));
    let patterns = [subscribe, publish, cancel, manage].map(Option::unwrap_or_default);
    Ok(Claims::new(sub, patterns, call.now(), life)?.sign(secret))
}
