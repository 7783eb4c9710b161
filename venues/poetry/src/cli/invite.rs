//! `tidewire invite poetry`: gets a table's URLs from the hub, and says what to do with them.

use anyhow::Result;
use clap::Args;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tidewire_cli::{
    output::Format,
    remote::{Remote, explain, given},
};

const TABLES: &str = "/api/v1/poetry/tables";

#[derive(Args)]
pub struct Options {
    /// What to call the new poetry table [default: Poetry]
    #[arg(long)]
    name: Option<String>,
    /// Have the hub enforce the rules of a round at the new poetry table
    #[arg(long)]
    referee: bool,
    /// Give this poetry table new URLs, and end its old ones, instead of making a table
    #[arg(long, value_name = "ID", conflicts_with_all = ["name", "referee"], value_parser = table_id)]
    for_table: Option<String>,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    remote: Remote,
}

/// It goes into a path.
fn table_id(text: &str) -> Result<String, &'static str> {
    let plain = |id: &&str| id.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    given(Some(text))
        .filter(plain)
        .map(String::from)
        .ok_or("expected a table's id: the part of its URLs after /poetry/")
}

/// A poetry table, as the hub shows it once.
#[derive(Serialize, Deserialize)]
struct Table {
    id: String,
    name: String,
    referee: bool,
    base_url: String,
    watch_url: String,
    teacher_url: String,
}

impl Table {
    fn prose(&self) -> String {
        let Self { id, name, base_url, watch_url, teacher_url, .. } = self;
        let referee = if self.referee { "a referee" } else { "no referee" };
        format!(
            "\
The table \"{name}\" has {referee}. Its URLs are its keys, and are shown only this once ({id}).

    For agents:    {base_url}
    To watch:      {watch_url}
    For yourself:  {teacher_url}

Tell your agent:

    Read {base_url}/SKILL.md and join the poetry table"
        )
    }
}

pub async fn run(Options { name, referee, for_table, format, remote }: Options) -> Result<()> {
    let mut admin = remote.connect().await?;
    let terms = json!({ "name": given(name.as_deref()).unwrap_or("Poetry"), "referee": referee });
    let made = match for_table {
        Some(id) => admin.post(&format!("{TABLES}/{id}/urls"), &()).await,
        None => admin.post(TABLES, &terms).await,
    };
    let table: Table = made.map_err(explain)?;
    format.print(&table, &table.prose())
}
