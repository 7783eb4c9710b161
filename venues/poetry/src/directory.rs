//! Which tables there may be.
//!
//! A command touches one space, so making or deleting a table takes two writes, and a hub may die between
//! them. A table is therefore entered here before it is opened, and struck out only after it is deleted: the
//! directory may name too many tables, and never too few. The table itself has the last word. It goes from
//! unopened to open to deleted and never back, and no id is used twice, so nodes may race in any order.
//!
//! A backup keeps the same promise: it copies spaces in the order of their names, and this one's comes first.

use std::sync::Arc;

use async_trait::async_trait;
use imbl::OrdMap;
use serde::{Deserialize, Serialize};
use tidewire_core::{
    Refusal,
    space::{Catalog, Spaces, Stamp, StateMachine},
};
use tidewire_log::SpaceId;
use tidewire_protocol::Timestamp;

use super::{MAIN, id_in, unknown_table};

pub const DIRECTORY: &SpaceId = &SpaceId::new_static(Directory::NAME);

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Directory {
    /// Each table but `main`, and when it was entered.
    pub tables: OrdMap<SpaceId, Timestamp>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    Entered(SpaceId),
    StruckOut(SpaceId),
}

/// Only a table that the directory lists is loaded.
pub struct Listed(pub Arc<Spaces<Directory>>);

#[async_trait]
impl Catalog for Listed {
    async fn require(&self, table: &SpaceId) -> Result<(), Refusal> {
        if table == MAIN {
            return Ok(());
        }
        let directory = self.0.get(DIRECTORY).await?;
        let listed = || directory.version().state.tables.contains_key(table);
        if !listed() {
            // Another node may have just made it.
            directory.refresh().await?;
        }
        if listed() { Ok(()) } else { Err(unknown_table(id_in(table))) }
    }
}

impl StateMachine for Directory {
    type Event = Entry;

    const NAME: &'static str = "poetry-tables";
    const FORMAT: u32 = 1;

    fn apply(&mut self, stamp: Stamp, entry: &Entry) {
        match entry {
            Entry::Entered(table) => self.tables.insert(table.clone(), stamp.at),
            Entry::StruckOut(table) => self.tables.remove(table),
        };
    }
}
