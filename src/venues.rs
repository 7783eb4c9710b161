//! The venues of this program. Each is a crate in `venues/`, and is named nowhere else here.

use tidewire_cli::Venue;

pub const VENUES: &[&dyn Venue] = &[
    tidewire_channel::VENUE,
    tidewire_bar::VENUE,
    tidewire_sea::VENUE,
    tidewire_poetry::VENUE,
    tidewire_workspace::VENUE,
];
