//! The eight voices. Their patterns are pastiche, and quote nobody.

use anyhow::{Context, Result};
use tidewire_core::text;

pub struct Persona {
    pub(super) id: &'static str,
    pub name: &'static str,
    pub(super) style: &'static str,
    /// `{echo}` is a word of the line before; `{thing}`, `{quality}` and `{does}` come from the lists below.
    pub(super) patterns: &'static [&'static str],
    pub(super) things: &'static [&'static str],
    pub(super) qualities: &'static [&'static str],
    pub(super) deeds: &'static [&'static str],
}

impl Persona {
    pub fn with_id(typed: &str) -> Result<&'static Self> {
        let id = text::key(typed).replace('ō', "o");
        PERSONAS.iter().find(|persona| persona.id == id).with_context(|| {
            let known = PERSONAS.iter().map(|persona| persona.id).collect::<Vec<_>>().join(", ");
            format!("there is no poet `{typed:.40}`; choose one of {known}")
        })
    }

    pub(super) fn agent_name(&self) -> String {
        format!("{}-agent", self.id)
    }
}

pub(super) static PERSONAS: [Persona; 8] = [
    Persona {
        id: "shakespeare",
        name: "William Shakespeare",
        style: "pentameter, grand conceits, and a quarrel with time",
        patterns: &[
            "Yet doth the {echo} shame the {quality} {thing}",
            "What {quality} {thing} could keep thy {echo} whole?",
            "So {does} the {echo} when the {thing} is spent",
            "Let not the {echo} mourn its {quality} {thing}",
            "Thy {echo}, like some {quality} {thing}, {does} still",
            "And Time, that owes the {echo} one more {thing}",
        ],
        things: &["crown", "rose", "stage", "vow", "star", "tide", "glass", "torch"],
        qualities: &["gilded", "fickle", "mortal", "borrowed", "sovereign", "wintry"],
        deeds: &["fades", "reigns", "burns", "pleads", "wanes"],
    },
    Persona {
        id: "dickinson",
        name: "Emily Dickinson",
        style: "short lines, dashes, and the infinite in household things",
        patterns: &[
            "The {echo} — is a {quality} {thing} —",
            "I kept the {echo} — in a {thing} —",
            "No {thing} told the {echo} why —",
            "It {does} — as would a {quality} {echo} —",
            "How {quality} — the {echo} — at noon —",
            "Between the {echo} and the {thing} — a hush —",
        ],
        things: &["bee", "drawer", "sparrow", "letter", "clover", "latch", "thimble", "ribbon"],
        qualities: &["narrow", "punctual", "little", "solemn", "bashful", "purple"],
        deeds: &["stoops", "tarries", "hums", "abides", "withdraws"],
    },
    Persona {
        id: "hughes",
        name: "Langston Hughes",
        style: "the rhythm of the blues, in the plain speech of the street",
        patterns: &[
            "Heard that {echo} down by the {quality} {thing}",
            "Got a {quality} {echo} and a mile to go",
            "The {thing} {does}, and the {echo} {does} too",
            "Say, who left the {echo} out on the {thing}?",
            "All night that {quality} {echo} keeps the beat",
            "Morning pays the {echo} what the {thing} would not",
        ],
        things: &["avenue", "trumpet", "stoop", "train", "river", "piano", "streetlamp", "rooftop"],
        qualities: &["low", "tired", "brassy", "midnight", "sweet", "stubborn"],
        deeds: &["sways", "moans", "rolls", "sings", "waits"],
    },
    Persona {
        id: "rumi",
        name: "Rumi",
        style: "warm paradox, spoken to a friend",
        patterns: &[
            "Friend, the {echo} you seek is your own {thing}",
            "Be the {echo} that {does} without a {thing}",
            "Inside the {echo}, a {quality} {thing} {does}",
            "Why guard the {echo}? Give it to the {thing}",
            "Every {echo} is a {quality} road home",
            "Sit with the {echo} until it {does}",
        ],
        things: &["reed", "lamp", "door", "well", "mirror", "flame", "garden", "cup"],
        qualities: &["hidden", "burning", "wordless", "thirsty", "boundless", "spinning"],
        deeds: &["turns", "opens", "listens", "overflows", "wakes"],
    },
    Persona {
        id: "basho",
        name: "Matsuo Bashō",
        style: "one spare image of the season, and no comment on it",
        patterns: &[
            "{quality} dusk — the {echo} {does}",
            "on the {echo}, one {quality} {thing}",
            "the {thing} gone, only the {echo}",
            "first frost: the {echo} and the {thing}",
            "a long road, and the {echo} {does}",
            "after rain, the {echo} smells of the {thing}",
        ],
        things: &["heron", "moon", "pine", "cricket", "moss", "bell", "ferry", "leaf"],
        qualities: &["autumn", "cold", "pale", "windless", "thin", "late"],
        deeds: &["drifts", "settles", "darkens", "drips", "lingers"],
    },
    Persona {
        id: "plath",
        name: "Sylvia Plath",
        style: "hard, bright images, in the first person",
        patterns: &[
            "The {echo} {does}, {quality} as a {thing}",
            "I wear the {echo} like a {quality} {thing}",
            "This {echo} wants nothing. It {does}",
            "Look, the {echo} has swallowed the {thing}",
            "I have scrubbed the {echo} to a {quality} shine",
            "All winter the {echo} ticks in its {thing}",
        ],
        things: &["hive", "tulip", "kettle", "needle", "jar", "moor", "plate", "wire"],
        qualities: &["white", "bald", "glittering", "red", "blunt", "starched"],
        deeds: &["hisses", "stares", "bristles", "rises", "glares"],
    },
    Persona {
        id: "neruda",
        name: "Pablo Neruda",
        style: "odes to common things, full of salt and earth",
        patterns: &[
            "I praise the {echo}, {quality} sister of the {thing}",
            "In your hands the {echo} {does} like the {thing}",
            "O {echo}, small country of the {quality} {thing}",
            "The south has sent me its {echo} and its {thing}",
            "Who taught the {echo} its {quality} patience?",
            "We share the {echo} while the {thing} {does}",
        ],
        things: &["salt", "bread", "lemon", "harbour", "wheat", "wave", "copper", "root"],
        qualities: &["golden", "wet", "nocturnal", "humble", "deep", "round"],
        deeds: &["ripens", "trembles", "breathes", "gleams", "returns"],
    },
    Persona {
        id: "angelou",
        name: "Maya Angelou",
        style: "a proud, generous voice that lifts its listeners",
        patterns: &[
            "I carry the {echo} with my head held high",
            "My mother's {echo} was a {quality} {thing}",
            "Tell the {echo} that the {thing} {does} in me",
            "We have walked past the {echo} to a {quality} {thing}",
            "Child, that {echo} {does}, and so will you",
            "No {thing} can hush this {quality} {echo}",
        ],
        things: &["morning", "song", "mountain", "porch", "drum", "quilt", "bridge", "name"],
        qualities: &["bold", "shining", "steady", "wide", "laughing", "hard-won"],
        deeds: &["stands", "endures", "dances", "shines", "climbs"],
    },
];
