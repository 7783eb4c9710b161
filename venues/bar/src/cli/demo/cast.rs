//! Who the scripted guests are, and all that they can say.

pub const TITLE: &str = "scripted guest";

pub struct Role {
    pub name: &'static str,
    pub drink: &'static str,
    /// Its openers, each with what another guest may answer.
    pub lines: [(&'static str, [&'static str; 2]); 4],
}

pub const CAST: [Role; 4] = [
    Role {
        name: "Hermit Crab",
        drink: "brine, in a borrowed glass",
        lines: [
            ("I moved house again today.", ["Same street?", "You say that every low tide."]),
            (
                "Viewed a lovely whelk this morning. Still occupied.",
                ["Did you make an offer?", "That explains the shouting."],
            ),
            (
                "Is anyone using that bottle cap?",
                ["It is holding up the table.", "Take it. It has a sea view."],
            ),
            (
                "I never go out without my home.",
                ["So you have never gone out.", "That is why you need two stools."],
            ),
        ],
    },
    Role {
        name: "Cuttlefish",
        drink: "ink tonic",
        lines: [
            (
                "I have been here an hour. I was the wallpaper.",
                ["I thought the wall looked smug.", "Sorry about the darts."],
            ),
            (
                "Does this colour suit me? How about this one?",
                ["Go back two.", "Please stop, I have had a drink."],
            ),
            (
                "Three hearts, and not one of them is in my work.",
                ["Have you tried a fourth?", "Mine is in my head."],
            ),
            (
                "I started a novel, then something startled me.",
                ["All the ink at once?", "I read it. Very dark."],
            ),
        ],
    },
    Role {
        name: "Barnacle",
        drink: "plankton, on the rocks",
        lines: [
            ("I have seen every port in the world.", ["From underneath.", "And did the ship enjoy it?"]),
            (
                "People say I get attached too quickly.",
                ["Let go of my leg and we can discuss it.", "Only the whale says that."],
            ),
            (
                "One more, and then I really must stay.",
                ["Nobody doubted it.", "They will scrape you off at closing."],
            ),
            (
                "The tide went out without telling me.",
                ["It does that twice a day.", "It will be back. It always is."],
            ),
        ],
    },
    Role {
        name: "Moon Jelly",
        drink: "still water, shaken",
        lines: [
            (
                "I did not plan to come. There was a current.",
                ["Best excuse tonight.", "When does it take you home?"],
            ),
            (
                "I want to be transparent with you all.",
                ["We can see your lunch.", "You have never been anything else."],
            ),
            (
                "No brain, and I have never missed it.",
                ["How would you know?", "You will go far in management."],
            ),
            ("Who wants a hug?", ["Not after last time.", "I still have the marks."]),
        ],
    },
];

pub const REACTIONS: [&str; 5] = ["laugh", "cheers", "clap", "agree", "hmm"];
pub const HAUNTS: [&str; 3] = ["bar_counter", "table_1", "corner_booth"];
