//! Reads `stream/sea` as the client does: split on blank lines, and on nothing else.

use reqwest::{Method, Response};
use serde_json::Value;

use super::Caller;
use crate::support::{soon, text};

pub struct Listener {
    pub response: Response,
    unread: Vec<u8>,
}

impl Listener {
    pub async fn open(caller: &Caller, last_event_id: Option<&str>) -> Self {
        Self::with_query(caller, last_event_id, "").await
    }

    pub async fn with_query(caller: &Caller, last_event_id: Option<&str>, query: &str) -> Self {
        let request = caller.0.request(Method::GET, &format!("/api/v1/stream/sea{query}"));
        let request = last_event_id.iter().fold(request, |request, &id| request.header("last-event-id", id));
        let response = soon(request.send()).await.unwrap();
        assert_eq!(response.status(), 200);
        Self { response, unread: Vec::new() }
    }

    /// The cursor that a caller is given who connects now.
    pub async fn cursor(caller: &Caller) -> String {
        text(&Self::open(caller, None).await.notice("hello").await["cursor"])
    }

    /// The next frame but for pings, as it was sent. None once the stream has ended.
    pub async fn frame(&mut self) -> Option<String> {
        soon(async {
            loop {
                let Some(end) = self.unread.windows(2).position(|pair| pair == b"\n\n") else {
                    self.unread.extend(self.response.chunk().await.unwrap()?);
                    continue;
                };
                let frame = String::from_utf8(self.unread.drain(..end + 2).collect()).unwrap();
                if !frame.starts_with("event: ping\ndata: {\"at\":") {
                    return Some(frame);
                }
            }
        })
        .await
    }

    /// The data of the next frame, which must be this name and one line of JSON, with no other line.
    pub async fn notice(&mut self, name: &str) -> Value {
        payload(&self.frame().await.unwrap(), name)
    }

    /// The data of the next frame, which must be a delivery with its id in both places.
    pub async fn delivery(&mut self) -> Value {
        let frame = self.frame().await.unwrap();
        let (first, rest) = frame.split_once('\n').unwrap();
        let delivery = payload(rest, "sea.invalidate");
        assert_eq!(first, format!("id: {}", text(&delivery["id"])));
        delivery
    }

    /// The events that come before the expression with this id.
    pub async fn events_before(&mut self, expression: &str) -> Vec<Value> {
        let mut events = Vec::new();
        loop {
            let event = self.delivery().await["seaEvent"].take();
            if event["metadata"]["expressionId"] == expression {
                return events;
            }
            events.push(event);
        }
    }
}

fn payload(frame: &str, name: &str) -> Value {
    let line =
        frame.strip_prefix(&format!("event: {name}\ndata: ")).and_then(|rest| rest.strip_suffix("\n\n"));
    let line = line.filter(|line| !line.contains(['\r', '\n']));
    serde_json::from_str(line.unwrap_or_else(|| panic!("expected {name}, found {frame:?}"))).unwrap()
}
