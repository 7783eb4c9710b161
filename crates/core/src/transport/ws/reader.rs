//! Assembles a client's WebSocket frames into messages.
//!
//! A WebSocket library would own the socket, with buffers on both sides. Here the writing side belongs to
//! the fan-out, and an idle socket must hold no buffer at all.

use std::io::Cursor;

use bytes::{Buf, BytesMut};
use tidewire_protocol::close;
use tokio_tungstenite::tungstenite::protocol::frame::{
    FrameHeader,
    coding::{Control, Data, OpCode},
};

const MAX_CONTROL_BYTES: usize = 125;

#[derive(Debug, PartialEq)]
pub enum Message {
    /// Binary messages count too: some clients send their JSON as bytes.
    Text(String),
    Ping(Vec<u8>),
    Pong(Vec<u8>),
    /// With the client's code, if it gave one.
    Close(Option<u16>),
}

/// The code and reason of a close frame.
#[derive(Debug, PartialEq)]
pub struct Closure(pub u16, pub String);

impl Closure {
    /// A client would take a longer control frame for a broken one, and never see the code.
    pub fn payload(&self) -> Vec<u8> {
        let Self(code, reason) = self;
        let fitting = reason.floor_char_boundary(MAX_CONTROL_BYTES - size_of::<u16>());
        [&code.to_be_bytes(), &reason.as_bytes()[..fitting]].concat()
    }
}

fn broken(why: &str) -> Closure {
    Closure(close::PROTOCOL_ERROR, why.into())
}

/// It goes by whole masks, which the compiler turns into vector instructions.
fn unmasked(masked: &[u8], mask: [u8; 4]) -> Vec<u8> {
    let mut bytes = masked.to_vec();
    let (words, rest) = bytes.as_chunks_mut();
    for word in words {
        *word = (u32::from_ne_bytes(*word) ^ u32::from_ne_bytes(mask)).to_ne_bytes();
    }
    rest.iter_mut().zip(mask).for_each(|(byte, mask)| *byte ^= mask);
    bytes
}

fn text(bytes: Vec<u8>) -> Result<String, Closure> {
    String::from_utf8(bytes).map_err(|_| Closure(close::NOT_UTF8, "text must be UTF-8".into()))
}

fn close_code(payload: &[u8]) -> Result<Option<u16>, Closure> {
    match payload.split_first_chunk().map(|(code, reason)| (u16::from_be_bytes(*code), reason)) {
        None if payload.is_empty() => Ok(None),
        // The others are unassigned, or only for an endpoint to tell its own application.
        Some((code @ (1000..=1003 | 1007..=1014 | 3000..=4999), reason)) => {
            text(reason.into()).map(|_| Some(code))
        }
        _ => Err(broken("that is no close code")),
    }
}

#[derive(Default)]
pub struct Assembler {
    /// The fragments so far of a message that has begun.
    partial: Option<Vec<u8>>,
}

impl Assembler {
    pub fn held_bytes(&self) -> usize {
        self.partial.as_ref().map_or(0, Vec::len)
    }

