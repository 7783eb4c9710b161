//! The hub behind a copy: the one that the flags name, else the one that the copy came from.

use anyhow::{Context, Result, anyhow};
use clap::{Arg, ArgMatches, Args, Command, FromArgMatches, parser::ValueSource};
use tidewire_cli::remote::{Remote, explain, given};
use tidewire_client::{Client, Error};

use super::{manifest::Manifest, token_command::TokenCommand};

const TOKEN_COMMAND: &str = "token-command";

pub struct Origin {
    remote: Remote,
    /// Whether `--url` or its variable was given, which [`Remote`] does not tell from its default.
    named: bool,
    pub token_command: Option<TokenCommand>,
}

impl Origin {
    pub async fn connect(&self, copy: Option<&Manifest>) -> Result<Client> {
        let address = match copy {
            Some(copy) if !self.named => copy.hub.parse().context("`hub` in mirror.json")?,
            _ => self.remote.address()?,
        };
        let token = match &self.token_command {
            Some(command) => Some(command.run().await?),
            None => self.remote.token().map(String::from),
        };
        Client::connect(&address, token.as_deref()).await.map_err(|error| self.explain(error))
    }

    /// Adds the flag that would mend the error.
    pub fn explain(&self, error: Error) -> anyhow::Error {
        if self.token_command.is_some() && error.is_about_token() {
            anyhow!("{error}; check what --token-command prints")
        } else {
            explain(error)
        }
    }
}

impl FromArgMatches for Origin {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let named = matches.value_source("url") != Some(ValueSource::DefaultValue)
            && given(matches.get_one::<String>("url").map(String::as_str)).is_some();
        let token_command = matches.get_one(TOKEN_COMMAND).cloned();
        Ok(Self { remote: Remote::from_arg_matches(matches)?, named, token_command })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|origin| *self = origin)
    }
}

impl Args for Origin {
    fn augment_args(command: Command) -> Command {
        let help = "Where the hub is. Unless this is given, a copy stays with the hub that it came from";
        let token_command = Arg::new(TOKEN_COMMAND)
            .long(TOKEN_COMMAND)
            .value_name("COMMAND")
            .value_parser(TokenCommand::parse)
            .help("A shell command that prints a token to use in place of --token. It is run again when that expires or is refused");
        Remote::augment_args(command).mut_arg("url", |url| url.help(help)).arg(token_command)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}
