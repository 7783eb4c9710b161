//! Frames that a client sends on `/ws`.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::json;

/// Any frame from a client. Its `id` travels beside it, since every kind has one.
#[derive(Debug, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's type says what it is")]
pub enum ClientFrame<'a> {
    Auth(Auth<'a>),
    Subscribe(Subscribe<'a>),
    Unsubscribe(Unsubscribe<'a>),
    Call(Call<'a>),
    /// Asks for a `pong`.
    Ping,
}

/// Signs the socket in, or refreshes its token.
#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub struct Auth<'a> {
    /// Any token or key that the hub knows.
    pub token: Cow<'a, str>,
}

/// Follows a stream.
#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub struct Subscribe<'a> {
    /// Such as `channel:news`.
    pub stream: Cow<'a, str>,
    /// A cursor, or `start`. It is text because a malformed one earns a snapshot, not an error.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cursor: Option<Cow<'a, str>>,
    /// With more events than this to catch up on, the hub sends `resync_required` instead.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_replay: Option<u64>,
    /// Makes the follower present with this data, on a channel whose rule has `presence`.
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub presence: Option<&'a RawValue>,
}

/// Stops following a stream.
#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub struct Unsubscribe<'a> {
    /// As in `subscribe`.
    pub stream: Cow<'a, str>,
}

/// Runs an HTTP route as the socket's principal.
#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub struct Call<'a> {
    /// Such as `POST`.
    #[serde(borrow)]
    pub method: Cow<'a, str>,
    /// With its query, if it has one.
    #[serde(borrow)]
    pub path: Cow<'a, str>,
    /// The request's JSON.
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub body: Option<&'a RawValue>,
    /// The `Idempotency-Key` header.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idempotency_key: Option<Cow<'a, str>>,
    /// The headers `Producer-Id`, `Producer-Epoch` and `Producer-Seq`.
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub producer: Option<Producer<'a>>,
}

/// A write's place among those of one writer.
#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub struct Producer<'a> {
    /// The writer's own name for itself.
    #[serde(borrow)]
    pub id: Cow<'a, str>,
    /// A writer that starts afresh raises it, which shuts out its earlier self.
    pub epoch: u64,
    /// It counts the writes of one epoch, from 0.
    pub seq: u64,
}

impl Producer<'_> {
    /// The header that stands for `id`.
    pub const ID_HEADER: &'static str = "producer-id";
    /// The header that stands for `epoch`.
    pub const EPOCH_HEADER: &'static str = "producer-epoch";
    /// The header that stands for `seq`.
    pub const SEQ_HEADER: &'static str = "producer-seq";
}

/// A message that is no frame.
#[derive(Debug)]
pub struct BadFrame<'a> {
    /// The frame's `id`, if that much could be read.
    pub id: Option<&'a RawValue>,
    /// For the `error` frame.
    pub code: &'static str,
    /// What is wrong with it.
    pub message: String,
}

/// What every frame has.
#[derive(Deserialize)]
#[serde(expecting = "a JSON object")]
struct Envelope<'a> {
    #[serde(borrow)]
    r#type: Option<&'a RawValue>,
    #[serde(borrow)]
    id: Option<&'a RawValue>,
}

/// A call as programs write it. Nearly every frame is one, and this reads it in one pass.
#[derive(Deserialize)]
struct PlainCall<'a> {
    r#type: &'a str,
    id: &'a RawValue,
    method: &'a str,
    path: &'a str,
    body: Option<&'a RawValue>,
    idempotency_key: Option<&'a str>,
    #[serde(borrow)]
    producer: Option<Producer<'a>>,
}

fn is_id(value: &RawValue) -> bool {
    matches!(value.get().as_bytes()[0], b'"' | b'-' | b'0'..=b'9')
}

/// The `id` of a frame whose only fault is a `NaN` or an `Infinity`. Its sender takes it for good JSON, and
/// would wait for ever for an answer under that `id`.
fn id_despite_non_finite(text: &str) -> Option<&RawValue> {
    let zeroed = json::zero_non_finite(text);
    let id = json::parse::<Envelope>(&zeroed).ok()?.id.filter(|id| is_id(id))?.get();
    let at = id.as_ptr().addr() - zeroed.as_ptr().addr();
    serde_json::from_str(&text[at..at + id.len()]).ok()
}

