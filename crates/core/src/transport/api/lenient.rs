//! Reads bodies, queries and tools' arguments as people, libraries and models really write them.
//!
//! It goes by the schema of the type that is wanted, so what is parsed is what is documented. What the schema does
//! not name is never parsed.

use std::{cell::Cell, collections::BTreeMap};

use http::StatusCode;
use serde::de::{DeserializeOwned, value::MapDeserializer};
use serde_json::{Value, value::RawValue};

use crate::{
    Reason,
    json::{self, Object},
};

/// Why a request cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum InputError {
    /// It is not JSON.
    #[error("{0:.400}")]
    Syntax(String),
    /// It nests deeper than this.
    #[error("the limit for JSON nesting is {0} levels")]
    TooDeep(u8),
    /// It is JSON, and no object.
    #[error("expected a JSON object")]
    NoObject,
    /// One field does not fit.
    #[error("`{name:.120}` {fault}")]
    Field {
        /// With the way to it, as in `zones[2].capacity`.
        name: String,
        /// What is wrong with it.
        fault: Fault,
        /// Whether it is in the query, and not the body.
        in_query: bool,
    },
}

/// What is wrong with a field.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    /// It is absent, null or blank.
    #[error("is required and must not be empty")]
    Missing,
    /// It is none of these.
    #[error("is unknown; the fields are {0}")]
    Unknown(String),
    /// It is a number of the right kind, outside these bounds.
    #[error("must be {0}")]
    OutOfRange(String),
    /// It is of another type or form. The text follows the field's name.
    #[error("{0}")]
    Wrong(String),
}

impl Reason for InputError {
    fn on_the_wire(&self) -> (StatusCode, &'static str) {
        let code = match self {
            Self::Syntax(_) => "invalid_json",
            Self::TooDeep(_) => "too_deep",
            Self::Field { in_query: true, .. } => "invalid_query",
            Self::NoObject | Self::Field { .. } => "invalid_body",
        };
        (StatusCode::BAD_REQUEST, code)
    }
}

impl InputError {
    fn field(name: &str, fault: Fault) -> Self {
        Self::Field { name: name.into(), fault, in_query: false }
    }

    /// The field `name` of a body is at fault, as `complaint` says: "must be in the future", for example.
    pub fn wrong(name: &str, complaint: impl Into<String>) -> Self {
        Self::field(name, Fault::Wrong(complaint.into()))
    }

    /// The same fault, in the query and not in the body.
    pub fn in_query(mut self) -> Self {
        if let Self::Field { in_query, .. } = &mut self {
            *in_query = true;
        }
        self
    }

    /// What is wrong with the field, if one is at fault.
    pub fn fault(&self) -> Option<&Fault> {
        if let Self::Field { fault, .. } = self { Some(fault) } else { None }
    }
}

/// Brings the JSON object in `text` into the form of `schema`, which must hold no `$ref`.
///
/// - A name may be in any letter case. An unknown one is passed over, unless the schema forbids others.
/// - Null and a blank text count as absent. A text whose `minLength` is 0 may be blank.
/// - A number, a switch or a list may come as its JSON in a string, and a text as a number.
/// - `1.0` and `1e3` are whole numbers, `1` and `0` are switches, and one item is a list.
/// - A choice is made by its letters and digits, in any case.
pub fn conform(schema: &Value, text: &str) -> Result<Object, InputError> {
    let whole: &RawValue = json::parse(text).map_err(InputError::Syntax)?;
    if whole.get().starts_with('{') { object("", schema, whole) } else { Err(InputError::NoObject) }
}

/// The type whose schema the fields [`conform`] to. A text of a special form, such as a time, is checked here,
/// and an error names the field of `T` that was being read.
pub fn read_fields<T: DeserializeOwned>(fields: Object) -> Result<T, InputError> {
    let reading = Cell::new("");
    let entries =
        fields.iter().map(|(name, value)| (name.as_str(), value)).inspect(|(name, _)| reading.set(name));
    T::deserialize(MapDeserializer::new(entries)).map_err(|error| {
        InputError::wrong(reading.get(), format!("does not fit: {:.200}", error.to_string()))
    })
}

fn object(path: &str, schema: &Value, given: &RawValue) -> Result<Object, InputError> {
    let given: BTreeMap<String, &RawValue> = json::parse(given.get()).map_err(InputError::Syntax)?;
    let within = |name: &str| if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") };
    let (none, mut clean) = (Object::new(), Object::new());
    let known = schema["properties"].as_object().unwrap_or(&none);
    for (typed, value) in &given {
        let in_any_case = || known.iter().find(|(name, _)| name.eq_ignore_ascii_case(typed.trim()));
        match known.get_key_value(typed).or_else(in_any_case) {
            // The exact spelling wins.
            Some((name, _)) if name != typed && given.contains_key(name) => {}
            Some((name, field)) => match self::value(&within(name), field, value)? {
                // A type that takes null can tell it from an absent field.
                Value::Null if !takes_null(field) => {}
                value => drop(clean.insert(name.clone(), value)),
            },
            // Passing over a misspelt limit, or `mention` for `mentions`, would lose it without a word.
            None if schema["additionalProperties"] == false && !is_absent(value) => {
                let names = Vec::from_iter(known.keys().map(String::as_str)).join(", ");
                return Err(InputError::field(&within(typed), Fault::Unknown(names)));
            }
            None => {}
        }
    }
    match list(&schema["required"]).filter_map(Value::as_str).find(|&name| !clean.contains_key(name)) {
        Some(name) => Err(InputError::field(&within(name), Fault::Missing)),
        None => Ok(clean),
    }
}

