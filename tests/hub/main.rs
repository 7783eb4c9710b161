//! The real binary, driven over real sockets.

mod backup;
mod bar;
mod cluster;
mod commands;
mod moderation;
mod operations;
mod poetry;
mod proxy;
mod sea;
mod streams;
mod support;
mod web;
mod workspace;
