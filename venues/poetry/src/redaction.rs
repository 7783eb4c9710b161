//! Redacting a post, which its round's later events, its poem and the activity log all repeat, or a profile.

use std::sync::Arc;

use smol_str::{SmolStr, format_smolstr};
use tidewire_core::space::{Redactable, Redaction, Tx};
use tidewire_protocol::{Cursor, REDACTED};

use super::{
    event::{Event, News, TABLE},
    round::{Final, Kind, Post, Seconds},
    rules,
    state::Table,
};

/// A post has no id, so its author and its time stand for one.
pub fn name_of(agent: &str, at: Seconds) -> SmolStr {
    format_smolstr!("{agent}@{at}")
}

/// Blanks those of `posts` and `last` that are `item`. Returns whether there were any.
fn blank<'a>(
    item: &str,
    posts: impl Iterator<Item = &'a mut Arc<Post>>,
    last: Option<&mut Arc<Final>>,
) -> bool {
    let mut found = false;
    for post in posts.filter(|post| name_of(&post.agent_name, post.timestamp) == item) {
        // Agents tell the phase of a round by these headers.
        let header = match Kind::of(&post.text).0 {
            Kind::Line => "",
            Kind::Feedback => "FEEDBACK: ",
            Kind::Final => "FINAL: ",
        };
        let text = format!("{header}{REDACTED}");
        (*post, found) =
            (Arc::new(Post { agent_name: post.agent_name.clone(), text, timestamp: post.timestamp }), true);
    }
    if let Some(last) = last.filter(|last| name_of(&last.agent_name, last.timestamp) == item) {
        let lines = vec![REDACTED.into()];
        (*last, found) =
            (Arc::new(Final { agent_name: last.agent_name.clone(), lines, timestamp: last.timestamp }), true);
    }
    found
}

impl Redactable for Table {
    fn plan(&self, _: &str, cursor: Cursor, target: Option<&Event>) -> Option<Redaction> {
        let item = match target? {
            Event::Told { news: News::Posted { post, .. }, .. } => name_of(&post.agent_name, post.timestamp),
            Event::Told { news: News::Registered { name, .. }, .. } => name.clone(),
            _ => return None,
        };
        Some(Redaction { copied: true, ..Redaction::new(cursor, item, [TABLE]) })
    }

    fn record(tx: &mut Tx<Self>, redaction: Redaction, _: Option<&Event>) {
        if redaction.done {
            rules::tell(tx, News::Redacted(redaction.into()));
        } else {
            tx.emit(Event::Redacted(redaction.into()));
        }
    }

    fn erase(Redaction { item, .. }: &Redaction, _: Cursor, event: &mut Event) -> bool {
        let Event::Told { news, round } = event else { return false };
        let in_news = match news {
            News::Posted { post, .. } => blank(item, std::iter::once(post), None),
            News::Finished(poem) => {
                let poem = Arc::make_mut(poem);
                blank(item, poem.lines.iter_mut().chain(&mut poem.feedback), Some(&mut poem.r#final))
            }
            News::Registered { name, profile, .. } if name == item => {
                *profile = REDACTED.into();
                true
            }
            _ => false,
        };
        in_news | blank(item, round.lines.iter_mut(), round.r#final.as_mut())
    }
}

impl Table {
    pub fn forget(&mut self, item: &str) {
        self.agents.get_mut(item).into_iter().for_each(|agent| agent.profile = REDACTED.into());
        let sheet = &mut self.sheet;
        let posts = sheet.posts.iter_mut().chain(&mut sheet.lines).chain(sheet.feedback.iter_mut());
        blank(item, posts, sheet.finished.as_mut().map(|(_, last)| last));
        // As on a node that replays the erased records.
        sheet.bytes = sheet.posts.iter().map(|post| post.text.len()).sum();
        self.activity.iter_mut().for_each(|entry| entry.forget(item));
    }
}