fn value(name: &str, schema: &Value, given: &RawValue) -> Result<Value, InputError> {
    let schema = list(&schema["anyOf"]).find(|each| each["type"] != "null").unwrap_or(schema);
    let kind = list(&schema["type"]).filter_map(Value::as_str).find(|&kind| kind != "null");
    let parsed =
        |text| json::parse(text).map_err(|why| InputError::wrong(name, format!("does not fit: {why:.200}")));
    let Some(kind) = kind else { return parsed(given.get()) };
    let text = given.get().starts_with('"').then(|| json::parse::<String>(given.get()).unwrap_or_default());
    if text.as_ref().map_or(given.get() == "null", |text| text.trim().is_empty() && schema["minLength"] != 0)
    {
        return Ok(Value::Null);
    }
    let must_be = |what: &str| InputError::wrong(name, format!("must be {what}, not {:.60}", given.get()));
    let bare = text.as_deref().map_or(given.get(), str::trim);
    let number = bare.parse::<f64>().ok().filter(|number| !number.is_nan());
    match kind {
        "string" => match (&text, number) {
            (Some(typed), _) if schema["enum"].is_array() => choice(name, &schema["enum"], typed),
            (None, Some(number)) if bare.parse::<u64>().is_err() && number.abs() >= 2f64.powi(63) => {
                Err(InputError::wrong(name, "is a number too large to keep its digits; send it as a string"))
            }
            (None, Some(_)) if schema["enum"].is_array() => choice(name, &schema["enum"], bare),
            (None, Some(_)) => Ok(bare.into()),
            _ => text.map(Value::String).ok_or_else(|| must_be("a string")),
        },
        "boolean" => match (&*bare.to_ascii_lowercase(), number) {
            ("true", _) | (_, Some(1.0)) => Ok(true.into()),
            ("false", _) | (_, Some(0.0)) => Ok(false.into()),
            _ => Err(must_be("true or false")),
        },
        "number" => {
            number.filter(|number| number.is_finite()).map(Value::from).ok_or_else(|| must_be("a number"))
        }
        "integer" => {
            let whole = number.filter(|number| number.is_infinite() || number.fract() == 0.0);
            // Plain digits are read exactly. The cast saturates, beyond every bound here.
            integer(
                name,
                schema,
                bare.parse().unwrap_or(whole.ok_or_else(|| must_be("a whole number"))? as i128),
            )
        }
        "array" => items(name, schema, json::parse(bare).unwrap_or_else(|_| vec![given])),
        _ if !given.get().starts_with('{') => Err(must_be("an object")),
        _ if schema["properties"].is_object() => object(name, schema, given).map(Value::Object),
        _ => parsed(given.get()),
    }
}

/// A number beyond 64 bits counts as the largest, so that a huge `limit` means "as many as allowed".
fn integer(name: &str, schema: &Value, number: i128) -> Result<Value, InputError> {
    let bound = |keyword: &str| schema[keyword].as_f64().map(|bound| bound as i128);
    let of_type = (schema["format"] == "uint32").then_some(u32::MAX.into());
    let (min, max) = (bound("minimum").unwrap_or(i64::MIN.into()), bound("maximum").or(of_type));
    if number < min || max.is_some_and(|max| number > max) {
        let range = max.map_or(format!("from {min} up"), |max| format!("from {min} to {max}"));
        return Err(InputError::field(name, Fault::OutOfRange(format!("a whole number {range}"))));
    }
    Ok(i64::try_from(number).map_or_else(|_| u64::try_from(number).unwrap_or(u64::MAX).into(), Value::from))
}

fn items(name: &str, schema: &Value, given: Vec<&RawValue>) -> Result<Value, InputError> {
    let (min, max) =
        (schema["minItems"].as_u64().unwrap_or(0), schema["maxItems"].as_u64().unwrap_or(u64::MAX));
    if !(min..=max).contains(&(given.len() as u64)) {
        return Err(InputError::wrong(name, format!("must hold {min} to {max} items, not {}", given.len())));
    }
    let items = given
        .into_iter()
        .enumerate()
        .map(|(at, item)| value(&format!("{name}[{at}]"), &schema["items"], item));
    items.filter(|item| !matches!(item, Ok(Value::Null))).collect()
}

