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
    /// When it was made, if it says so.
    pub issued: Option<Timestamp>,
    /// When it stops working.
    pub expires: Timestamp,
    /// The streams on which it has each [`Right`], in their order.
    pub patterns: [Vec<String>; 4],
    /// It can store nothing anywhere, so it has no need of large requests.
    pub only_reads: bool,
}

/// What a grant can allow on a stream.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Right {
    /// To follow it.
    Subscribe,
    /// To write to it.
    Publish,
    /// To stop what another is writing there.
    Cancel,
    /// To list, close and delete it, and to change what others have written.
    Manage,
}

impl Right {
    /// In the order of [`Grant::patterns`].
    pub const ALL: [Self; 4] = [Self::Subscribe, Self::Publish, Self::Cancel, Self::Manage];

    /// The name of the claim that gives it.
    pub fn claim(self) -> &'static str {
        ["subscribe", "publish", "cancel", "manage"][self as usize]
    }
}

impl Grant {
    /// The patterns of the streams on which it has a right.
    pub fn patterns(&self, right: Right) -> &[String] {
        &self.patterns[right as usize]
    }

    /// Whether it has a right on `stream`.
    pub fn allows(&self, right: Right, stream: &str) -> bool {
        let Some((venue, name)) = stream.split_once(':') else { return false };
        let matches = |pattern: &String| match pattern.strip_suffix('*') {
            Some(prefix) => name.starts_with(prefix),
            None => name == pattern,
        };
        venue == self.venue && self.patterns(right).iter().any(matches)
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
            issued: None,
            expires,
            patterns: [vec![pattern.into()], vec![], vec![], vec![]],
            only_reads: true,
        }
    }
}

#[test]
fn only_a_final_star_is_a_wildcard_and_none_reaches_another_venue() {
    let covers = |pattern, stream| Grant::to_follow(pattern).allows(Right::Subscribe, stream);
    assert!(
        covers("user.42.*", "feed:user.42.inbox.new")
            && covers("*", "feed:news")
            && covers("news", "feed:news")
    );
    assert!(!covers("user.42.*", "feed:user.421.inbox") && !covers("news", "feed:news.eu"));
    assert!(!covers("*.inbox", "feed:user.inbox") && !covers("*", "other:news"));
}
