//! JSON handled as text, so that key order and the digits of numbers pass through unchanged.

mod lenient;
mod syntax;

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::value::RawValue;

use self::lenient::Lenient;
pub(crate) use self::syntax::zero_non_finite;

/// Parses `text` as JSON libraries write it. The error names the field at fault.
///
/// `1.0` and `1e3` will do for an integer, and half a surrogate pair in a string reads as U+FFFD. A
/// [`RawValue`] keeps both as they were written.
pub fn parse<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T, String> {
    // Leniency and tracking the path cost allocations, so only what the strict pass refuses pays for them.
    serde_json::from_str(text).or_else(|_| {
        let value = serde_json::from_str(text).map_err(|error| syntax::explain(text, &error))?;
        serde_path_to_error::deserialize(Lenient(value)).map_err(|error| match error.path().iter().len() {
            0 => error.inner().to_string(),
            _ => format!("`{}`: {}", error.path(), error.inner()),
        })
    })
}

/// How deeply the arrays and objects in `text` nest. It need not be valid.
pub fn depth(text: &str) -> usize {
    let (mut open, mut deepest) = (0usize, 0);
    for (_, byte) in outside_strings(text) {
        match byte {
            b'[' | b'{' => open += 1,
            b']' | b'}' => open = open.saturating_sub(1),
            _ => {}
        }
        deepest = deepest.max(open);
    }
    deepest
}

/// `value` without the white space between its tokens, and so on one line.
pub fn compact(value: &RawValue) -> Cow<'_, RawValue> {
    let text = value.get();
    let (mut kept, mut from) = (String::new(), 0);
    for (at, _) in outside_strings(text).filter(|(_, byte)| byte.is_ascii_whitespace()) {
        kept.push_str(&text[from..at]);
        from = at + 1;
    }
    if from == 0 {
        return Cow::Borrowed(value);
    }
    kept.push_str(&text[from..]);
    Cow::Owned(RawValue::from_string(kept).expect("white space between tokens carries no meaning"))
}

/// Whether [`compact`] would leave it as it is.
pub fn is_compact(text: &str) -> bool {
    !outside_strings(text).any(|(_, byte)| byte.is_ascii_whitespace())
}

fn outside_strings(text: &str) -> impl Iterator<Item = (usize, u8)> {
    let (bytes, mut next) = (text.as_bytes(), 0);
    std::iter::from_fn(move || {
        let (at, byte) = (next, *bytes.get(next)?);
        next += 1;
        let mut is_in_string = byte == b'"';
        while is_in_string {
            next += memchr::memchr2(b'"', b'\\', bytes.get(next..)?)?;
            is_in_string = bytes[next] == b'\\';
            next += 1 + usize::from(is_in_string);
        }
        Some((at, byte))
    })
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use serde_json::Value;

    use super::*;

    fn compacted(text: &str) -> String {
        compact(serde_json::from_str(text).unwrap()).get().to_owned()
    }

    #[test]
    fn compacting_keeps_key_order_digits_and_strings() {
        let typed = "{ \"z\" : 12345678901234567890123,\r\n\t\"a\": [1.10, \"x \\\" y\\\\\" ] }";
        assert_eq!(compacted(typed), r#"{"z":12345678901234567890123,"a":[1.10,"x \" y\\"]}"#);
    }

    #[test]
    fn a_wrong_type_names_its_field() {
        let error = parse::<std::collections::BTreeMap<String, Vec<u8>>>(r#"{"sizes":[1,"x"]}"#).unwrap_err();
        assert!(error.starts_with("`sizes[1]`: invalid type"), "{error}");
    }

    fn values() -> impl Strategy<Value = Value> {
        let text = r#"[ a"\\\[\]{}\né]{0,6}"#;
        prop_oneof![any::<i64>().prop_map(Value::from), text.prop_map(Value::from)].prop_recursive(
            5,
            32,
            4,
            move |inner| {
                prop_oneof![
                    prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
                    prop::collection::vec((text, inner), 0..4).prop_map(Value::from_iter),
                ]
            },
        )
    }

    fn nesting(value: &Value) -> usize {
        match value {
            Value::Array(items) => 1 + items.iter().map(nesting).max().unwrap_or(0),
            Value::Object(fields) => 1 + fields.values().map(nesting).max().unwrap_or(0),
            _ => 0,
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_scanner_agrees_with_a_parser(value in values()) {
            let pretty = format!("{value:#}");
            prop_assert_eq!(compacted(&pretty), value.to_string());
            prop_assert_eq!(depth(&pretty), nesting(&value));
        }
    }
}
