//! Assembles a client's WebSocket frames into messages.
//!
//! A WebSocket library would own the socket, with buffers on both sides. Here the writing side belongs to
//! the fan-out, and an idle socket must hold no buffer at all.

use std::{io::Cursor, mem};

use bytes::{Buf, BytesMut};
use tidewire_protocol::close;
use tokio_tungstenite::tungstenite::protocol::frame::{
    FrameHeader,
    coding::{Control, Data, OpCode},
};

const MAX_CONTROL_BYTES: u64 = 125;

#[derive(Debug, PartialEq)]
pub enum Message {
    /// Binary messages count too: some clients send their JSON as bytes.
    Text(String),
    Ping(Vec<u8>),
    Pong,
    Close,
}

/// The code and reason of a close frame.
#[derive(Debug, PartialEq)]
pub struct Closure(pub u16, pub String);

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
        let broken = |why: &str| Closure(close::PROTOCOL_ERROR, why.into());
        loop {
            let mut cursor = Cursor::new(&bytes[..]);
            let parsed = FrameHeader::parse(&mut cursor).map_err(|_| broken("unknown opcode"))?;
            let Some((header, length)) = parsed else { return Ok(None) };
            let mask = header.mask.ok_or_else(|| broken("a client must mask its frames"))?;
            if header.rsv1 || header.rsv2 || header.rsv3 {
                return Err(broken("no extension was agreed"));
            }
            if matches!(header.opcode, OpCode::Control(_)) {
                if length > MAX_CONTROL_BYTES || !header.is_final {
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
            let mut payload: Vec<u8> =
                masked.iter().enumerate().map(|(at, byte)| byte ^ mask[at % 4]).collect();
            bytes.advance(start + length);

            match (header.opcode, &mut self.partial) {
                (OpCode::Control(Control::Ping), _) => return Ok(Some(Message::Ping(payload))),
                (OpCode::Control(Control::Pong), _) => return Ok(Some(Message::Pong)),
                (OpCode::Control(Control::Close), _) => return Ok(Some(Message::Close)),
                (OpCode::Data(Data::Text | Data::Binary), None) => self.partial = Some(payload),
                (OpCode::Data(Data::Continue), Some(partial)) => partial.append(&mut payload),
                _ => return Err(broken("a frame is out of place")),
            }
            if header.is_final {
                let text = String::from_utf8(mem::take(&mut self.partial).unwrap_or_default());
                let not_utf8 = |_| Closure(close::NOT_UTF8, "a message must be UTF-8".into());
                return text.map(|text| Some(Message::Text(text))).map_err(not_utf8);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use tokio_tungstenite::tungstenite::protocol::frame::Frame;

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

    fn read(wire: &[u8], step: usize, max_bytes: usize) -> Result<Vec<Message>, Closure> {
        let (mut assembler, mut unread, mut messages) = (Assembler::default(), BytesMut::new(), Vec::new());
        for piece in wire.chunks(step) {
            unread.extend_from_slice(piece);
            while let Some(message) = assembler.next(&mut unread, (max_bytes, ""))? {
                messages.push(message);
            }
        }
        Ok(messages)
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

        #[test]
        fn noise_is_read_the_same_however_it_is_split(noise: Vec<u8>) {
            prop_assert_eq!(read(&noise, 1, 64), read(&noise, 1000, 64));
        }
    }
}