fn choice(name: &str, choices: &Value, typed: &str) -> Result<Value, InputError> {
    let letters = |word: &str| word.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    let (choices, wanted) = (Vec::from_iter(list(choices).filter_map(Value::as_str)), letters(typed));
    match choices.iter().find(|&choice| letters(choice) == wanted) {
        Some(&choice) => Ok(choice.into()),
        None => {
            Err(InputError::wrong(name, format!("must be one of {}, not `{typed:.40}`", choices.join(", "))))
        }
    }
}

fn is_absent(given: &RawValue) -> bool {
    given.get() == "null" || json::parse::<String>(given.get()).is_ok_and(|text| text.trim().is_empty())
}

fn takes_null(schema: &Value) -> bool {
    list(&schema["type"]).chain(list(&schema["anyOf"]).map(|each| &each["type"])).any(|kind| kind == "null")
}

/// A keyword's values. It may have one, a list, or none.
fn list(keyword: &Value) -> std::slice::Iter<'_, Value> {
    match keyword {
        Value::Null => [].iter(),
        Value::Array(values) => values.iter(),
        one => std::slice::from_ref(one).iter(),
    }
}

#[cfg(test)]
mod tests {
    use std::num::NonZeroU32;

    use schemars::JsonSchema;
    use serde::{Deserialize, Serialize};
    use serde_json::json;
    use tidewire_protocol::Timestamp;
    use tidewire_testkit::fuzz;

    use super::*;
    use crate::transport::api::Content;

    #[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
    #[serde(deny_unknown_fields)]
    struct Order {
        name: String,
        #[schemars(length(min = 0))]
        note: Option<String>,
        count: Option<NonZeroU32>,
        limit: Option<usize>,
        urgent: Option<bool>,
        size: Option<Size>,
        tags: Option<Vec<String>>,
        box_: Option<Parcel>,
        due: Option<Timestamp>,
    }

    #[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
    #[serde(rename_all = "snake_case")]
    enum Size {
        ExtraLarge,
        Small,
    }

    #[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
    struct Parcel {
        kilos: f64,
    }

    fn order(text: &str) -> Result<Order, InputError> {
        read_fields(conform(Content::of::<Order>().request_schema(), text)?)
    }

    fn with(field: &str) -> Result<Value, String> {
        let read = order(&format!(r#"{{"name":"tea",{field}}}"#)).map_err(|error| error.to_string())?;
        Ok(json::tree(&read)[field.split('"').nth(1).unwrap().trim().to_lowercase()].clone())
    }

    #[test]
    fn a_field_is_read_however_it_is_written() {
        for (field, expected) in [
            (r#"" Count ":"3""#, json!(3)),
            (r#""count":3e1"#, json!(30)),
            (r#""count":" ""#, json!(null)),
            (r#""limit":1e30"#, json!(u64::MAX)),
            (r#""limit":9007199254740993"#, json!(9_007_199_254_740_993_u64)),
            (r#""urgent":"TRUE""#, json!(true)),
            (r#""urgent":0.0"#, json!(false)),
            (r#""size":" Extra-large""#, json!("extra_large")),
            (r#""note":"""#, json!("")),
            (r#""note":12.50"#, json!("12.50")),
            (r#""note":" a\ud83c""#, json!(" a\u{fffd}")),
            (r#""tags":"a""#, json!(["a"])),
            (r#""tags":"[\"a\", 1, \"\"]""#, json!(["a", "1"])),
            (r#""box_":{"kilos":"2","other":1e999}"#, json!({ "kilos": 2.0 })),
            (r#""stray":null"#, json!(null)),
        ] {
            assert_eq!(with(field), Ok(expected), "{field}");
        }
    }

    #[test]
    fn a_field_that_does_not_fit_is_named_with_the_reason() {
        for (field, said) in [
            (r#""name":" ""#, "`name` is required and must not be empty"),
            (r#""count":1.5"#, "`count` must be a whole number, not 1.5"),
            (r#""count":0"#, "`count` must be a whole number from 1 to 4294967295"),
            (r#""limit":-1"#, "`limit` must be a whole number from 0 up"),
            (r#""size":"huge""#, "`size` must be one of extra_large, small, not `huge`"),
            (r#""tags":["a",{}]"#, "`tags[1]` must be a string, not {}"),
            (r#""box_":{"kilos":"NaN"}"#, r#"`box_.kilos` must be a number, not "NaN""#),
            (r#""due":"soon""#, "`due` does not fit: not a time with a zone, such as 2026-01-02T03:04:05Z"),
            (
                r#""nmae":1"#,
                "`nmae` is unknown; the fields are box_, count, due, limit, name, note, size, tags, urgent",
            ),
        ] {
            assert_eq!(with(field), Err(said.into()));
        }
    }

    #[test]
    fn fuzzed_fields_mean_the_same_once_they_are_written_plainly() {
        let samples = [
            r#"{"name":"tea","note":"","count":"3","limit":1e30,"urgent":1,"size":"SMALL","tags":"[1]"}"#,
            r#"{"NAME":7,"box_":{"kilos":2.5},"due":"2026-01-02T03:04:05Z","tags":["a",null]}"#,
        ];
        fuzz::round_trips(&samples, |text| order(text).ok(), |order| json::raw(order).to_string());
    }
}
