//! The error body of the hub's own routes.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// `{"error":{"code":"…","message":"…"}}`.
#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub struct ErrorBody<'a> {
    /// What went wrong.
    pub error: Problem<'a>,
}

/// One error, for a program and for a person.
#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub struct Problem<'a> {
    /// A stable name to branch on.
    pub code: Cow<'a, str>,
    /// What is wrong and how to mend it.
    pub message: Cow<'a, str>,
    /// What some codes add, such as the `cursor` of `cursor_moved`.
    #[serde(flatten)]
    pub details: Map<String, Value>,
}
