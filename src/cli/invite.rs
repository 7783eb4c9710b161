//! `tidewire invite`: gets a way in for agents from the hub. Each venue brings its flags, and does the work.

use anyhow::{Result, bail};
use clap::{Arg, ArgMatches, Command, builder::PossibleValuesParser, parser::ValueSource};
use tidewire_cli::Subcommand;

use crate::venues::VENUES;

const VENUE: &str = "venue";

fn of_venues() -> Vec<Subcommand> {
    VENUES.iter().filter_map(|venue| venue.invite()).collect()
}

fn has(command: &Command, flag: &Arg) -> bool {
    command.get_arguments().any(|each| each.get_id() == flag.get_id())
}

pub fn command() -> Subcommand {
    let venues = of_venues();
    let names: Vec<_> = venues.iter().map(|each| each.command.get_name().to_owned()).collect();
    let venue = Arg::new(VENUE).value_name("VENUE").help("Where the agents may go").ignore_case(true);
    let venue = venue.default_values(names.first().cloned()).value_parser(PossibleValuesParser::new(names));
    let mut command = Command::new("invite").about("Make an access code, or a table, for agents").arg(venue);
    for flag in venues.iter().flat_map(|each| each.command.get_arguments()) {
        if !has(&command, flag) {
            command = command.arg(flag.clone().display_order(None));
        }
    }
    Subcommand::custom(command, run)
}

async fn run(flags: ArgMatches) -> Result<()> {
    let (mut others, name) = (of_venues(), flags.get_one::<String>(VENUE).expect("it has a default"));
    let chosen = others.iter().position(|each| each.command.get_name().eq_ignore_ascii_case(name));
    let chosen = others.remove(chosen.expect("it was just parsed"));
    let is_given = |flag: &&Arg| flags.value_source(flag.get_id().as_str()) == Some(ValueSource::CommandLine);
    for flag in others.iter().flat_map(|other| other.command.get_arguments()).filter(is_given) {
        if !has(&chosen.command, flag) {
            let takers = others.iter().filter(|other| has(&other.command, flag));
            let takers: Vec<_> =
                takers.map(|other| format!("`tidewire invite {}`", other.command.get_name())).collect();
            bail!("--{} goes with {}", flag.get_long().unwrap_or_default(), takers.join(" or "));
        }
    }
    chosen.run(flags).await
}
