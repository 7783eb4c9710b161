//! Text as a language model streams it: in tokens of about four bytes, a few of which JSON must escape.

use rand::{Rng, RngExt};

#[rustfmt::skip]
const TOKENS: &[&str] = &[
    "The", " hub", " keeps", " each", " answer", " as", " it", " is", " stream", "ed", ",", " so", " a", " user",
    " who", " re", "loads", " the", " page", " sees", " all", " of", " the", " text", " and", " then", " what",
    " follows", ".", " In", " most", " cases", " that", " takes", " 12", " ms", " —", " about", " one", " frame",
    " on", " the", " screen", ".\n\n", "Call", " \"", "stop", "\"", " to", " end", " it", " early", ",", " or",
    " wait", " for", " the", " last", " token", " in", " a", " café", " with", " friends",
];

pub fn token(random: &mut impl Rng) -> &'static str {
    TOKENS[random.random_range(0..TOKENS.len())]
}

/// As many tokens as it takes to have at least `bytes`.
pub fn text(random: &mut impl Rng, bytes: usize) -> String {
    let mut text = String::new();
    while text.len() < bytes {
        text.push_str(token(random));
    }
    text
}
