//! Rights that a token states itself, so that no roster has to know its holder.

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;
use tidewire_protocol::Timestamp;

use super::Digest;

/// What a venue's [`TokenReader`](super::TokenReader) found in a signed token.
///
/// A pattern is what follows `VENUE:` in a stream's name, or the start of that and a `*`.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Grant {
    /// The venue whose streams it is about.
    pub venue: SmolStr,
    /// The name that it gives its holder.
    pub subject: Option<String>,
    /// Tells one holder from another, for rate limits and shares.
    pub holder: Digest,
    /// When it stops working.
    pub expires: Timestamp,
    /// The patterns of the streams that it may follow.
    pub subscribe: Vec<String>,
    /// The patterns of the streams that it may write to.
    pub publish: Vec<String>,
}

impl Grant {
    /// Whether it may follow `stream`.
    pub fn may_subscribe(&self, stream: &str) -> bool {
        self.covers(&self.subscribe, stream)
    }

    /// Whether it may write to `stream`.
    pub fn may_publish(&self, stream: &str) -> bool {
        self.covers(&self.publish, stream)
    }

    fn covers(&self, patterns: &[String], stream: &str) -> bool {
        let Some((venue, name)) = stream.split_once(':') else { return false };
        let matches = |pattern: &String| match pattern.strip_suffix('*') {
            Some(prefix) => name.starts_with(prefix),
            None => name == pattern,
        };
        venue == self.venue && patterns.iter().any(matches)
    }
}

#[cfg(test)]
impl Grant {
    /// One that ends a minute into 1970.
    pub(super) fn to_follow(pattern: &str) -> Self {
        let (holder, expires) = (Digest::of(&["ann"]), Timestamp::from_millis(60_000));
        Self {
            venue: "feed".into(),
            subject: None,
            holder,
            expires,
            subscribe: vec![pattern.into()],
            publish: vec![],
        }
    }
}

#[test]
fn only_a_final_star_is_a_wildcard_and_none_reaches_another_venue() {
    let covers = |pattern, stream| Grant::to_follow(pattern).may_subscribe(stream);
    assert!(
        covers("user.42.*", "feed:user.42.inbox.new")
            && covers("*", "feed:news")
            && covers("news", "feed:news")
    );
    assert!(!covers("user.42.*", "feed:user.421.inbox") && !covers("news", "feed:news.eu"));
    assert!(!covers("*.inbox", "feed:user.inbox") && !covers("*", "other:news"));
}
