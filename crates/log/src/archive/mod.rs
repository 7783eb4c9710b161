//! A whole store as one stream of bytes, the same for every backend. `docs/backup.md` gives the format.

mod entry;
mod export;
mod frames;
mod import;
mod source;
#[cfg(test)]
pub(super) mod tests;

pub use self::{
    entry::{Entry, Summary},
    export::{ExportError, check, export, salvage},
    frames::{Reader, SIGNATURE},
    import::Import,
    source::Damage,
};
