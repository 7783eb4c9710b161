//! The store as a whole: listing it, backing it up, and moving it.

mod damage;
pub mod moving;
mod refusals;
mod spaces;

use serde_json::Value;
use tempfile::TempDir;

use crate::{
    commands::process::Process,
    support::{Hub, Setup, Store, tidewire},
};

const BACKUP: &str = "/api/v1/ops/backup";

/// A place for a backup, in a folder of its own.
pub struct Archive {
    folder: TempDir,
    pub path: String,
}

impl Archive {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { path: folder.path().join("hub.backup").display().to_string(), folder }
    }

    pub async fn of(hub: &Hub) -> Self {
        let archive = Self::new();
        archive.back_up(hub).output().await;
        archive
    }

    fn back_up(&self, hub: &Hub) -> Process {
        Process::admin(hub, &["backup", &self.path])
    }

    pub fn restore(&self, flag: &str) -> Process {
        run(&["restore", &self.path, flag])
    }

    fn files_beside(&self) -> usize {
        self.folder.path().read_dir().unwrap().count()
    }
}

/// A command that is told of no hub.
fn run(arguments: &[&str]) -> Process {
    Process::start(tidewire().args(arguments))
}

async fn report(command: Process) -> Value {
    command.output().await.parse().unwrap()
}

/// The flag that names a store.
fn flag_of(store: &Store) -> String {
    match store {
        Store::Embedded(_) => format!("--data={}", store.directory().display()),
        Store::Redis(redis) => format!("--redis={}", redis.url()),
    }
}

fn on(store: &Store, flags: &[&str]) -> Setup {
    Setup::flags(&[&[&*flag_of(store), "--no-rate-limits"], flags].concat()).embedded()
}
