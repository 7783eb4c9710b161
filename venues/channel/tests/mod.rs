//! Channels, as a backend and its users use them.

mod publish_command;
mod publishing;
mod retention;
mod token_command;
mod tokens;