    /// Takes the next message off the front of `bytes`, if all of it is there.
    pub fn next(
        &mut self,
        bytes: &mut BytesMut,
        (max_bytes, whose): (usize, &str),
    ) -> Result<Option<Message>, Closure> {
        loop {
            let mut cursor = Cursor::new(&bytes[..]);
            let parsed = FrameHeader::parse(&mut cursor).map_err(|_| broken("unknown opcode"))?;
            let Some((header, length)) = parsed else { return Ok(None) };
            let mask = header.mask.ok_or_else(|| broken("a client must mask its frames"))?;
            if header.rsv1 || header.rsv2 || header.rsv3 {
                return Err(broken("no extension was agreed"));
            }
            if matches!(header.opcode, OpCode::Control(_)) {
                if length > MAX_CONTROL_BYTES as u64 || !header.is_final {
                    return Err(broken("a control frame must be short and whole"));
                }
            } else if length > max_bytes.saturating_sub(self.held_bytes()) as u64 {
                return Err(Closure(
                    close::TOO_LARGE,
                    format!("the limit for a message{whose} is {max_bytes} bytes"),
                ));
            }

            let (start, length) = (cursor.position() as usize, length as usize);
            let Some(masked) = bytes[start..].get(..length) else { return Ok(None) };
            let mut payload = unmasked(masked, mask);
            bytes.advance(start + length);

            match (header.opcode, &mut self.partial) {
                (OpCode::Control(Control::Ping), _) => return Ok(Some(Message::Ping(payload))),
                (OpCode::Control(Control::Pong), _) => return Ok(Some(Message::Pong(payload))),
                (OpCode::Control(Control::Close), _) => {
                    return Ok(Some(Message::Close(close_code(&payload)?)));
                }
                (OpCode::Data(Data::Text | Data::Binary), None) => self.partial = Some(payload),
                (OpCode::Data(Data::Continue), Some(partial)) => partial.append(&mut payload),
                _ => return Err(broken("a frame is out of place")),
            }
            if header.is_final {
                return Ok(Some(Message::Text(text(self.partial.take().unwrap_or_default())?)));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use tidewire_testkit::fuzz;
    use tokio_tungstenite::tungstenite::{
        self, Error, WebSocket,
        protocol::{Role, WebSocketConfig, frame::Frame},
    };

    use super::*;

    fn masked(mut frame: Frame) -> Vec<u8> {
        frame.header_mut().mask = Some([7, 200, 0, 91]);
        let mut bytes = Vec::new();
        frame.format(&mut bytes).unwrap();
        bytes
    }

    fn data(bytes: &[u8], kind: Data, is_final: bool) -> Vec<u8> {
        masked(Frame::message(bytes.to_vec(), OpCode::Data(kind), is_final))
    }

    /// The messages up to a close frame or the first fault, and that fault.
    fn read_all(wire: &[u8], step: usize, max_bytes: usize) -> (Vec<Message>, Option<Closure>) {
        let (mut assembler, mut unread, mut messages) = (Assembler::default(), BytesMut::new(), Vec::new());
        for piece in wire.chunks(step) {
            unread.extend_from_slice(piece);
            while !matches!(messages.last(), Some(Message::Close(_))) {
                match assembler.next(&mut unread, (max_bytes, "")) {
                    Ok(Some(message)) => messages.push(message),
                    Ok(None) => break,
                    Err(fault) => return (messages, Some(fault)),
                }
            }
        }
        (messages, None)
    }

    fn read(wire: &[u8], step: usize, max_bytes: usize) -> Result<Vec<Message>, Closure> {
        let (messages, fault) = read_all(wire, step, max_bytes);
        fault.map_or(Ok(messages), Err)
    }

    #[test]
    fn fragments_count_together_against_the_limit_before_they_arrive() {
        let wire = [data(&[b'a'; 60], Data::Text, false), data(&[b'a'; 41], Data::Continue, true)].concat();
        assert_eq!(read(&wire[..wire.len() - 41], 1, 100).unwrap_err().0, close::TOO_LARGE);
        assert_eq!(read(&wire, 1, 101).unwrap().len(), 1);
    }

    #[test]
    fn frames_against_the_protocol_close_with_their_code() {
        let code = |wire: &[u8]| read(wire, 64, 100).unwrap_err().0;
        assert_eq!(code(b"\x81\x01a"), close::PROTOCOL_ERROR);
        assert_eq!(code(&data(b"a", Data::Continue, true)), close::PROTOCOL_ERROR);
        assert_eq!(code(&data(b"\xff", Data::Text, true)), close::NOT_UTF8);
        assert_eq!(code(&data(b"a", Data::Text, false).repeat(2)), close::PROTOCOL_ERROR);
        assert_eq!(code(&masked(Frame::ping(vec![0; 126]))), close::PROTOCOL_ERROR);
        // Each reserved bit, a reserved opcode of each kind, and a ping that is not final.
        for first in [0xc1, 0xa1, 0x91, 0x83, 0x8b, 0x09] {
            assert_eq!(code(&[first, 0x80, 0, 0, 0, 0]), close::PROTOCOL_ERROR, "{first:x}");
        }
    }

    fn closing(payload: &[u8]) -> Vec<u8> {
        [&[0x88, 0x80 | payload.len() as u8, 0, 0, 0, 0], payload].concat()
    }

    #[test]
    fn a_close_frame_is_empty_or_has_a_code_that_may_be_sent_and_a_reason_in_utf_8() {
        let verdict = |payload: &[u8]| read(&closing(payload), 64, 100).map_err(|Closure(code, _)| code);
        assert_eq!(verdict(b""), Ok(vec![Message::Close(None)]));
        for code in [1000u16, 1003, 1007, 1014, 3000, 4999] {
            assert_eq!(verdict(&code.to_be_bytes()), Ok(vec![Message::Close(Some(code))]));
        }
        for code in [0u16, 999, 1004, 1005, 1006, 1015, 2999, 5000] {
            assert_eq!(verdict(&code.to_be_bytes()), Err(close::PROTOCOL_ERROR), "{code}");
        }
        assert_eq!(verdict(b"\x03"), Err(close::PROTOCOL_ERROR));
        assert_eq!(verdict(b"\x03\xe8\xff"), Err(close::NOT_UTF8));
    }

    #[test]
    fn a_long_reason_is_cut_between_characters_to_fit_a_control_frame() {
        let payload = Closure(close::OVERLOADED, "é".repeat(100)).payload();
        assert_eq!((payload.len(), close_code(&payload)), (124, Ok(Some(close::OVERLOADED))));
    }

    /// What tungstenite's own server reads before a close frame or a fault, and whether that is bad UTF-8.
    fn second_opinion(wire: &[u8], max_bytes: usize) -> (Vec<Message>, bool) {
        let config = WebSocketConfig::default().read_buffer_size(64).max_frame_size(Some(max_bytes));
        let mut socket =
            WebSocket::from_partially_read(std::io::empty(), wire.into(), Role::Server, Some(config));
        let mut not_utf8 = false;
        let next = || match socket.read().map_err(|why| not_utf8 = matches!(why, Error::Utf8(_))).ok()? {
            tungstenite::Message::Ping(payload) => Some(Message::Ping(payload.into())),
            tungstenite::Message::Pong(payload) => Some(Message::Pong(payload.into())),
            tungstenite::Message::Close(_) => None,
            data => text(data.into_data().into()).ok().map(Message::Text),
        };
        (std::iter::from_fn(next).collect(), not_utf8)
    }

    #[test]
    fn fuzzed_frames_are_read_as_tungstenite_reads_them_however_they_are_split() {
        const MAX_BYTES: usize = 1 << 16;
        let (ping, pong) = (masked(Frame::ping(vec![1, 2])), masked(Frame::pong(vec![])));
        let (first, rest) = "high 🌊".as_bytes().split_at(7);
        let samples = [
            [data(first, Data::Text, false), ping.clone(), data(rest, Data::Continue, true), pong].concat(),
            [data(&[b'a'; 126], Data::Binary, true), data(b"", Data::Text, true), ping].concat(),
            [&b"\x81\xff\0\0\0\0\0\0\0\x02\0\0\0\0{}"[..], &closing(b"\x03\xe8bye")].concat(),
        ];
        fuzz::bytes(&samples, |wire| {
            let whole = read_all(wire, usize::MAX, MAX_BYTES);
            assert_eq!(read_all(wire, 3, MAX_BYTES), whole);
            let (mut messages, fault) = whole;
            messages.pop_if(|last| matches!(last, Message::Close(_)));
            let (expected, not_utf8) = second_opinion(wire, MAX_BYTES);
            // It gives up inside a message, where the hub goes on answering pings until the last fragment.
            while not_utf8 && messages.len() > expected.len() {
                assert!(matches!(messages.pop(), Some(Message::Ping(_) | Message::Pong(_))));
            }
            assert_eq!(messages, expected);
            fault.is_none()
        });
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_message_survives_any_split_with_a_ping_inside(text in ".{0,300}", cut in 0usize..1200, step in 1usize..50) {
            let (first, rest) = text.as_bytes().split_at(cut.min(text.len()));
            let ping = masked(Frame::ping(vec![1]));
            let wire = [data(first, Data::Text, false), ping, data(rest, Data::Continue, true)].concat();
            prop_assert_eq!(read(&wire, step, 2000), Ok(vec![Message::Ping(vec![1]), Message::Text(text)]));
        }
    }
}
