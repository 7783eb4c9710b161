//! Channels, as a backend and its users use them.

mod app;
mod append_command;
mod channels_command;
mod deletion;
mod durable;
mod entries;
mod nodes;
mod presence;
mod publish_command;
mod publishing;
mod retention;
mod revocation;
mod rules;
mod token_command;
mod tokens;
mod writes;
