//! `tidewire completions`: a script that teaches a shell the commands and their flags.

use anyhow::Result;
use clap::{Args, Command};
use clap_complete::Shell;

use super::output::print_lines;

#[derive(Args)]
pub struct Options {
    /// The shell that will load it, as in `source <(tidewire completions bash)`
    #[arg(ignore_case = true)]
    shell: Shell,
}

pub fn run(options: Options, mut cli: Command) -> Result<()> {
    // The generator panics on a closed pipe, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(options.shell, &mut cli, "tidewire", &mut script);
    print_lines(&String::from_utf8(script)?)
}
