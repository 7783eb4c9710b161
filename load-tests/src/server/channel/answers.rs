//! Streamed answers on the wire: what a backend sends, and what a follower is sent. Each answer is one entry.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::fault::Fault;

/// One write to an answer, which has this number among those of its channel.
pub struct Write {
    pub channel: usize,
    pub answer: usize,
    pub op: Op,
}

pub enum Op {
    Append(Cow<'static, str>),
    End,
    Remove,
}

#[derive(Deserialize)]
struct Event<'a> {
    stream: &'a str,
    key: &'a str,
    op: &'a str,
    data: Value,
    status: Option<&'a str>,
    text: Option<String>,
}

impl Write {
    /// The `call` frame that makes it. Each answer has a producer of its own, and `seq` counts its writes.
    pub fn call(&self, seq: usize) -> String {
        let (channel, key) = (self.channel, key(self.answer));
        let op = match &self.op {
            Op::Append(text) => format!(r#""append","data":{}"#, json!(text)),
            Op::End => r#""end""#.into(),
            Op::Remove => r#""remove""#.into(),
        };
        format!(
            r#"{{"type":"call","id":{seq},"method":"POST","path":"/api/v1/channels/run%2F{channel}/events","body":{{"key":"{key}","op":{op}}},"producer":{{"id":"{key}","epoch":0,"seq":{seq}}}}}"#
        )
    }

    /// Whether `frame` is its event, for a follower that has put `text` together so far.
    pub fn is_delivered_by(&self, frame: &[u8], text: &str) -> bool {
        let Ok(event) = serde_json::from_slice::<Event>(frame) else { return false };
        let has_op = match &self.op {
            Op::Append(added) => event.op == "append" && event.data == **added,
            Op::End => {
                event.op == "end" && event.status == Some("done") && event.text.as_deref() == Some(text)
            }
            Op::Remove => event.op == "remove",
        };
        has_op && event.stream == stream(self.channel) && event.key == key(self.answer)
    }
}

pub fn backend_claims(backend: usize) -> Value {
    json!({ "sub": format!("backend-{backend}"), "publish": ["run/*"] })
}

pub fn follower_claims(channel: usize) -> Value {
    json!({ "sub": format!("user-{channel}"), "subscribe": [format!("run/{channel}")] })
}

pub fn subscription(channel: usize) -> String {
    json!({ "type": "subscribe", "stream": stream(channel) }).to_string()
}

/// The text of an `answer` in a `subscribed` frame, which is empty if the snapshot has no such entry.
pub fn text_in_snapshot(frame: &[u8], answer: usize) -> Result<String, Fault> {
    let parsed: Value = serde_json::from_slice(frame).map_err(|_| Fault::corrupted(frame))?;
    Ok(parsed["snapshot"]["entries"][key(answer)]["text"].as_str().unwrap_or_default().into())
}

fn stream(channel: usize) -> String {
    format!("channel:run/{channel}")
}

fn key(answer: usize) -> String {
    format!("answer-{answer}")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn delivers(op: Op, fields: &str) -> bool {
        let frame = format!(r#"{{"type":"event","stream":"channel:run/7","key":"answer-2",{fields}}}"#);
        Write { channel: 7, answer: 2, op }.is_delivered_by(frame.as_bytes(), "so far")
    }

    #[test]
    fn append_must_carry_exactly_its_token() {
        assert!(delivers(Op::Append(".\n".into()), r#""op":"append","data":".\n""#));
        assert!(!delivers(Op::Append(".\n".into()), r#""op":"append","data":".""#));
    }

    #[test]
    fn end_must_carry_the_text_that_the_follower_has() {
        assert!(delivers(Op::End, r#""op":"end","status":"done","text":"so far","data":null"#));
        assert!(!delivers(Op::End, r#""op":"end","status":"done","text":"so","data":null"#));
        assert!(!delivers(Op::End, r#""op":"end","status":"abandoned","text":"so far","data":null"#));
    }
}
