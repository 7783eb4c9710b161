//! The flags of every command that talks to a hub: where it is, and who is asking.

use anyhow::{Context, Result, anyhow};
use clap::Args;
use tidewire_client::{Address, Client, Code, Error};

/// Where `tidewire serve` listens unless it is told otherwise.
pub const DEFAULT_URL: &str = "http://127.0.0.1:8787";

/// Where the hub is, and who is asking.
// Both are checked after parsing, since the parser's own errors quote the value.
#[derive(Args)]
#[command(next_help_heading = "Hub")]
pub struct Remote {
    /// Where the hub is
    #[arg(long, env = "TIDEWIRE_URL", hide_env_values = true, default_value = DEFAULT_URL)]
    url: String,
    /// The admin token, a channel token or a member's key
    #[arg(long, env = "TIDEWIRE_TOKEN", hide_env_values = true, allow_hyphen_values = true)]
    token: Option<String>,
}

/// The text without stray spaces. Scripts pass unset variables on as empty ones, so empty means none.
pub fn given(text: Option<&str>) -> Option<&str> {
    text.map(str::trim).filter(|text| !text.is_empty())
}

/// Reads a flag whose value must be [`given`].
pub fn not_blank(text: &str) -> Result<String, &'static str> {
    given(Some(text)).map(String::from).ok_or("it must not be empty")
}

impl Remote {
    /// The token, unless it is blank.
    pub fn token(&self) -> Option<&str> {
        given(self.token.as_deref())
    }

    /// The hub's address.
    pub fn address(&self) -> Result<Address> {
        given(Some(&self.url)).unwrap_or(DEFAULT_URL).parse().context("--url or TIDEWIRE_URL")
    }

    /// A client, or an error that names the flag to mend.
    pub async fn connect(&self) -> Result<Client> {
        Client::connect(&self.address()?, self.token()).await.map_err(explain)
    }
}

/// Adds the flag that would mend the error, which neither the hub nor the client knows of.
pub fn explain(error: Error) -> anyhow::Error {
    match (&error, error.code()) {
        (Error::Untrusted { .. }, _) => {
            anyhow!(
                "{error}; use the name in its certificate, and SSL_CERT_FILE for an authority of your own"
            )
        }
        (Error::Unreachable { .. }, _) => {
            anyhow!("{error}; start one with `tidewire serve`, or set --url or TIDEWIRE_URL")
        }
        (Error::MalformedToken, _) | (_, Some(Code::Unauthorized)) => {
            anyhow!("{error}; check --token or TIDEWIRE_TOKEN")
        }
        _ => error.into(),
    }
}
