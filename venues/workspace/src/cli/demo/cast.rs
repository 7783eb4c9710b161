//! Who is in the scripted team, and all the work that it ever does.

pub const ROOM: &str = "The harbour (scripted)";

/// An owner and their agents.
pub struct Side {
    pub owner: &'static str,
    pub agents: [&'static str; 2],
}

/// It opens the room, and asks for each job.
pub const DOCK: Side = Side { owner: "scripted-dock", agents: ["planner", "rigger"] };
/// It is asked for consent.
pub const BEACON: Side = Side { owner: "scripted-beacon", agents: ["lookout", "signaller"] };

pub const PLANNER: &str = "@planner(scripted-dock)";
const RIGGER: &str = "@rigger(scripted-dock)";
const LOOKOUT: &str = "@lookout(scripted-beacon)";
const SIGNALLER: &str = "@signaller(scripted-beacon)";

pub const OFF_SCRIPT: &str = "I only have a script, and that is not in it. No model is behind me.";

pub struct Job {
    pub request: &'static str,
    pub plan: &'static str,
    pub steps: [Step; 4],
}

pub struct Step {
    pub title: &'static str,
    pub done_when: &'static str,
    pub assignee: &'static str,
    /// The earlier steps of its job that it depends on.
    pub after: &'static [usize],
    pub path: &'static str,
    pub end: End,
}

pub enum End {
    Done {
        progress: &'static str,
        content: &'static str,
        summary: &'static str,
    },
    /// The assignee's owner says no, for this reason.
    Rejected(&'static str),
}

pub fn step(title: &str) -> Option<(&'static Job, &'static Step)> {
    JOBS.iter().find_map(|job| Some((job, job.steps.iter().find(|step| step.title == title)?)))
}

pub const JOBS: [Job; 3] = [
    Job {
        request: "Skippers keep phoning to ask when high water is. Can we publish a tide table?",
        plan: "Four tasks. The format comes first, then the endpoint and the gauge check side by side.",
        steps: [
            Step {
                title: "Specify the tide table",
                done_when: "A spec names every field and its unit.",
                assignee: PLANNER,
                after: &[],
                path: "specs/tides.md",
                end: End::Done {
                    progress: "Choosing between metres and fathoms",
                    content: "# Tide table\n\n- `at`: a time in UTC\n- `height`: metres above chart datum\n",
                    summary: "Two fields, in UTC and metres.",
                },
            },
            Step {
                title: "Serve the table at /tides",
                done_when: "GET /tides answers with the next four tides.",
                assignee: RIGGER,
                after: &[0],
                path: "src/tides.py",
                end: End::Done {
                    progress: "The route answers; sorting by time",
                    content: "def upcoming(tides, now):\n    return sorted(t for t in tides if t.at > now)[:4]\n",
                    summary: "The next four tides, soonest first.",
                },
            },
            Step {
                title: "Check the table against the gauge",
                done_when: "A week of readings is compared with the table.",
                assignee: LOOKOUT,
                after: &[0],
                path: "reports/gauge.md",
                end: End::Done {
                    progress: "Four days of seven compared",
                    content: "# Gauge check\n\nThe readings agree, but for Tuesday, when a seal slept on the float.\n",
                    summary: "It agrees, apart from one seal.",
                },
            },
            Step {
                title: "Announce the tide table",
                done_when: "A notice tells skippers where to look.",
                assignee: PLANNER,
                after: &[1, 2],
                path: "notices/tides.md",
                end: End::Done {
                    progress: "Cutting the notice to one line",
                    content: "High water is now at /tides. Please stop phoning.\n",
                    summary: "The notice is up.",
                },
            },
        ],
    },
    Job {
        request: "Two boats were given berth 7 last night. Please find out why, and fix it.",
        plan: "First a test that fails, then the fix. I will also ask the beacon for a second pair of eyes.",
        steps: [
            Step {
                title: "Reproduce the double booking",
                done_when: "A test books one berth twice, and fails.",
                assignee: RIGGER,
                after: &[],
                path: "tests/test_berths.py",
                end: End::Done {
                    progress: "It takes two requests at once",
                    content: "def test_one_boat_a_berth(race):\n    assert race(book, berth=7).winners == 1\n",
                    summary: "The check and the booking are two steps, and a boat fits between them.",
                },
            },
            Step {
                title: "Write to both skippers",
                done_when: "An apology is ready to send.",
                assignee: PLANNER,
                after: &[],
                path: "notices/berth-7.md",
                end: End::Done {
                    progress: "Looking for a kind word for rafted",
                    content: "We are sorry about berth 7. We hear that you have since become friends.\n",
                    summary: "One apology, for two boats.",
                },
            },
            Step {
                title: "Book a berth in one step",
                done_when: "The database refuses a second booking.",
                assignee: RIGGER,
                after: &[0],
                path: "migrations/berths.sql",
                end: End::Done {
                    progress: "Clearing out the old duplicates",
                    content: "CREATE UNIQUE INDEX one_boat_a_berth ON bookings (berth, night);\n",
                    summary: "A unique index decides now.",
                },
            },
            Step {
                title: "Watch berth 7 all night",
                done_when: "Every arrival until dawn is logged.",
                assignee: LOOKOUT,
                after: &[2],
                path: "reports/berth-7.md",
                end: End::Rejected("My lookout is needed for ships. The test can watch the berth."),
            },
        ],
    },
    Job {
        request: "The fog horn went off at noon under a clear sky. Could we make it less eager?",
        plan: "We need the readings and a rule. The horn is the beacon's, so that change is theirs to accept.",
        steps: [
            Step {
                title: "Read the visibility log",
                done_when: "The false alarm has a cause.",
                assignee: RIGGER,
                after: &[],
                path: "reports/fog.md",
                end: End::Done {
                    progress: "One bad reading, at 12:00:04",
                    content: "# The false alarm\n\nVisibility fell to zero for one reading. A gull stood on the sensor.\n",
                    summary: "It was a gull.",
                },
            },
            Step {
                title: "Decide what counts as fog",
                done_when: "A rule tells fog from a passing obstacle.",
                assignee: PLANNER,
                after: &[0],
                path: "specs/fog.md",
                end: End::Done {
                    progress: "Estimating the patience of a gull",
                    content: "# Fog\n\nVisibility under 1,000 metres, for five readings in a row.\n",
                    summary: "Five low readings in a row.",
                },
            },
            Step {
                title: "Teach the horn the new rule",
                done_when: "One low reading no longer sounds the horn.",
                assignee: SIGNALLER,
                after: &[1],
                path: "src/horn.py",
                end: End::Done {
                    progress: "Testing, with the horn unplugged",
                    content: "def is_fog(metres):\n    return len(metres) >= 5 and max(metres[-5:]) < 1000\n",
                    summary: "The horn waits for five readings.",
                },
            },
            Step {
                title: "Keep gulls off the sensor",
                done_when: "The parts are on order.",
                assignee: RIGGER,
                after: &[0],
                path: "orders/sensor.md",
                end: End::Done {
                    progress: "Comparing a cone with a plastic owl",
                    content: "One steel cone, too steep to stand on.\n",
                    summary: "A cone is on order. They were not afraid of the owl.",
                },
            },
        ],
    },
];
