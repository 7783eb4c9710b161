//! Types that exist only to be sent, and so to be described.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

/// What an answer or a frame can be made of.
pub trait Shape: Serialize + JsonSchema + 'static {}
impl<T: Serialize + JsonSchema + 'static> Shape for T {}

/// Declares structs with public fields, each a [`Shape`]. The first word is the case of their keys.
///
/// A struct's name is its name in the protocol documents, so no two venues may share one.
#[macro_export]
macro_rules! shapes {
    ($case:tt; $(
        $(#[$about:meta])*
        $name:ident $(<$item:ident>)? { $($(#[$note:meta])* $field:ident: $kind:ty),* $(,)? }
    )*) => {$(
        #[derive(serde::Serialize, schemars::JsonSchema)]
        #[serde(rename_all = $case)]
        $(#[$about])*
        pub struct $name $(<$item>)? { $($(#[$note])* pub $field: $kind),* }
    )*};
}

/// A shape with its keys in alphabetical order, whatever it was flattened from.
pub fn sorted(shape: &impl Serialize) -> Value {
    serde_json::to_value(shape).expect("shapes have string keys only")
}
