//! The directory of a copy: which files belong in it, who may write there, and how a file is replaced.

use std::{
    fs::{self, DirBuilder, DirEntry, File, OpenOptions, Permissions, TryLockError},
    io::{ErrorKind, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::day::Day;

pub const MANIFEST: &str = "mirror.json";
pub const SNAPSHOT: &str = "snapshot.json";
const LOCK: &str = "mirror.lock";
const DRAFT: &str = "mirror.tmp";
/// What file managers and file systems put in a folder unasked, besides names that start with a dot.
const SYSTEM_FILES: [&str; 7] = [
    "Thumbs.db",
    "desktop.ini",
    "Icon\r",
    "lost+found",
    "@eaDir",
    "$RECYCLE.BIN",
    "System Volume Information",
];
/// [`holder`] takes the lock for an instant, which must not turn a writer away.
const LOCK_ATTEMPTS: u32 = 20;
const LOCK_PAUSE: Duration = Duration::from_millis(25);

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    Once,
    Follow,
}

/// What a writer says of itself in the lock file.
#[derive(Serialize, Deserialize)]
pub struct Holder {
    pub pid: u32,
    pub mode: Mode,
}

/// The right to write to a directory. The system takes it back however the process ends.
pub struct Directory {
    pub path: PathBuf,
    _lock: File,
}

impl Directory {
    /// Makes the directory if need be. One that is somebody else's is left as it was.
    pub fn claim(path: &Path, mode: Mode) -> Result<Self> {
        let failed = || format!("cannot use {} for a mirror", path.display());
        DirBuilder::new().recursive(true).mode(0o700).create(path).with_context(failed)?;
        days_in(path)?;
        fs::set_permissions(path, Permissions::from_mode(0o700)).with_context(failed)?;
        let mut lock = private().open(path.join(LOCK)).with_context(failed)?;
        for attempt in 1.. {
            match lock.try_lock() {
                Ok(()) => break,
                Err(TryLockError::WouldBlock) if attempt < LOCK_ATTEMPTS => std::thread::sleep(LOCK_PAUSE),
                Err(TryLockError::WouldBlock) => {
                    let who = holder(path)?.map(|it| format!(" (process {})", it.pid)).unwrap_or_default();
                    bail!("another mirror{who} is writing to {}", path.display());
                }
                Err(TryLockError::Error(error)) => return Err(error).with_context(failed),
            }
        }
        let holder = serde_json::to_vec(&Holder { pid: std::process::id(), mode })?;
        lock.set_len(0).and_then(|()| lock.write_all(&holder)).with_context(failed)?;
        Ok(Self { path: path.into(), _lock: lock })
    }

    /// After a crash at any point, the file is the old one or the new one.
    pub fn replace(&self, name: &str, value: &impl Serialize) -> Result<()> {
        let (draft, path) = (self.path.join(DRAFT), self.path.join(name));
        let text = serde_json::to_string(value)? + "\n";
        let write = || {
            let mut file = private().truncate(true).open(&draft)?;
            file.write_all(text.as_bytes())?;
            file.sync_all()?;
            fs::rename(&draft, &path)?;
            self.sync()
        };
        write().with_context(|| format!("cannot write {}", path.display()))
    }

    /// Puts the drafts of the committed `revision` in the place of their day files, and deletes all others. A day that
    /// is left empty loses its file.
    pub fn settle_drafts(&self, revision: Option<u64>) -> Result<()> {
        for entry in entries(&self.path)? {
            let Some((day, of)) = entry.file_name().to_str().and_then(Day::of_draft) else { continue };
            let draft = entry.path();
            let settled = if Some(of) == revision {
                let file = self.path.join(day.file());
                fs::rename(&draft, &file).and_then(|()| remove_if_empty(&file))
            } else {
                fs::remove_file(&draft)
            };
            settled.and_then(|()| self.sync()).with_context(|| format!("cannot move {}", draft.display()))?;
        }
        Ok(())
    }

    /// Makes the names of new files last.
    pub fn sync(&self) -> std::io::Result<()> {
        File::open(&self.path)?.sync_all()
    }
}

fn remove_if_empty(file: &Path) -> std::io::Result<()> {
    if fs::metadata(file)?.len() == 0 { fs::remove_file(file) } else { Ok(()) }
}

/// Options that open a file for writing, or make one for its owner alone.
pub fn private() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.read(true).write(true).create(true).mode(0o600);
    options
}

/// The days that have a file. Other files are passed over, but a copy is not begun among somebody's documents.
pub fn days_in(dir: &Path) -> Result<Vec<Day>> {
    // A manifest is the first thing that a mirror writes.
    let begun = dir.join(MANIFEST).exists();
    let mut days = Vec::new();
    for entry in entries(dir)? {
        let name = entry.file_name().to_string_lossy().into_owned();
        let day = Day::of_file(&name);
        let is_file = !entry.file_type().is_ok_and(|kind| !kind.is_file());
        let allowed = match &*name {
            LOCK | DRAFT | MANIFEST => is_file,
            _ if name == SNAPSHOT || day.is_some() || Day::of_draft(&name).is_some() => begun && is_file,
            _ => {
                begun
                    || name.starts_with('.')
                    || SYSTEM_FILES.iter().any(|each| each.eq_ignore_ascii_case(&name))
            }
        };
        ensure!(allowed, foreign(dir, &name));
        days.extend(day);
    }
    Ok(days)
}

fn entries(dir: &Path) -> Result<Vec<DirEntry>> {
    fs::read_dir(dir).and_then(Iterator::collect).with_context(|| format!("cannot list {}", dir.display()))
}

pub fn foreign(dir: &Path, name: &str) -> String {
    format!(
        "{} holds `{name}`, which is no part of a mirror; move it, or choose another --dir",
        dir.display()
    )
}

/// None if there is no such file.
pub fn read(dir: &Path, name: &str) -> Result<Option<String>> {
    match fs::read_to_string(dir.join(name)) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) if error.kind() == ErrorKind::NotADirectory => {
            bail!("{} is not a directory", dir.display())
        }
        text => text.map(Some).with_context(|| format!("cannot read {}", dir.join(name).display())),
    }
}

/// The process that is writing to the directory now.
pub fn holder(dir: &Path) -> Result<Option<Holder>> {
    let locked = |file: File| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
    if !File::open(dir.join(LOCK)).is_ok_and(locked) {
        return Ok(None);
    }
    Ok(read(dir, LOCK)?.and_then(|text| serde_json::from_str(&text).ok()))
}
