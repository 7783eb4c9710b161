//! The servers that the benchmark does not install by itself, and how to get those that are missing.

use std::{collections::BTreeSet, env, path::Path};

use anyhow::{Result, ensure};

pub enum Package {
    /// With a file that it installs.
    Debian { name: &'static str, file: &'static str },
    /// With its program, which must be on `PATH`.
    Crate { name: &'static str, version: &'static str, program: &'static str },
}

/// Names all that is missing, so that a run can stop before it has spent any time.
pub fn require(packages: impl Iterator<Item = Package>) -> Result<()> {
    let (mut debian, mut commands) = (BTreeSet::new(), BTreeSet::new());
    for package in packages {
        match package {
            Package::Debian { name, file } if !Path::new(file).exists() => {
                debian.insert(name);
            }
            Package::Crate { name, version, program } if !is_on_path(program) => {
                commands.insert(format!("cargo install {name} --version {version} --locked"));
            }
            _ => {}
        }
    }
    if !debian.is_empty() {
        commands.insert(format!("sudo apt-get install {}", Vec::from_iter(debian).join(" ")));
    }
    ensure!(
        commands.is_empty(),
        "this run needs servers that are not installed. Install them with\n\n    {}\n\n\
         or leave them out with --servers and --scenarios",
        Vec::from_iter(commands).join("\n    ")
    );
    Ok(())
}

fn is_on_path(program: &str) -> bool {
    env::split_paths(&env::var_os("PATH").unwrap_or_default())
        .any(|directory| directory.join(program).is_file())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_command_installs_all_that_is_missing_from_debian() {
        let packages = [("a", "/absent/a"), ("here", "/"), ("b", "/absent/b"), ("a", "/absent/a")];
        let error =
            require(packages.into_iter().map(|(name, file)| Package::Debian { name, file })).unwrap_err();
        assert!(error.to_string().contains("apt-get install a b\n"), "{error}");
    }

    #[test]
    fn crate_is_missing_unless_its_program_is_on_the_path() {
        let require_program =
            |program| require([Package::Crate { name: "a", version: "1.2.3", program }].into_iter());
        assert!(require_program("sh").is_ok());
        let error = require_program("absent-program").unwrap_err();
        assert!(error.to_string().contains("cargo install a --version 1.2.3 --locked\n"), "{error}");
    }
}
