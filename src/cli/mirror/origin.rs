//! The hub behind a copy: the one that the flags name, else the one that the copy came from.

use anyhow::{Context, Result};
use clap::{ArgMatches, Args, Command, FromArgMatches, parser::ValueSource};
use tidewire_cli::remote::{Remote, explain, given};
use tidewire_client::Client;

use super::manifest::Manifest;

pub struct Origin {
    remote: Remote,
    /// Whether `--url` or its variable was given, which [`Remote`] does not tell from its default.
    named: bool,
}

impl Origin {
    pub async fn connect(&self, copy: Option<&Manifest>) -> Result<Client> {
        let Some(copy) = copy.filter(|_| !self.named) else { return self.remote.connect().await };
        let address = copy.hub.parse().context("`hub` in mirror.json")?;
        Client::connect(&address, self.remote.token()).await.map_err(explain)
    }
}

impl FromArgMatches for Origin {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let named = matches.value_source("url") != Some(ValueSource::DefaultValue)
            && given(matches.get_one::<String>("url").map(String::as_str)).is_some();
        Ok(Self { remote: Remote::from_arg_matches(matches)?, named })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|origin| *self = origin)
    }
}

impl Args for Origin {
    fn augment_args(command: Command) -> Command {
        let help = "Where the hub is. Unless this is given, a copy stays with the hub that it came from";
        Remote::augment_args(command).mut_arg("url", |url| url.help(help))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}
