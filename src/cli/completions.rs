//! `tidewire completions`: a script that teaches a shell the commands and their flags.

use anyhow::Result;
use clap::Args;
use clap_complete::Shell;
use tidewire_cli::output::print_lines;

#[derive(Args)]
pub struct Options {
    /// The shell that will load it, as in `source <(tidewire completions bash)`
    #[arg(ignore_case = true)]
    shell: Shell,
}

pub async fn run(options: Options) -> Result<()> {
    // The generator panics on a closed pipe, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(options.shell, &mut super::program(), "tidewire", &mut script);
    print_lines(&String::from_utf8(script)?)
}
