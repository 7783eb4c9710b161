//! Comparing and counting spoken lines.

use tidewire_core::text::one_line;

/// A longer run of letters counts as several words, or one "word" could be a page.
const LONGEST_WORD: usize = 30;

/// The form in which two lines count as the same.
pub fn comparable(content: &str) -> String {
    one_line(content).to_lowercase()
}

/// Counts words between spaces. In scripts written without spaces, each character counts as one.
pub fn words(content: &str) -> usize {
    let in_run = |run: &str| {
        let unspaced = run.chars().filter(|&c| is_unspaced(c)).count();
        unspaced + (run.chars().count() - unspaced).div_ceil(LONGEST_WORD)
    };
    content.split_whitespace().map(in_run).sum()
}

fn is_unspaced(c: char) -> bool {
    matches!(c,
        '\u{0e00}'..='\u{0fff}'      // Thai, Lao, Tibetan
        | '\u{1000}'..='\u{109f}'    // Myanmar
        | '\u{1780}'..='\u{17ff}'    // Khmer
        | '\u{2e80}'..='\u{9fff}'    // Han, kana and their punctuation
        | '\u{f900}'..='\u{faff}'    // Han, compatibility forms
        | '\u{ff00}'..='\u{ffef}'    // full-width and half-width forms
        | '\u{20000}'..='\u{3ffff}'  // Han, rarer characters
    )
}
