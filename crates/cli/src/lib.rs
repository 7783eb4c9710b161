//! What a venue adds to the `tidewire` program, and what all of its commands share.
//!
//! The program has one list of [`Venue`]s. Its flags, commands, invitations and demo all follow from that.

#![warn(missing_docs)]

pub mod demo;
pub mod invite;
pub mod output;
pub mod remote;
pub mod signals;
mod subcommand;
mod venue;

pub use self::{
    subcommand::Subcommand,
    venue::{Mounter, Setup, Venue},
};
