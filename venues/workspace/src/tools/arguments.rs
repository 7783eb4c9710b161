//! A tool's arguments: their schema, and reading them as models really write them.

use schemars::{JsonSchema, Schema, generate::SchemaSettings, transform::RecursiveTransform};
use serde::de::DeserializeOwned;
use serde_json::{Number, Value, json};
use tidewire_core::{refusal::Refusal, text};
use tidewire_protocol::json;

use super::Effect;

pub type Object = serde_json::Map<String, Value>;

pub const INSTANCE: &str = "instance_id";
pub const IDEMPOTENCY_KEY: &str = "idempotency_key";
/// Models pass these to tools that have no use for them, and mean no harm by it.
const HARMLESS: [&str; 3] = ["room", "plate", IDEMPOTENCY_KEY];
/// What results call a thing, where an argument calls it otherwise.
const SYNONYMS: [(&str, &str); 2] = [("session_id", INSTANCE), ("room_id", "room")];
/// For these an empty text is a value. For the others it means absent.
const MAY_BE_EMPTY: [&str; 3] = ["content", "brief", "instruction_file"];

/// Some clients drop a tool whose schema has a `$ref` or a union with null, so it has neither.
pub fn schema<A: JsonSchema>(effect: Effect) -> Object {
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
    let mut schema =
        settings.with_transform(RecursiveTransform(plain)).into_generator().into_root_schema_for::<A>();
    schema.remove("title");
    let mut schema = std::mem::take(schema.ensure_object());
    let properties = schema.entry("properties").or_insert_with(|| json!({}));
    properties[INSTANCE] = json!({ "type": "string" });
    if effect == Effect::Writes {
        properties[IDEMPOTENCY_KEY] = json!({ "type": "string" });
    }
    schema
}

fn invalid(name: &str, fault: impl std::fmt::Display) -> Refusal {
    Refusal::invalid("invalid_argument", format!("`{name:.60}` {fault}"))
}

/// Brings `given` into the schema's form, or names the argument that does not fit.
///
/// An unknown argument is refused: `mention` for `mentions`, passed over, would lose a wake without a word.
pub fn normalise(schema: &Object, given: Object) -> Result<Object, Refusal> {
    let (properties, mut clean) = (&schema["properties"], Object::new());
    for (typed, value) in given {
        let name = text::key(&typed);
        let name = SYNONYMS.iter().find(|(other, _)| name == *other).map_or(&*name, |(_, name)| name);
        match properties.get(name) {
            _ if value.is_null() || (is_blank(&value) && !MAY_BE_EMPTY.contains(&name)) => {}
            Some(property) => drop(clean.insert(name.into(), fit(name, property, value)?)),
            None if HARMLESS.contains(&name) => {}
            None => {
                let known =
                    properties.as_object().into_iter().flat_map(Object::keys).cloned().collect::<Vec<_>>();
                return Err(invalid(
                    &typed,
                    format!("is no argument of this tool; it takes {}", known.join(", ")),
                ));
            }
        }
    }
    let mut required =
        schema.get("required").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str);
    required.find(|&name| !clean.contains_key(name)).map(text::missing).map_or(Ok(clean), Err)
}

fn is_blank(value: &Value) -> bool {
    value.as_str().is_some_and(|text| text.trim().is_empty())
}

/// An integer beyond 64 bits has been read as the nearest float.
fn is_rounded(number: &Number) -> bool {
    number.is_f64() && number.as_f64().is_some_and(|float| float.abs() >= 2f64.powi(63))
}

fn fit(name: &str, property: &Value, value: Value) -> Result<Value, Refusal> {
    let kind = property["type"].as_str().unwrap_or_default();
    // A list, a number or a switch often arrives as its JSON in a string.
    let unquoted = value
        .as_str()
        .filter(|_| kind != "string")
        .and_then(|text| json::parse(text).or_else(|_| json::parse(&text.to_lowercase())).ok());
    match (kind, unquoted.unwrap_or(value)) {
        ("array", value) => {
            let items = if let Value::Array(items) = value { items } else { vec![value] };
            if let Some(max) = property["maxItems"].as_u64().filter(|&max| items.len() as u64 > max) {
                return Err(invalid(name, format!("may hold at most {max} items")));
            }
            items
                .into_iter()
                .filter(|item| !is_blank(item))
                .map(|item| fit(name, &property["items"], item))
                .collect()
        }
        ("string", Value::String(typed)) if property["enum"].is_array() => {
            choose(name, &property["enum"], &typed)
        }
        ("string", Value::Number(number)) if is_rounded(&number) => {
            Err(invalid(name, "is a number too large to keep its digits; send it as a string"))
        }
        ("string", Value::Number(number)) => fit(name, property, number.to_string().into()),
        ("integer", Value::Number(number)) => {
            let bound = |name: &str, or: f64| property[name].as_f64().unwrap_or(or);
            let (min, max) = (bound("minimum", 0.0), bound("maximum", f64::MAX));
            let whole =
                number.as_f64().filter(|number| number.fract() == 0.0 && (min..=max).contains(number));
            let range =
                if max < f64::MAX { format!("from {min} to {max}") } else { format!("from {min} up") };
            whole
                .map(|whole| (whole as u64).into())
                .ok_or_else(|| invalid(name, format!("must be a whole number {range}")))
        }
        ("string", value @ Value::String(_))
        | ("number", value @ Value::Number(_))
        | ("boolean", value @ Value::Bool(_)) => Ok(value),
        _ => Err(invalid(name, format!("must be of type {kind}"))),
    }
}

fn choose(name: &str, choices: &Value, typed: &str) -> Result<Value, Refusal> {
    let letters = |word: &str| word.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    let choices: Vec<_> = choices.as_array().into_iter().flatten().filter_map(Value::as_str).collect();
    let chosen = choices.iter().find(|&choice| letters(choice) == letters(typed));
    chosen
        .map(|&choice| choice.into())
        .ok_or_else(|| invalid(name, format!("must be one of {}", choices.join(", "))))
}

pub fn parse<A: DeserializeOwned>(clean: Object) -> Result<A, Refusal> {
    serde_path_to_error::deserialize(Value::Object(clean)).map_err(|error| {
        invalid(&error.path().to_string(), format!("does not fit: {:.200}", error.inner().to_string()))
    })
}
