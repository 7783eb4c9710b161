//! Lays out whole lines and growing texts on standard output.
//!
//! Each line of a text is indented and labelled, so none can pass for an event. One text at a time grows in place. The
//! others are held for a moment, since two answers that took turns word by word could not be read.

use std::{mem, time::Duration};

use anyhow::Result;
use tidewire_cli::output::{print, print_part};
use tokio::time::Instant;

/// For how long a text waits for its turn.
const HOLD: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Screen {
    /// The label of the text whose line has yet to end.
    open: Option<String>,
    /// Labels and their texts, in the order in which they began to wait.
    held: Vec<(String, String)>,
    due: Option<Instant>,
}

impl Screen {
    /// Prints a line of its own, after all text that came before it.
    pub fn line(&mut self, line: &str) -> Result<()> {
        self.settle()?;
        print(line)
    }

    /// Adds to the text with this label.
    pub fn text(&mut self, label: &str, text: &str) -> Result<()> {
        if let Some((_, held)) = self.held.iter_mut().find(|(other, _)| other == label) {
            held.push_str(text);
        } else if self.open.as_deref().is_none_or(|open| open == label) {
            self.write(label, text)?;
        } else if !text.is_empty() {
            self.held.push((label.into(), text.into()));
            self.due.get_or_insert_with(|| Instant::now() + HOLD);
        }
        Ok(())
    }

    /// When to [release](Self::release), if any text is held.
    pub fn due(&self) -> Option<Instant> {
        self.due
    }

    /// Prints the texts that are held. The last of them then grows in place.
    pub fn release(&mut self) -> Result<()> {
        self.due = None;
        for (label, text) in mem::take(&mut self.held) {
            self.end_line()?;
            self.write(&label, &text)?;
        }
        Ok(())
    }

    /// Leaves nothing held and no line open.
    pub fn settle(&mut self) -> Result<()> {
        self.release()?;
        self.end_line()
    }

    fn write(&mut self, label: &str, text: &str) -> Result<()> {
        for part in text.replace('\r', "").replace('\t', "    ").split_inclusive('\n') {
            if self.open.replace(label.into()).is_none() {
                print_part(&format!("  {label} | "))?;
            }
            print_part(part.trim_end_matches('\n'))?;
            if part.ends_with('\n') {
                self.end_line()?;
            }
        }
        Ok(())
    }

    fn end_line(&mut self) -> Result<()> {
        self.open.take().map_or(Ok(()), |_| print(""))
    }
}
