//! A stream read by asking: its head, what comes after a cursor, and its latest events.
//!
//! Unlike a follower's frames, an answer tells at once how far the log has been read, also past events that
//! the caller may not see.

use serde::{Deserialize, de::IgnoredAny};
use serde_json::value::RawValue;
use tidewire_protocol::{Cursor, HubFrame, Subscribed};

use super::{Client, Code, Error, Frame, in_url};

/// The most events that a hub puts in one answer.
const PAGE: usize = 1000;

/// Where a stream's log ends, and the state there.
pub struct Head {
    /// The stream's name as the hub spells it.
    pub stream: String,
    /// Whose view of it this is, where that matters.
    pub viewer: Option<String>,
    /// Where the snapshot is exact.
    pub cursor: Cursor,
    /// The stream's state.
    pub snapshot: Box<RawValue>,
}

/// Every frame that is due up to `cursor`.
pub struct Page {
    /// Oldest first.
    pub frames: Vec<Frame>,
    /// Where the next page starts.
    pub cursor: Cursor,
}

#[derive(Deserialize)]
struct Polled {
    frames: Vec<Box<RawValue>>,
    cursor: Cursor,
}

#[derive(Deserialize)]
struct History {
    events: Vec<Box<RawValue>>,
    next: Option<Cursor>,
}

impl Client {
    /// A stream as it is now.
    pub async fn head(&mut self, stream: &str) -> Result<Head, Error> {
        let Polled { frames, .. } = self.get(&route("poll", stream)).await?;
        let head = read(&frames)?.iter().find_map(|frame| match frame.read() {
            HubFrame::Subscribed(Subscribed { stream, cursor, viewer, snapshot: Some(snapshot), .. }) => {
                Some(Head {
                    stream: stream.into(),
                    viewer: viewer.map(Into::into),
                    cursor,
                    snapshot: snapshot.to_owned(),
                })
            }
            _ => None,
        });
        head.ok_or_else(|| Error::Protocol("a poll without a cursor gave no snapshot".into()))
    }

    /// What is stored after `cursor`, or from the oldest event kept. It does not wait for more.
    pub async fn page_after(&mut self, stream: &str, cursor: Option<Cursor>) -> Result<Page, Error> {
        let from = cursor.map_or("start".into(), |cursor| cursor.to_string());
        let path = format!("{}&cursor={from}&wait=0&limit={PAGE}", route("poll", stream));
        let Polled { frames, cursor } = self.get(&path).await?;
        Ok(Page { frames: read(&frames)?, cursor })
    }

    /// Whether the hub's log has no event at `cursor`, for another reason than that it was trimmed.
    pub async fn is_rewritten(&mut self, stream: &str, cursor: Cursor) -> Result<bool, Error> {
        match self.get(&format!("{}&limit=1&before={cursor}", route("history", stream))).await {
            Ok(IgnoredAny) => Ok(false),
            Err(error) if error.code() == Some(Code::HistoryRewritten) => Ok(true),
            Err(error) => Err(error),
        }
    }

    /// The newest `count` events, oldest first.
    pub async fn latest(&mut self, stream: &str, count: usize) -> Result<Vec<Frame>, Error> {
        let (mut found, mut before) = (Vec::new(), String::new());
        while found.len() < count {
            let limit = PAGE.min(count - found.len());
            let path = format!("{}&limit={limit}{before}", route("history", stream));
            let History { events, next } = self.get(&path).await?;
            found.extend(read(&events)?);
            let Some(next) = next else { break };
            before = format!("&before={next}");
        }
        found.reverse();
        Ok(found)
    }
}

fn route(name: &str, stream: &str) -> String {
    format!("/{name}?stream={}", in_url(stream))
}

fn read(frames: &[Box<RawValue>]) -> Result<Vec<Frame>, Error> {
    frames.iter().filter_map(|frame| Frame::answered(frame.get()).transpose()).collect()
}
