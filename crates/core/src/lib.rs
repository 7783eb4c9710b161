//! The part of a Tidewire hub that knows no venue: order, storage, delivery and repair.
//!
//! A venue is a [`StateMachine`](space::StateMachine) with [`Streams`](space::Streams), and routes in an
//! [`Api`](transport::api::Api). It hands both to a [`Hub`](transport::Hub) as a [`Mount`](transport::Mount).
//! Imports point one way: `transport → fanout → space → access`.

#![warn(missing_docs)]

pub mod access;
pub mod entropy;
mod fanout;
pub mod json;
pub mod limits;
mod metrics;
mod refusal;
pub mod space;
pub mod text;
pub mod transport;

pub use http::StatusCode;
pub use refusal::{Details, Reason, Refusal, Result};
