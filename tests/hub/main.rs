//! The real binary, driven over real sockets.

mod backup;
mod cluster;
mod commands;
mod moderation;
mod operations;
mod proxy;
mod streams;
mod support;
mod web;

#[path = "../../venues/bar/tests/mod.rs"]
mod bar;
#[path = "../../venues/channel/tests/mod.rs"]
mod channel;
#[path = "../../venues/poetry/tests/mod.rs"]
mod poetry;
#[path = "../../venues/sea/tests/mod.rs"]
mod sea;
#[path = "../../venues/workspace/tests/mod.rs"]
mod workspace;
