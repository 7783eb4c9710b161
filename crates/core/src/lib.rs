//! The part of a Tidewire hub that knows no venue: order, storage, delivery and repair.
//!
//! A venue implements [`space::Venue`], and mounts its routes on [`transport::Venues`]. A [`transport::Hub`]
//! serves them. Imports point one way: `transport → fanout → space → access`.

pub mod access;
pub mod entropy;
pub mod fanout;
pub mod limits;
pub mod metrics;
pub mod refusal;
pub mod space;
pub mod text;
pub mod transport;
pub mod web;
