//! A whole store as one stream of bytes, the same for every backend. `docs/backup.md` gives the format.

mod entry;
mod export;
mod frames;
mod import;
#[cfg(test)]
pub(super) mod tests;

pub use self::{
    entry::{Entry, Summary},
    export::export,
    frames::{Reader, SIGNATURE},
    import::Import,
};
