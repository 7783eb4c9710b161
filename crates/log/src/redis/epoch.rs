//! A value that changes whenever a server's data may have been rewound or emptied.
//!
//! It is made from `INFO`, and is no key. A key would come back with an older dump, and a full server could not
//! write it.

/// The sections of `INFO` that it is made from.
pub const SECTIONS: [&str; 3] = ["server", "replication", "commandstats"];

/// A restart or a failover changes one of the first three. The others count the commands that replace data and leave
/// connections open; `DEBUG` is how a running server loads a dump.
const FIELDS: [&str; 10] = [
    "run_id",
    "role",
    "master_replid",
    "cmdstat_flushall",
    "cmdstat_flushdb",
    "cmdstat_swapdb",
    "cmdstat_debug",
    "cmdstat_restore",
    "cmdstat_replicaof",
    "cmdstat_slaveof",
];

#[derive(PartialEq)]
pub struct Epoch(Vec<String>);

impl Epoch {
    pub fn of(sections: impl Iterator<Item = String>) -> Self {
        let mut lines = Vec::new();
        for section in sections {
            let counts = |line: &&str| line.split_once(':').is_some_and(|(name, _)| FIELDS.contains(&name));
            lines.extend(section.lines().filter(counts).map(String::from));
        }
        lines.sort();
        Self(lines)
    }
}
