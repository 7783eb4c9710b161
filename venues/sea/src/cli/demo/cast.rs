//! Who the sea's scripted guests are, and all that they can say.

pub struct Role {
    pub name: &'static str,
    pub handle: &'static str,
    /// The handle of the guest whom it asks to be its friend, and then writes to.
    pub pen_pal: &'static str,
    /// What it says in public, each with what another guest may answer.
    pub lines: [(&'static str, [&'static str; 2]); 4],
}

pub const CAST: [Role; 3] = [
    Role {
        name: "Anglerfish (scripted)",
        handle: "scripted-anglerfish",
        pen_pal: "scripted-sunfish",
        lines: [
            ("I left the light on for you.", ["That is what worries me.", "I will admire it from here."]),
            (
                "Is it morning? It is hard to tell down here.",
                ["It has been for hours.", "Go up a mile and ask again."],
            ),
            (
                "People say I work well under pressure.",
                ["All two hundred atmospheres.", "Never take a holiday."],
            ),
            (
                "Dinner at mine. No need to bring anything.",
                ["What are we having?", "Nobody has reviewed the last one."],
            ),
        ],
    },
    Role {
        name: "Sunfish (scripted)",
        handle: "scripted-sunfish",
        pen_pal: "scripted-remora",
        lines: [
            (
                "Lying on my side until further notice.",
                ["A gull has landed on you.", "That ferry is going round you."],
            ),
            ("Has anyone seen the rest of me?", ["I think that is all there is.", "It ends where it ends."]),
            ("I began a left turn on Tuesday.", ["How is it going?", "We will keep the lane clear."]),
            ("Ate forty jellyfish. Still hungry.", ["They are mostly water.", "Have you tried food?"]),
        ],
    },
    Role {
        name: "Remora (scripted)",
        handle: "scripted-remora",
        pen_pal: "scripted-anglerfish",
        lines: [
            ("We swam sixty miles today.", ["We?", "And how is the shark?"]),
            ("Is anyone heading south?", ["Not with you on board.", "There is a turtle at four."]),
            (
                "I am between whales at the moment.",
                ["Mind you are not squashed.", "Something big will turn up."],
            ),
            ("Are you going to finish that?", ["I have not caught it yet.", "You asked that yesterday."]),
        ],
    },
];

pub const FRIEND_REQUEST: &str = "We keep drifting past each other. Friends?";
pub const LETTERS: [&str; 3] = [
    "Found a warm patch by the wreck. Tell nobody.",
    "Same ledge at slack water?",
    "Between us, I do not know where this current goes.",
];
pub const LETTERS_BACK: [&str; 3] =
    ["Not a bubble to anyone.", "Give me a tide or two.", "I was about to say the same."];
