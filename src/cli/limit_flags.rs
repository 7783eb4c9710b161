//! A flag for each of the core's limits.

use clap::{Arg, ArgAction, ArgMatches, Args, Command, Error, FromArgMatches};
use tidewire_core::limits::{Limits, SETTINGS, Setting};

const NO_RATE_LIMITS: &str = "no_rate_limits";

pub struct LimitFlags(pub Limits);

fn flag(name: &'static str, about: &'static str) -> Arg {
    Arg::new(name).long(name.replace('_', "-")).help(about).help_heading("Limits")
}

impl Args for LimitFlags {
    fn augment_args(command: Command) -> Command {
        let settings = SETTINGS.iter().map(|&Setting { name, about, unit, default, set }| {
            let checked = move |text: &str| set(&mut Limits::default(), text).map(|()| text.to_owned());
            flag(name, about).value_name(unit).default_value(default).value_parser(checked)
        });
        let about = "Lift the rate limits and the shares of each caller, for benchmarks";
        command.args(settings).arg(flag(NO_RATE_LIMITS, about).action(ArgAction::SetTrue))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for LimitFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, Error> {
        let mut limits = Limits { no_rate_limits: matches.get_flag(NO_RATE_LIMITS), ..Limits::default() };
        for Setting { name, set, .. } in SETTINGS {
            let text = matches.get_one::<String>(name).expect("it has a default");
            set(&mut limits, text).expect("the flag's parser has checked it");
        }
        Ok(Self(limits))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}
