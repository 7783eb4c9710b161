//! A command, with its flags and what it does.

use anyhow::Result;
use clap::{ArgMatches, Args, Command};
use futures::{FutureExt, future::LocalBoxFuture};

type Run = Box<dyn FnOnce(ArgMatches) -> LocalBoxFuture<'static, Result<()>>>;

/// One command of the program.
pub struct Subcommand {
    /// Its name, its help and its flags.
    pub command: Command,
    run: Run,
}

impl Subcommand {
    /// `about` is its line in the help, and its flags are the fields of `O`.
    pub fn new<O: Args + 'static, F: Future<Output = Result<()>> + 'static>(
        name: &'static str,
        about: &'static str,
        run: fn(O) -> F,
    ) -> Self {
        let run = move |flags| async move { run(O::from_arg_matches(&flags)?).await }.boxed_local();
        Self { command: O::augment_args(Command::new(name)).about(about), run: Box::new(run) }
    }

    /// One whose flags are put together at run time.
    pub fn custom<F: Future<Output = Result<()>> + 'static>(
        command: Command,
        run: fn(ArgMatches) -> F,
    ) -> Self {
        Self { command, run: Box::new(move |flags| run(flags).boxed_local()) }
    }

    /// Runs it. `flags` must have been parsed by a command that has at least its flags.
    pub async fn run(self, flags: ArgMatches) -> Result<()> {
        (self.run)(flags).await
    }
}
