//! Makes each flag of a hub also a `TIDEWIRE_*` variable and a key in a TOML file.
//!
//! A flag wins over a variable, and that over the file. The file's values become the flags' defaults, so
//! one parser and one set of rules serve all three.

use std::{env, fs, path::PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use clap::{Arg, ArgAction, ArgMatches, Command, builder::BoolishValueParser};
use toml::{Spanned, Value};

const CLIENT_VARIABLES: [&str; 2] = ["TIDEWIRE_URL", "TIDEWIRE_TOKEN"];
/// A flag whose value has this name takes an inline TOML table, and so a `[[table]]` of the file.
const TABLE: &str = "TABLE";

/// Parses the command line. `hubs` are the subcommands that run a hub.
pub fn matches(cli: Command, hubs: &[&str]) -> Result<ArgMatches> {
    let cli = hubs.iter().fold(cli, |cli, name| cli.mut_subcommand(name, |hub| hub.mut_args(with_variable)));
    if let Some(hub) = env::args_os()
        .nth(1)
        .and_then(|name| name.into_string().ok())
        .filter(|name| hubs.contains(&name.as_str()))
        .and_then(|name| cli.find_subcommand(name))
    {
        check_variables(hub)?;
    }
    let first = cli.clone().get_matches();
    let Some((name, given)) = first.subcommand().filter(|(name, _)| hubs.contains(name)) else {
        return Ok(first);
    };
    let Some(path) = given.get_one::<PathBuf>("config") else { return Ok(first) };

    let text = fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    let hub = cli.find_subcommand(name).expect("it was just parsed").clone();
    let hub = with_defaults(hub, &text).with_context(|| path.display().to_string())?;
    Ok(cli.mut_subcommand(name, |_| hub).get_matches())
}

fn with_variable(flag: Arg) -> Arg {
    let variable = format!("TIDEWIRE_{}", flag.get_id().as_str().to_ascii_uppercase());
    let flag = match flag.get_action() {
        ArgAction::SetTrue => flag.value_parser(BoolishValueParser::new()),
        _ => flag,
    };
    // Compose files and unit files pass unset variables on as empty ones.
    if env::var_os(&variable).is_some_and(|value| value.is_empty()) {
        return flag;
    }
    flag.env(variable).hide_env_values(true)
}

/// Names a variable with a bad value, where the parser would name its flag, and warns of a misspelt one.
fn check_variables(hub: &Command) -> Result<()> {
    for (name, value) in env::vars_os().filter(|(_, value)| !value.is_empty()) {
        let Some(variable) = name.to_str().filter(|name| name.starts_with("TIDEWIRE_")) else { continue };
        match hub.get_arguments().find(|flag| flag.get_env() == Some(&name)) {
            Some(flag) => drop(
                values_for(flag, &value.to_string_lossy().as_ref().into()).context(variable.to_owned())?,
            ),
            None if CLIENT_VARIABLES.contains(&variable) => {}
            // Not an error: an orchestrator may set variables of its own after a service of this name.
            None => eprintln!("warning: {variable} is not a setting; `tidewire serve --help` lists them"),
        }
    }
    Ok(())
}

fn with_defaults(mut hub: Command, text: &str) -> Result<Command> {
    let line_at = |offset: usize| text.as_bytes()[..offset].iter().filter(|&&byte| byte == b'\n').count() + 1;
    // The parser's own report quotes the line, which may hold a secret. The name of a setting is none.
    let file: std::collections::BTreeMap<Spanned<String>, Value> = toml::from_str(text).map_err(|error| {
        let line = line_at(error.span().map_or(0, |span| span.start));
        let key = text.lines().nth(line - 1).and_then(|line| line.split(['=', ':']).next());
        let key = key
            .map(|key| key.trim_start_matches('\u{feff}').trim())
            .filter(|key| setting(&hub, key).is_some());
        anyhow!("line {line}: {}{}", key.map(|key| format!("`{key}`: ")).unwrap_or_default(), error.message())
    })?;
    let mut set = Vec::new();
    for (key, value) in file {
        let place = format!("line {}: `{key}`", line_at(key.span().start));
        let Some(flag) = setting(&hub, key.get_ref()) else {
            bail!("{place} is not a setting; `tidewire serve --help` lists them");
        };
        let id = flag.get_id().clone();
        if set.contains(&id) {
            bail!("{place} is set twice");
        }
        let values = values_for(flag, &value).context(place)?;
        hub = hub.mut_arg(&id, |flag| flag.default_values(values));
        set.push(id);
    }
    Ok(hub)
}

fn setting<'a>(hub: &'a Command, key: &str) -> Option<&'a Arg> {
    let id = key.trim().to_ascii_lowercase().replace('-', "_");
    hub.get_arguments().find(|flag| flag.get_id() == &id && id != "config")
}

/// The value as the flag's arguments, checked by the flag's own parser.
fn values_for(flag: &Arg, value: &Value) -> Result<Vec<String>> {
    let items = match value {
        Value::Array(items) if matches!(flag.get_action(), ArgAction::Append) => items,
        single => std::slice::from_ref(single),
    };
    let probe = Arg::new("value").value_parser(flag.get_value_parser().clone()).allow_hyphen_values(true);
    let probe = probe.value_delimiter(flag.get_value_delimiter());
    let probe = Command::new("probe").no_binary_name(true).disable_help_flag(true).arg(probe);
    let check = |item: &Value| {
        let text = match item {
            Value::String(text) => text.trim().to_owned(),
            Value::Integer(_) | Value::Float(_) | Value::Boolean(_) => item.to_string(),
            Value::Table(_) if flag.get_value_names().is_some_and(|names| names == [TABLE]) => {
                item.to_string()
            }
            other => bail!("expected one string, number or boolean, not this {}", other.type_str()),
        };
        match probe.clone().try_get_matches_from(["--", &text]) {
            Ok(_) => Ok(text),
            Err(error) => match std::error::Error::source(&error) {
                Some(why) => bail!("{why}"),
                None => bail!("{}", error.kind()),
            },
        }
    };
    items.iter().map(check).collect()
}
