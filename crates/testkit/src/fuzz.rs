//! Feeds a parser damaged copies of valid samples. Random bytes alone would rarely get past its first check.
//!
//! The tests that use this are named `fuzzed_…`. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` make them try more
//! inputs, or other ones.

use std::cell::Cell;

use proptest::{
    collection::vec,
    prelude::*,
    sample::{Index, select},
    test_runner::{RngSeed, TestError, TestRunner, contextualize_config},
};

const CASES: u32 = 1000;

/// Separators, escapes, extreme numbers, and characters whose width or case is a trap.
#[rustfmt::skip]
const TEXTS: &[&str] = &[
    " ", "\r\n", "\t", "\0", "\u{a0}", "\u{feff}", "é", "İ", "\u{212a}", "🌊",
    "-", "+", "_", ".", ",", ":", "/", "?", "&", "=", "#", "@", "*", "(", ")", "[", "]", "{", "}", "\"", "\\",
    "%", "%00", "%2F", "%ff", "\\ud800", "null", "[]", "{}",
    "0", "-1", "1e999", "65536", "9223372036854775807", "18446744073709551616",
];
/// The ends of each width of binary number.
const NUMBERS: &[&[u8]] = &[&[0x7e], &[0x7f], &[0x80], &[0xff], &[0xff; 2], &[0; 4], &[0xff; 4], &[0xff; 8]];

#[derive(Clone, Debug)]
enum Edit {
    Flip(u8),
    Insert(Vec<u8>),
    Overwrite(Vec<u8>),
    Delete(usize),
    Repeat {
        length: usize,
        times: usize,
    },
    Cut,
    /// Goes on as some sample does from some place.
    Splice(Index, Index),
}

impl Edit {
    fn any() -> impl Strategy<Value = Self> {
        let piece = || {
            prop_oneof![
                3 => select(TEXTS).prop_map(Vec::from),
                1 => select(NUMBERS).prop_map(Vec::from),
                1 => vec(any::<u8>(), 1..4),
            ]
        };
        prop_oneof![
            3 => (0..8u8).prop_map(Self::Flip),
            3 => piece().prop_map(Self::Insert),
            3 => piece().prop_map(Self::Overwrite),
            2 => (1..9usize).prop_map(Self::Delete),
            2 => (1..17usize, prop_oneof![1..3usize, 3..300usize])
                .prop_map(|(length, times)| Self::Repeat { length, times }),
            1 => Just(Self::Cut),
            1 => any::<(Index, Index)>().prop_map(|(sample, from)| Self::Splice(sample, from)),
        ]
    }

    fn apply(self, bytes: &mut Vec<u8>, at: usize, samples: &[&[u8]]) {
        let rest = &bytes[at..];
        let (removed, added) = match self {
            Self::Flip(bit) => (1, Vec::from_iter(rest.first().map(|byte| byte ^ (1 << bit)))),
            Self::Insert(piece) => (0, piece),
            Self::Overwrite(piece) => (piece.len(), piece),
            Self::Delete(length) => (length, Vec::new()),
            Self::Repeat { length, times } => (0, rest[..length.min(rest.len())].repeat(times)),
            Self::Cut => (rest.len(), Vec::new()),
            Self::Splice(sample, from) => {
                let sample = sample.get(samples);
                (rest.len(), sample[from.index(sample.len())..].into())
            }
        };
        bytes.splice(at..at + removed.min(rest.len()), added);
    }
}

/// Runs `accepts` on each sample, which it must accept, and then on samples with one to four edits, which
/// it may. It asserts whatever else must hold.
pub fn bytes(samples: &[impl AsRef<[u8]>], accepts: impl Fn(&[u8]) -> bool) {
    let samples: Vec<_> = samples.iter().map(AsRef::as_ref).collect();
    for sample in &samples {
        assert!(accepts(sample), "the sample {} is refused", sample.escape_ascii());
    }
    let edits =
        prop_oneof![Just(1), 2..5usize].prop_flat_map(|count| vec((any::<Index>(), Edit::any()), count));
    let damaged = (any::<Index>(), edits).prop_map(|(sample, edits)| {
        let mut bytes = sample.get(&samples).to_vec();
        for (at, edit) in edits {
            let at = at.index(bytes.len() + 1);
            edit.apply(&mut bytes, at, &samples);
        }
        bytes
    });

    let seeded = ProptestConfig { cases: CASES, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() };
    let config = contextualize_config(ProptestConfig { failure_persistence: None, ..seeded });
    let (tried, accepted) = (Cell::new(0u32), Cell::new(0));
    let outcome = TestRunner::new(config).run(&damaged, |input| {
        if !samples.contains(&&input[..]) {
            tried.update(|count| count + 1);
            accepted.update(|count| count + u32::from(accepts(&input)));
        }
        Ok(())
    });
    if let Err(TestError::Fail(why, input)) = &outcome {
        panic!("{why}\non the input {}", input.escape_ascii());
    }
    outcome.unwrap();
    let test = std::thread::current();
    println!("{}: {} inputs, {} accepted", test.name().unwrap_or_default(), tried.get(), accepted.get());
}

/// The same for a parser of text. A character that an edit has broken becomes U+FFFD.
pub fn text(samples: &[impl AsRef<str>], accepts: impl Fn(&str) -> bool) {
    let samples: Vec<_> = samples.iter().map(AsRef::as_ref).collect();
    bytes(&samples, |input| accepts(&String::from_utf8_lossy(input)));
}

/// Claims that `accepts` takes the samples, and nothing else that is made from them.
pub fn forgeries(samples: &[impl AsRef<[u8]>], accepts: impl Fn(&[u8]) -> bool) {
    bytes(samples, |input| {
        let accepted = accepts(input);
        assert!(!accepted || samples.iter().any(|sample| sample.as_ref() == input), "a forgery is accepted");
        accepted
    });
}

/// Claims that whatever `parse` takes is printed as something that it reads as the same.
pub fn round_trips<T: PartialEq + std::fmt::Debug>(
    samples: &[&str],
    parse: impl Fn(&str) -> Option<T>,
    print: impl Fn(&T) -> String,
) {
    text(samples, |input| {
        parse(input).inspect(|value| assert_eq!(parse(&print(value)).as_ref(), Some(value))).is_some()
    });
}
