//! `--venues`, and the flags that each venue adds to a hub's.

use anyhow::{Result, ensure};
use clap::{Arg, ArgAction, ArgMatches, Args, Command, Error, FromArgMatches};
use tidewire_cli::{Mounter, Venue};

use crate::venues::VENUES;

const CHOICE: &str = "venues";
const ALL: &str = "all";

pub struct VenueFlags(ArgMatches);

fn names() -> Vec<&'static str> {
    VENUES.iter().map(|venue| venue.name()).collect()
}

fn venue_names(typed: &str) -> Result<Vec<&'static str>, String> {
    let mut chosen = Vec::new();
    for word in typed.split([',', ' ']).filter(|word| !word.is_empty()) {
        match names().into_iter().find(|name| name.eq_ignore_ascii_case(word)) {
            Some(name) => chosen.push(name),
            None if word.eq_ignore_ascii_case(ALL) => chosen.extend(names()),
            None => return Err(format!("`{word:.40}` is no venue; they are {}", names().join(", "))),
        }
    }
    Ok(chosen)
}

impl VenueFlags {
    /// The venues to serve, in the program's order.
    pub fn chosen(&self) -> impl Iterator<Item = &'static dyn Venue> {
        let chosen: Vec<&str> =
            self.0.get_many::<Vec<&str>>(CHOICE).into_iter().flatten().flatten().copied().collect();
        VENUES.iter().copied().filter(move |venue| chosen.contains(&venue.name()))
    }

    pub fn configure(&self) -> Result<Vec<Mounter>> {
        ensure!(
            self.chosen().count() > 0,
            "--venues is empty; give `{ALL}`, or some of {}",
            names().join(", ")
        );
        self.chosen().map(|venue| venue.configure(&self.0)).collect()
    }
}

impl Args for VenueFlags {
    fn augment_args(hub: Command) -> Command {
        let about = format!("Serve only these of {}; the others keep their data", names().join(", "));
        let choice = Arg::new(CHOICE).long(CHOICE).value_name("NAMES").help(about).help_heading(None);
        let choice = choice.action(ArgAction::Append).default_value(ALL).value_parser(venue_names);
        VENUES.iter().fold(hub.arg(choice), |hub, venue| venue.flags(hub))
    }

    fn augment_args_for_update(hub: Command) -> Command {
        Self::augment_args(hub)
    }
}

impl FromArgMatches for VenueFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, Error> {
        Ok(Self(matches.clone()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}
