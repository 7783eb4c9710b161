//! What libraries write although JSON has no place for it: `NaN`, `Infinity`, and half a surrogate pair.

use std::borrow::Cow;

use super::outside_strings;

/// Python's `json.dumps` writes these unless it is told not to, and so do Jackson and Gson if they are told to.
const NON_FINITE: [&str; 3] = ["NaN", "Infinity", "-Infinity"];

/// The words for a syntax error in `text`.
pub(super) fn explain(text: &str, error: &serde_json::Error) -> String {
    let line = error.line();
    let line_start: usize = text.split_inclusive('\n').take(line.saturating_sub(1)).map(str::len).sum();
    let stopped_at = (line_start + error.column()).saturating_sub(1);
    match non_finite(text).next().filter(|&(at, word)| (at..at + word.len()).contains(&stopped_at)) {
        Some((at, word)) => format!(
            "not valid JSON: `{word}` at line {line} column {} is no number in JSON; send null or a string \
             in its place",
            at - line_start + 1
        ),
        None => format!("not valid JSON: {error}"),
    }
}

/// `text` with a zero for each `NaN` and `Infinity`, and everything else at the same offset.
pub(crate) fn zero_non_finite(text: &str) -> String {
    let mut zeroed = String::with_capacity(text.len());
    for (at, word) in non_finite(text) {
        // The `Infinity` of `-Infinity` is found as well.
        if let Some(before) = text.get(zeroed.len()..at) {
            zeroed.extend([before, "0", &" ".repeat(word.len() - 1)]);
        }
    }
    let rest = &text[zeroed.len()..];
    zeroed + rest
}

fn non_finite(text: &str) -> impl Iterator<Item = (usize, &'static str)> {
    outside_strings(text).filter_map(|(at, _)| {
        let word = NON_FINITE.into_iter().find(|word| text.as_bytes()[at..].starts_with(word.as_bytes()))?;
        Some((at, word))
    })
}

/// Valid JSON with `\ufffd` for each escape that is half a surrogate pair.
///
/// Cutting a string in the middle of an emoji leaves one, in JavaScript, Java and C#. No Rust string can hold
/// it, and U+FFFD is what those languages themselves send when they encode it as UTF-8.
pub(super) fn replace_lone_surrogates(json: &str) -> Cow<'_, str> {
    const ESCAPE: usize = r"\ufffd".len();
    let unit_at = |at: usize| u16::from_str_radix(json.get(at..at + ESCAPE)?.strip_prefix(r"\u")?, 16).ok();
    let (mut replaced, mut from) = (Cow::Borrowed(json), 0);
    while let Some(at) = json[from..].find('\\').map(|found| from + found) {
        from = match (unit_at(at), unit_at(at + ESCAPE)) {
            (Some(0xd800..=0xdbff), Some(0xdc00..=0xdfff)) => at + 2 * ESCAPE,
            (Some(0xd800..=0xdfff), _) => {
                replaced.to_mut().replace_range(at..at + ESCAPE, r"\ufffd");
                at + ESCAPE
            }
            // Past the escaped character, which may be a backslash.
            _ => at + 2,
        };
    }
    replaced
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use serde_json::Value;

    use crate::json::parse;

    #[test]
    fn a_number_that_json_lacks_is_named_with_its_place() {
        for (text, named) in [
            (r#"{"a": NaN}"#, "`NaN` at line 1 column 7"),
            (r#"{"NaN": "Infinity", "b": [Infinity]}"#, "`Infinity` at line 1 column 27"),
            ("{\n  \"a\": 1,\r\n  \"b\": -Infinity\n}", "`-Infinity` at line 3 column 8"),
            ("NaN", "`NaN` at line 1 column 1"),
        ] {
            let error = parse::<Value>(text).unwrap_err();
            assert!(error.contains(named), "{error}");
        }
    }

    #[test]
    fn an_earlier_fault_is_not_blamed_on_it() {
        let error = parse::<Value>(r#"{"a" 1, "b": NaN}"#).unwrap_err();
        assert_eq!(error, "not valid JSON: expected `:` at line 1 column 6");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn escapes_read_as_lossy_utf16(
            units in prop::collection::vec(prop::sample::select(&[0x61u16, 0x5c, 0xd83c, 0xdf0a, 0xdbff]), 0..8),
        ) {
            let escapes: String = units.iter().map(|unit| format!(r"\u{unit:04X}")).collect();
            // What follows an escaped backslash is no escape.
            let read = parse::<String>(&format!(r#""é{escapes}\\ud83c""#));
            prop_assert_eq!(read, Ok(format!(r"é{}\ud83c", String::from_utf16_lossy(&units))));
        }
    }
}
