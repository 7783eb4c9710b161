//! A stream as server-sent events: one `data` event for all that is ready, and a `control` event after it.

use std::{fmt::Write, mem};

use base64::{Engine, prelude::BASE64_STANDARD};
use tidewire_core::transport::Payloads;

use crate::durable::{content::Mode, offset};

/// Spells the events of one connection.
pub struct Events {
    pub mode: Mode,
    /// The `streamCursor` of its answer.
    pub cursor: u64,
    /// The start of a character, whose other bytes are in the next message.
    pub unfinished: Vec<u8>,
}

impl Events {
    pub fn of(&mut self, Payloads { bytes, position, is_current, is_end }: Payloads) -> String {
        let data = match self.mode {
            Mode::Json if bytes.is_empty() => String::new(),
            Mode::Json => String::from_utf8(self.mode.body(bytes)).expect("JSON is UTF-8"),
            Mode::Text => self.whole_characters(bytes, is_end),
            Mode::Binary => BASE64_STANDARD.encode(bytes),
        };
        let mut events = String::with_capacity(data.len() + 160);
        if !data.is_empty() {
            events.push_str("event: data\n");
            for line in data.split("\r\n").flat_map(|part| part.split(['\r', '\n'])) {
                // A reader drops one space after the colon.
                events.extend([if line.starts_with(' ') { "data: " } else { "data:" }, line, "\n"]);
            }
            events.push('\n');
        }
        let (offset, current) =
            (offset::spell(position), if is_current { r#","upToDate":true"# } else { "" });
        let last = if is_end {
            r#""streamClosed":true"#.into()
        } else {
            format!(r#""streamCursor":"{}""#, self.cursor)
        };
        write!(events, "event: control\ndata:{{\"streamNextOffset\":\"{offset}\",{last}{current}}}\n\n")
            .expect("a String takes any write");
        events
    }

    fn whole_characters(&mut self, bytes: Vec<u8>, is_end: bool) -> String {
        let mut bytes = [mem::take(&mut self.unfinished), bytes].concat();
        let tail = bytes.utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
        if !is_end && str::from_utf8(tail).is_err_and(|why| why.error_len().is_none()) {
            self.unfinished = bytes.split_off(bytes.len() - tail.len());
        }
        String::from_utf8_lossy(&bytes).into()
    }
}
