//! Takes the headers out of a stream of bytes that comes in frames or chunks. Does no I/O.

use crate::fault::Fault;

/// The length of the body that follows these bytes, once they are a whole header.
pub type BodyLength = fn(&[u8]) -> Result<Option<usize>, Fault>;

pub struct Unframer {
    body_length: BodyLength,
    header: Vec<u8>,
    /// A body can be many reads long.
    body_left: usize,
}

impl Unframer {
    pub fn new(body_length: BodyLength) -> Self {
        Self { body_length, header: Vec::new(), body_left: 0 }
    }

    /// Moves the bodies in `bytes` to its start, and returns their length.
    pub fn strip(&mut self, bytes: &mut [u8]) -> Result<usize, Fault> {
        let (mut read, mut kept) = (0, 0);
        while read < bytes.len() {
            if self.body_left > 0 {
                let length = self.body_left.min(bytes.len() - read);
                bytes.copy_within(read..read + length, kept);
                (read, kept, self.body_left) = (read + length, kept + length, self.body_left - length);
                continue;
            }
            self.header.push(bytes[read]);
            read += 1;
            if let Some(length) = (self.body_length)(&self.header)? {
                self.body_left = length;
                self.header.clear();
            }
        }
        Ok(kept)
    }
}

/// For HTTP's chunks. The line break that ends one counts as the start of the next one's header.
pub fn chunk_length(header: &[u8]) -> Result<Option<usize>, Fault> {
    let Some(digits) = header.trim_ascii_start().strip_suffix(b"\r\n") else { return Ok(None) };
    let length = str::from_utf8(digits).ok().and_then(|digits| usize::from_str_radix(digits, 16).ok());
    length.map(Some).ok_or_else(|| Fault::unexpected(header))
}
