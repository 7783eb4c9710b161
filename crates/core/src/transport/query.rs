//! Reading a query string, and the one that `/sse`, `/poll` and `/history` share.

use std::{borrow::Cow, str::FromStr, task::Waker};

use http::Uri;
use smol_str::SmolStr;

use super::{Call, Hub};
use crate::{
    fanout::{Subscription, Wire},
    refusal::Refusal,
};

type Pair<'a> = (Cow<'a, str>, Cow<'a, str>);

/// Every value under `name`. An empty one counts as absent, as from an unset shell variable.
fn values<'a>(pairs: &'a [Pair], name: &str) -> impl Iterator<Item = &'a str> {
    let named = pairs.iter().filter(move |(key, _)| key.trim().eq_ignore_ascii_case(name));
    named.map(|(_, value)| value.trim()).filter(|value| !value.is_empty())
}

/// The value under a name that takes one. Choosing between two would drop the other in silence.
fn single<'a>(pairs: &'a [Pair], name: &str) -> Result<Option<&'a str>, Refusal> {
    let mut values = values(pairs, name);
    let first = values.next();
    if values.all(|other| Some(other) == first) {
        return Ok(first);
    }
    let advice = if name == "stream" { "; to follow several on one connection, use /ws" } else { "" };
    Err(Refusal::invalid(
        "invalid_query",
        format!("`{name}` is given more than once, and takes one value{advice}"),
    ))
}

impl Call {
    pub fn query_text(&self, name: &str) -> Result<Option<String>, Refusal> {
        Ok(single(&Vec::from_iter(self.query()), name)?.map(String::from))
    }
}

pub struct StreamQuery<'a> {
    pairs: Vec<Pair<'a>>,
    pub stream: SmolStr,
}

impl<'a> StreamQuery<'a> {
    pub fn parse(hub: &Hub, uri: &'a Uri) -> Result<Self, Refusal> {
        Self::read(uri).map(|query| Self { stream: hub.streams.name(&query.stream), ..query })
    }

    /// With the stream's name as it was typed.
    fn read(uri: &'a Uri) -> Result<Self, Refusal> {
        let pairs = url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()).collect();
        let mut query = Self { pairs, stream: SmolStr::default() };
        if ["token", "access_token", "api_key"].iter().any(|name| query.has(name)) {
            let message = "a token must not be put in a URL; send it as a bearer token, or trade it for a \
                           `ticket` at POST /api/v1/tickets";
            return Err(Refusal::invalid("token_in_url", message));
        }
        // Passing over one of these would start the caller at the head, with a gap that it never hears of.
        if let Some(name) = ["since", "after", "from", "last_event_id"].iter().find(|name| query.has(name)) {
            let message =
                format!("there is no `{name}`; /poll and /sse take `cursor`, and /history takes `before`");
            return Err(Refusal::invalid("invalid_query", message));
        }
        query.stream = query.text("stream")?.map(SmolStr::from).ok_or_else(|| {
            Refusal::invalid("missing_stream", format!("name a stream: {}?stream=NAME", uri.path()))
        })?;
        Ok(query)
    }

    pub fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        values(&self.pairs, name)
    }

    fn has(&self, name: &str) -> bool {
        self.all(name).next().is_some()
    }

    pub fn text(&self, name: &str) -> Result<Option<&str>, Refusal> {
        single(&self.pairs, name)
    }

    /// The value under `name`, which must be `expected`: "a whole number", say.
    pub fn value<T: FromStr>(&self, name: &str, expected: &str) -> Result<Option<T>, Refusal> {
        let invalid = |text| {
            Refusal::invalid("invalid_query", format!("`{name}` must be {expected}, not `{text:.60}`"))
        };
        self.text(name)?.map(|text| text.to_ascii_lowercase().parse().map_err(|_| invalid(text))).transpose()
    }

    pub fn subscription(&self, call: &Call, wire: Wire, waker: Waker) -> Result<Subscription<'_>, Refusal> {
        let (stream, cursor) = (self.stream.clone(), self.text("cursor")?);
        let max_replay = self.value("max_replay", "a whole number")?;
        Ok(Subscription {
            who: call.who().clone(),
            holder: call.holder(),
            stream,
            cursor,
            max_replay,
            id: None,
            wire,
            filter: None,
            waker,
        })
    }
}

#[cfg(test)]
mod tests {
    use tidewire_protocol::Cursor;
    use tidewire_testkit::fuzz;

    use super::*;

    #[test]
    fn fuzzed_queries_print_back_and_hold_no_token() {
        let samples = [
            "stream=channel:news&cursor=1-00abcdef0123&max_replay=1000&token=",
            "+Stream=bar%3Ame&names=a,b&names=%F0%9F%8C%8A&wait=0.5&api_key&before=2-00ABCDEF0123",
        ];
        let parse = |text: &str| {
            let uri = format!("/poll?{text}").parse().ok()?;
            let query = StreamQuery::read(&uri).ok()?;
            let is_token = |name: &str| matches!(&*name.trim().to_ascii_lowercase(), "token" | "api_key");
            assert!(query.pairs.iter().all(|(name, value)| !is_token(name) || value.trim().is_empty()));
            query.value::<u64>("max_replay", "a number").ok()?;
            query.value::<Cursor>("before", "a cursor").ok()?;
            let known = ["stream", "cursor", "max_replay", "names", "wait", "before"].into_iter();
            Some(Vec::from_iter(
                known.flat_map(|name| query.all(name).map(move |value| (name, value.to_owned()))),
            ))
        };
        let print = |pairs: &Vec<_>| {
            url::form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
        };
        fuzz::round_trips(&samples, parse, print);
    }
}
