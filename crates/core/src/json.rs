//! Reading and writing JSON, and declaring the types that travel as JSON.
//!
//! The functions that write take only what JSON can express, and panic on a map whose keys are no strings.

use bytes::Bytes;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de::DeserializeOwned};
use serde_json::{Value, value::RawValue};
pub use tidewire_protocol::json::{compact, depth, is_compact, parse};

const STRING_KEYS: &str = "the hub's maps have string keys only";

/// A JSON object.
pub type Object = serde_json::Map<String, Value>;

/// What an answer or a frame can be made of.
pub trait Shape: Serialize + JsonSchema + Send + 'static {}
impl<T: Serialize + JsonSchema + Send + 'static> Shape for T {}

/// What a body, a query or a tool's arguments can be read into.
pub trait Fields: DeserializeOwned + JsonSchema + Send + Sync + 'static {}
impl<T: DeserializeOwned + JsonSchema + Send + Sync + 'static> Fields for T {}

/// The value as text, to be stored or sent.
pub fn bytes(value: &impl Serialize) -> Bytes {
    let mut text = Vec::with_capacity(256);
    append(value, &mut text);
    text.into()
}

/// Adds the value, as text, to `out`.
pub fn append(value: &impl Serialize, out: &mut Vec<u8>) {
    serde_json::to_writer(out, value).expect(STRING_KEYS);
}

/// The value as text, to be put inside other JSON.
pub fn raw(value: &impl Serialize) -> Box<RawValue> {
    serde_json::value::to_raw_value(value).expect(STRING_KEYS)
}

/// The value as a tree, to be changed.
pub fn tree(value: &impl Serialize) -> Value {
    serde_json::to_value(value).expect(STRING_KEYS)
}

/// The fields of both objects.
pub fn merged(mut base: Value, more: Value) -> Value {
    if let (Value::Object(base), Value::Object(more)) = (&mut base, more) {
        base.extend(more);
    }
    base
}

/// Tells a null from an absent field of type `Option<Option<T>>`, which is marked
/// `#[serde(default, deserialize_with = "json::present", skip_serializing_if = "Option::is_none")]`. Without the
/// last, its schema would call null the default.
pub fn present<'de, T: Deserialize<'de>, D: Deserializer<'de>>(field: D) -> Result<Option<T>, D::Error> {
    T::deserialize(field).map(Some)
}

/// Declares structs with public fields and a schema. It starts with the trait of serde that they derive, and the
/// case of their keys: `shapes! { Serialize "camelCase"; Page { next_cursor: String } }`.
///
/// An answer's name is its name in the protocol documents, so no two venues may share one.
#[macro_export]
macro_rules! shapes {
    ($direction:ident $case:tt; $(
        $(#[$about:meta])*
        $name:ident $(<$item:ident>)? { $($(#[$note:meta])* $field:ident: $kind:ty),* $(,)? }
    )*) => {$(
        #[derive(serde::$direction, schemars::JsonSchema)]
        #[serde(rename_all = $case)]
        $(#[$about])*
        pub struct $name $(<$item>)? { $($(#[$note])* pub $field: $kind),* }
    )*};
}
