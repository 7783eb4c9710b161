//! `tidewire token`: makes a channel token, by itself if it has the secret and else by asking the hub.

use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use clap::{ArgGroup, Args};
use serde_json::json;
use tidewire_cli::{
    output::Format,
    remote::{Remote, explain, given},
};
use tidewire_core::limits;
use tidewire_protocol::Timestamp;

use crate::token::{ChannelToken, Claims};

#[derive(Args)]
#[command(group(ArgGroup::new("rights").required(true).multiple(true)))]
pub struct Options {
    /// A channel that it may follow, such as news or 'user.42.*'; may be repeated
    #[arg(long, value_name = "PATTERN", value_delimiter = ',', group = "rights")]
    subscribe: Vec<String>,
    /// A channel that it may publish to; may be repeated
    #[arg(long, value_name = "PATTERN", value_delimiter = ',', group = "rights")]
    publish: Vec<String>,
    /// A channel on which it may cancel others' streaming entries; may be repeated
    #[arg(long, value_name = "PATTERN", value_delimiter = ',', group = "rights")]
    cancel: Vec<String>,
    /// A channel that it may list, close and delete, and whose entries it may change; may be repeated
    #[arg(long, value_name = "PATTERN", value_delimiter = ',', group = "rights")]
    manage: Vec<String>,
    /// Who holds it; the hub's rules and rate limits go by this
    #[arg(long, value_name = "NAME", group = "rights")]
    sub: Option<String>,
    /// How long it lasts
    #[arg(long, value_name = "TIME", default_value = "1h", value_parser = limits::duration)]
    ttl: Duration,
    /// The hub's secret, to sign with here [default: ask the hub, with the admin token]
    #[arg(long, value_name = "SECRET", env = "TIDEWIRE_JWT_SECRET", hide_env_values = true)]
    #[arg(allow_hyphen_values = true)]
    jwt_secret: Option<String>,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    remote: Remote,
}

pub async fn run(
    Options { subscribe, publish, cancel, manage, sub, ttl, jwt_secret, format, remote }: Options,
) -> Result<()> {
    let sub = given(sub.as_deref());
    let minted: ChannelToken = if let Some(secret) = given(jwt_secret.as_deref()) {
        let secret = secret.parse().map_err(|why| anyhow!("--jwt-secret: {why}"))?;
        Claims::new(sub.map(Into::into), [subscribe, publish, cancel, manage], Timestamp::now(), ttl)?
            .sign(&secret)
    } else {
        ensure!(
            remote.token().is_some(),
            "a token is made with the hub's secret (--jwt-secret or TIDEWIRE_JWT_SECRET), \
             or with its admin token (--token or TIDEWIRE_TOKEN); give one of them"
        );
        let seconds = ttl.as_secs_f64().ceil() as u64;
        let body = json!({ "sub": sub, "subscribe": subscribe, "publish": publish, "cancel": cancel, "manage": manage, "ttl_seconds": seconds });
        remote.connect().await?.post("/api/v1/channel-tokens", &body).await.map_err(explain)?
    };
    format.print(&minted, &minted.token)
}
