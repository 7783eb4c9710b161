//! Verse without a model: a poet's patterns, filled with its own words and one from the line before.

use rand::{Rng, RngExt, seq::IndexedRandom};

use super::{
    persona::{PERSONAS, Persona},
    turn::Form,
};

const ORDINALS: [&str; 4] = ["one", "two", "three", "four"];
const REMARKS: [&str; 5] = [
    "Line {line} could be plainer. Let the {echo} carry it.",
    "I keep returning to the {echo}. Line {line} might give it something {quality} to stand beside.",
    "The {echo} is the heart of this. Could line {line} make room for the {thing}?",
    "Line {line} hurries past the {echo}; I would stay there a moment longer.",
    "The poem holds together. In line {line}, try setting the {echo} against the {thing}.",
];
/// A word after one of these is likely to name a thing.
const DETERMINERS: [&str; 9] = ["the", "a", "an", "my", "your", "our", "this", "that", "of"];

/// A line, a remark, or four lines.
pub fn compose(
    poet: &Persona,
    form: Form,
    lines: &[String],
    remarks: &[String],
    rng: &mut impl Rng,
) -> String {
    match form {
        Form::Line => line(poet, lines, rng),
        Form::Feedback => {
            let at = rng.random_range(..ORDINALS.len());
            let pattern = pick(&REMARKS, rng).replace("{line}", ORDINALS[at]);
            fill(poet, &pattern, lines.get(at..=at).unwrap_or_default(), rng)
        }
        Form::Final => {
            let mentions = |at: &usize| {
                let named = format!("line {}", ORDINALS[*at]);
                remarks.iter().filter(|remark| remark.to_lowercase().contains(&named)).count()
            };
            let mut revised = lines.to_vec();
            let most_named = (0..lines.len().min(ORDINALS.len())).max_by_key(mentions);
            if let Some(at) = most_named.filter(|at| mentions(at) > 0) {
                // The new line keeps a word of the old.
                let others = lines.iter().enumerate().filter(|&(each, _)| each != at).map(|(_, line)| line);
                revised[at] = line(poet, &Vec::from_iter(others.chain([&lines[at]]).cloned()), rng);
            }
            revised.join("\n")
        }
    }
}

/// A line that takes up the last of `lines`, in a pattern that none of them has.
fn line(poet: &Persona, lines: &[String], rng: &mut impl Rng) -> String {
    let is_used = |pattern: &str| {
        let fixed = || pattern.split(['{', '}']).step_by(2).map(str::to_lowercase);
        lines.iter().any(|line| fixed().all(|part| line.to_lowercase().contains(&part)))
    };
    let unused: Vec<_> = poet.patterns.iter().copied().filter(|pattern| !is_used(pattern)).collect();
    fill(poet, pick(if unused.is_empty() { poet.patterns } else { &unused }, rng), lines, rng)
}

fn pick<'a>(words: &[&'a str], rng: &mut impl Rng) -> &'a str {
    words.choose(rng).copied().unwrap_or_default()
}

fn fill(poet: &Persona, pattern: &str, lines: &[String], rng: &mut impl Rng) -> String {
    let echo = echo(lines, rng).unwrap_or_else(|| pick(poet.things, rng).into());
    let things: Vec<_> = poet.things.iter().copied().filter(|&thing| thing != echo).collect();
    let text = pattern.replace("{thing}", pick(&things, rng)).replace("{quality}", pick(poet.qualities, rng));
    let text = text.replace("{does}", pick(poet.deeds, rng)).replace("{echo}", &echo);
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// The word of the last line that is likeliest to name a thing. One that is new there comes first, so that the
/// poem moves on.
fn echo(lines: &[String], rng: &mut impl Rng) -> Option<String> {
    let (line, earlier) = lines.split_last()?;
    let (line, earlier) = (line.to_lowercase(), earlier.join(" ").to_lowercase());
    let words: Vec<_> =
        line.split(|c: char| !c.is_alphabetic()).filter(|word| (1..30).contains(&word.len())).collect();
    let is_thing = |word: &&str| PERSONAS.iter().any(|poet| poet.things.contains(word));
    let known: Vec<_> = words.iter().copied().filter(is_thing).collect();
    let pointed_at = words.windows(2).rfind(|pair| DETERMINERS.contains(&pair[0]) && pair[1].len() > 3);
    let longest = words.iter().max_by_key(|word| word.len());
    let fresh = known.iter().find(|&word| !earlier.contains(word));
    fresh.or(known.choose(rng)).or(pointed_at.map(|pair| &pair[1])).or(longest).map(|&word| word.into())
}

#[cfg(test)]
mod tests {
    use rand::{SeedableRng, rngs::StdRng};

    use super::*;

    #[test]
    fn every_poet_picks_up_a_word_of_the_line_before() {
        let rng = &mut StdRng::seed_from_u64(1);
        for poet in PERSONAS.iter().cycle().take(400) {
            let line = compose(poet, Form::Line, &["We waited by the harpsichord.".into()], &[], rng);
            assert!(line.contains("harpsichord") && !line.contains(['{', '\n']), "{}: {line}", poet.id);
        }
    }

    #[test]
    fn a_line_without_words_still_gets_an_answer() {
        let line = compose(&PERSONAS[0], Form::Line, &["… 42 !".into()], &[], &mut StdRng::seed_from_u64(1));
        assert!(PERSONAS[0].things.iter().any(|thing| line.contains(thing)), "{line}");
    }

    #[test]
    fn the_final_poem_rewrites_the_line_that_the_feedback_names_most() {
        let lines = ["a", "b", "the harpsichord", "d"].map(String::from);
        let remarks = ["Line three drags", "so does line three", "line one sings"].map(String::from);
        let poem = compose(&PERSONAS[0], Form::Final, &lines, &remarks, &mut StdRng::seed_from_u64(1));
        let revised: Vec<_> = poem.lines().collect();
        assert_eq!((revised.len(), revised[0], revised[1], revised[3]), (4, "a", "b", "d"));
        assert!(revised[2] != lines[2] && revised[2].contains("harpsichord"), "{poem}");
    }
}
