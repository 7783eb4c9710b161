//! A tool's arguments: their schema, and what models get wrong about their names.

use std::collections::BTreeMap;

use schemars::{Schema, SchemaGenerator, generate::SchemaSettings, transform::RecursiveTransform};
use serde_json::{Value, json, value::RawValue};
use tidewire_core::{
    Refusal, Result,
    json::{self, Object},
    text,
    transport::{
        Call,
        api::{Fault, InputError, conform},
    },
};

use super::Effect;

/// The arguments that a route can have in its path.
const IN_PATHS: [&str; 3] = ["plate", "room", "member"];
pub const INSTANCE: &str = "instance_id";
pub const IDEMPOTENCY_KEY: &str = "idempotency_key";
/// Models pass these to tools that have no use for them, and mean no harm by it.
const HARMLESS: [&str; 3] = ["room", "plate", IDEMPOTENCY_KEY];
/// What results call a thing, where an argument calls it otherwise.
const SYNONYMS: [(&str, &str); 2] = [("session_id", INSTANCE), ("room_id", "room")];

/// Some clients drop a tool whose schema has a `$ref` or a union with null, so it has neither.
pub fn schema(of_arguments: fn(SchemaGenerator) -> Schema, effect: Effect) -> Object {
    let plain = |schema: &mut Schema| {
        ["format", "default", "uniqueItems"].iter().for_each(|&noise| drop(schema.remove(noise)));
        if let Some(Value::Array(values)) = schema.get_mut("enum") {
            values.retain(|value| !value.is_null());
        }
        if let Some(Value::Array(types)) = schema.get("type") {
            let only = types.iter().find(|&name| name != "null").cloned();
            schema.insert("type".into(), only.unwrap_or_default());
        }
    };
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        (settings.inline_subschemas, settings.meta_schema) = (true, None);
    });
    let mut schema = of_arguments(settings.with_transform(RecursiveTransform(plain)).into_generator());
    schema.remove("title");
    let mut schema = std::mem::take(schema.ensure_object());
    let properties = schema.entry("properties").or_insert_with(|| json!({}));
    properties[INSTANCE] = json!({ "type": "string" });
    if effect == Effect::Writes {
        properties[IDEMPOTENCY_KEY] = json!({ "type": "string" });
    }
    schema
}

/// Brings the JSON object in `given`, and the parameters of the call's path, into the form of `schema`.
///
/// An unknown argument is refused: `mention` for `mentions`, passed over, would lose a wake without a word.
pub fn read(schema: &Object, given: &str, call: &Call) -> Result<Object> {
    let given: BTreeMap<String, Box<RawValue>> =
        match json::parse::<&RawValue>(given).map_err(InputError::Syntax)? {
            whole if whole.get().starts_with('{') => json::parse(given).map_err(InputError::Syntax)?,
            _ => return Err(InputError::NoObject.into()),
        };
    let mut named = BTreeMap::new();
    for (typed, value) in given.into_iter().filter(|(_, value)| value.get() != "null") {
        let name = text::key(&typed);
        let name = SYNONYMS
            .iter()
            .find(|(other, _)| name == *other)
            .map_or(name.clone(), |(_, name)| (*name).into());
        named.insert(name, value);
    }
    for name in IN_PATHS.into_iter().filter(|name| call.has_param(name)) {
        named.insert(name.into(), json::raw(&call.param(name)));
    }
    named.retain(|name, _| schema["properties"].get(&**name).is_some() || !HARMLESS.contains(&&**name));
    let strict = json::merged(schema.clone().into(), json!({ "additionalProperties": false }));
    conform(&strict, json::raw(&named).get()).map_err(refusal)
}

pub fn refusal(error: InputError) -> Refusal {
    let code = match error.fault() {
        Some(Fault::Missing) => "missing_field",
        Some(_) => "invalid_argument",
        None => return error.into(),
    };
    Refusal { code, ..error.into() }
}