impl<'a> ClientFrame<'a> {
    /// Reads one message into its `id` and its frame.
    pub fn parse(text: &'a str) -> Result<(Option<&'a RawValue>, Self), BadFrame<'a>> {
        if let Ok(PlainCall { r#type: "call", id, method, path, body, idempotency_key, producer }) =
            serde_json::from_str(text)
            && text.starts_with('{')
            && is_id(id)
        {
            let idempotency_key = idempotency_key.map(Cow::from);
            let call = Call { method: method.into(), path: path.into(), body, idempotency_key, producer };
            return Ok((Some(id), Self::Call(call)));
        }
        let bad = |id, code, message| BadFrame { id, code, message };
        let Envelope { r#type, id } =
            json::parse(text).map_err(|why| bad(id_despite_non_finite(text), "invalid_json", why))?;
        // Serde would also take an array, field by field.
        if !text.trim_start().starts_with('{') {
            return Err(bad(None, "invalid_json", "expected a JSON object".into()));
        }
        if id.is_some_and(|id| !is_id(id)) {
            return Err(bad(None, "invalid_frame", "`id` must be a number or a string".into()));
        }
        let kind = r#type.and_then(|raw| json::parse::<String>(raw.get()).ok()).unwrap_or_default();
        let frame = match kind.trim().to_ascii_lowercase().as_str() {
            "auth" => json::parse(text).map(Self::Auth),
            "subscribe" => json::parse(text).map(Self::Subscribe),
            "unsubscribe" => json::parse(text).map(Self::Unsubscribe),
            "call" => json::parse(text).map(Self::Call),
            "ping" => Ok(Self::Ping),
            _ => {
                let message = format!(
                    "unknown frame type `{kind:.40}`; use auth, subscribe, unsubscribe, call or ping"
                );
                return Err(bad(id, "unknown_frame", message));
            }
        };
        frame.map(|frame| (id, frame)).map_err(|why| bad(id, "invalid_frame", why))
    }

    /// The message that sends this frame under `id`.
    pub fn to_message(&self, id: u64) -> String {
        #[derive(Serialize)]
        struct Numbered<'a> {
            id: u64,
            #[serde(flatten)]
            frame: &'a ClientFrame<'a>,
        }
        serde_json::to_string(&Numbered { id, frame: self }).expect("frames have string keys only")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_keeps_its_body_to_the_digit() {
        let body = RawValue::from_string(r#"{"z":1.10,"a":12345678901234567890123}"#.into()).unwrap();
        let call = Call {
            method: "POST".into(),
            path: "/x".into(),
            body: Some(&body),
            idempotency_key: None,
            producer: None,
        };
        let message = ClientFrame::Call(call).to_message(7);
        let Ok((Some(id), ClientFrame::Call(read))) = ClientFrame::parse(&message) else {
            panic!("{message}")
        };
        assert_eq!((id.get(), read.body.unwrap().get()), ("7", body.get()));
    }

    #[test]
    fn a_bad_frame_keeps_its_id_and_names_its_fault() {
        let bad = ClientFrame::parse(r#"{"type":"subscribe","id":"a","stream":5}"#).unwrap_err();
        assert_eq!((bad.id.unwrap().get(), bad.code), (r#""a""#, "invalid_frame"));
        assert!(bad.message.starts_with("`stream`"), "{}", bad.message);
    }

    #[test]
    fn a_frame_with_a_nan_is_refused_under_its_id() {
        let id_of = |text| ClientFrame::parse(text).unwrap_err().id.map(RawValue::get);
        assert_eq!(id_of(r#"{"type":"call","body":[NaN,-Infinity,"é"],"id":"NaN"}"#), Some(r#""NaN""#));
        assert_eq!(id_of(r#"{"type":"ping","id":NaN}"#), None);
        assert_eq!(id_of(r#"{"type":"call","id":1,"body":NaN"#), None);
    }

    #[test]
    fn an_array_is_no_frame() {
        assert_eq!(ClientFrame::parse(r#"["ping",1]"#).unwrap_err().code, "invalid_json");
    }
}
