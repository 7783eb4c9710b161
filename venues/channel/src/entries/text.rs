//! Text that grows a little at a time.

use std::sync::Arc;

use imbl::Vector;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;
use tidewire_core::json;

use crate::event::Json;

/// An append copies the last piece, so it starts a new one past this.
const PIECE_BYTES: usize = 512;

/// Every batch works on a clone of the state, so an append must not cost more as the text grows. It is therefore kept in
/// pieces that clones share. They are kept as JSON spells them, which is how they arrive and how they leave.
#[derive(Clone, Default)]
pub struct Text {
    full: Vector<Arc<str>>,
    last: String,
    bytes: usize,
}

impl Text {
    /// `string` is a JSON string.
    pub fn new(string: &RawValue) -> Self {
        let mut text = Self::default();
        text.push(string);
        text
    }

    /// Its size as JSON, without the quotes.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn push(&mut self, string: &RawValue) {
        let spelt = unquoted(string);
        self.bytes += spelt.len();
        self.last.push_str(spelt);
        if self.last.len() >= PIECE_BYTES {
            self.full.push_back(std::mem::take(&mut self.last).into());
        }
    }

    pub fn to_json(&self) -> Box<RawValue> {
        let mut string = String::with_capacity(self.bytes + 2);
        string.extend(
            ["\""].into_iter().chain(self.full.iter().map(|piece| &**piece)).chain([&self.last, "\""]),
        );
        RawValue::from_string(string).expect("the insides of strings make the inside of one")
    }
}

impl Serialize for Text {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_json().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Box::<RawValue>::deserialize(deserializer).map(|string| Self::new(&string))
    }
}

pub fn unquoted(string: &RawValue) -> &str {
    string.get().strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or_default()
}

/// Makes whole characters of a JSON string that a writer has cut from UTF-16 text.
///
/// `half` is the first half of a surrogate pair that the last append ended with. Returns the string, and such a half if
/// this one ends with it. A half that has no other becomes U+FFFD, so every frame and snapshot is valid Unicode.
pub fn whole_characters(half: Option<u16>, string: &Json) -> (Json, Option<u16>) {
    if half.is_none() && !string.get().contains("\\u") {
        return (string.clone(), None);
    }
    let joined = half.map(|half| format!("\\u{half:04x}")).unwrap_or_default() + unquoted(string);
    let (whole, half) = split_last_half(&joined).map_or((&*joined, None), |(rest, half)| (rest, Some(half)));
    let decoded: String = json::parse(&format!("\"{whole}\"")).expect("it was a string before");
    (json::raw(&decoded).into(), half)
}

fn split_last_half(spelt: &str) -> Option<(&str, u16)> {
    let (rest, escape) = spelt.split_at_checked(spelt.len().checked_sub(6)?)?;
    let unit = u16::from_str_radix(escape.strip_prefix("\\u")?, 16).ok()?;
    // After an odd number of backslashes, the one of `escape` is itself escaped.
    let is_escape = (rest.len() - rest.trim_end_matches('\\').len()).is_multiple_of(2);
    (is_escape && (0xd800..0xdc00).contains(&unit)).then_some((rest, unit))
}

#[test]
fn a_character_that_is_cut_in_two_is_whole_in_the_text() {
    let join = |pieces: &[&str]| {
        let (mut text, mut half) = (Text::default(), None);
        for piece in pieces {
            let whole;
            (whole, half) =
                whole_characters(half, &RawValue::from_string(format!("\"{piece}\"")).unwrap().into());
            serde_json::from_str::<String>(whole.get()).expect("each piece is valid by itself");
            text.push(&whole);
        }
        serde_json::from_str::<String>(text.to_json().get()).unwrap()
    };
    assert_eq!(join(&[r"a\ud83c", "", r"\udf0a\n\u00e9"]), "a🌊\né");
    assert_eq!(join(&[r"\uD83C", "é", r"\udf0a"]), "\u{fffd}é\u{fffd}");
    assert_eq!(join(&[r"\\ud83c", "x"]), r"\ud83cx");
    assert_eq!(join(&["0123456789"; 200]).len(), 2000);
}
