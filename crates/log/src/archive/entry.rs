//! What an archive is made of, and how each kind is written.

use bytes::{Buf, BufMut, Bytes};
use serde::Serialize;
use smol_str::SmolStr;
use tidewire_protocol::{Cursor, Timestamp};

use crate::{BlobFate, Checkpoint, ChunkId, MarkerId, Receipt, Record, Slice, SpaceId};

/// All receipts come first. Then each space has its blobs, its slices from the newest back, and its checkpoint.
/// Markers and settings come last.
#[derive(Debug)]
#[expect(missing_docs, reason = "the variants are the log's own types")]
pub enum Entry {
    Receipt(SpaceId, Receipt),
    Chunk(ChunkId, Bytes),
    /// Follows a blob's chunks. One that was deleted while its space was copied gets a `Delete`.
    Blob(SpaceId, BlobFate),
    Slice(SpaceId, Slice),
    Checkpoint {
        space: SpaceId,
        head: Cursor,
        checkpoint: Checkpoint,
    },
    Marker(MarkerId, Checkpoint),
    Setting(SmolStr, Bytes),
    End(Summary),
    /// Takes the place of the end, and says why.
    Failed(SmolStr),
}

/// What an archive holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Summary {
    /// The archive holds every write that was answered by then.
    pub taken_at: Timestamp,
    /// How many spaces.
    pub spaces: u64,
    /// How many records, in all of them.
    pub events: u64,
    /// How many blobs.
    pub files: u64,
}

impl Entry {
    pub(super) fn write(&self, out: &mut Vec<u8>) {
        let mut out = Writer(out);
        match self {
            Self::Receipt(space, Receipt { id, reply, expires }) => {
                out.kind(b'R').bytes(space.as_bytes()).bytes(id).time(*expires).bytes(reply)
            }
            Self::Chunk(ChunkId { space, blob, place }, bytes) => out
                .kind(b'C')
                .bytes(space.as_bytes())
                .bytes(blob.as_bytes())
                .number((*place).into())
                .bytes(bytes),
            Self::Blob(space, BlobFate::Keep(blob)) => {
                out.kind(b'K').bytes(space.as_bytes()).bytes(blob.as_bytes())
            }
            Self::Blob(space, BlobFate::Delete(blob)) => {
                out.kind(b'D').bytes(space.as_bytes()).bytes(blob.as_bytes())
            }
            Self::Slice(space, slice) => out.kind(b'L').bytes(space.as_bytes()).slice(slice),
            Self::Checkpoint { space, head, checkpoint: Checkpoint { cursor, state } } => {
                out.kind(b'P').bytes(space.as_bytes()).cursor(*head).cursor(*cursor).bytes(state)
            }
            Self::Marker(id, Checkpoint { cursor, state }) => {
                out.kind(b'M').bytes(&id.0).cursor(*cursor).bytes(state)
            }
            Self::Setting(name, value) => out.kind(b'S').bytes(name.as_bytes()).bytes(value),
            Self::End(Summary { taken_at, spaces, events, files }) => {
                out.kind(b'E').time(*taken_at).number(*spaces).number(*events).number(*files)
            }
            Self::Failed(why) => out.kind(b'F').bytes(why.as_bytes()),
        };
    }

    pub(super) fn read(bytes: Bytes) -> Option<Self> {
        let mut from = Reader(bytes);
        let entry = match from.0.try_get_u8().ok()? {
            b'R' => Self::Receipt(
                from.text()?,
                Receipt {
                    id: from.bytes()?[..].try_into().ok()?,
                    expires: from.time()?,
                    reply: from.bytes()?,
                },
            ),
            b'C' => Self::Chunk(
                ChunkId { space: from.text()?, blob: from.text()?, place: from.number()?.try_into().ok()? },
                from.bytes()?,
            ),
            b'K' => Self::Blob(from.text()?, BlobFate::Keep(from.text()?)),
            b'D' => Self::Blob(from.text()?, BlobFate::Delete(from.text()?)),
            b'L' => Self::Slice(from.text()?, from.slice()?),
            b'P' => Self::Checkpoint {
                space: from.text()?,
                head: from.cursor()?,
                checkpoint: Checkpoint { cursor: from.cursor()?, state: from.bytes()? },
            },
            b'M' => Self::Marker(
                MarkerId(from.bytes()?[..].try_into().ok()?),
                Checkpoint { cursor: from.cursor()?, state: from.bytes()? },
            ),
            b'S' => Self::Setting(from.text()?, from.bytes()?),
            b'E' => Self::End(Summary {
                taken_at: from.time()?,
                spaces: from.number()?,
                events: from.number()?,
                files: from.number()?,
            }),
            b'F' => Self::Failed(from.text()?),
            _ => return None,
        };
        from.0.is_empty().then_some(entry)
    }
}

struct Writer<'a>(&'a mut Vec<u8>);

impl Writer<'_> {
    fn kind(&mut self, letter: u8) -> &mut Self {
        self.0.put_u8(letter);
        self
    }

    fn number(&mut self, number: u64) -> &mut Self {
        self.0.put_u64(number);
        self
    }

    fn length(&mut self, length: usize) -> &mut Self {
        self.0.put_u32(length.try_into().expect("neither store holds a value of 4 GiB"));
        self
    }

    fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.length(bytes.len()).0.put_slice(bytes);
        self
    }

    fn time(&mut self, time: Timestamp) -> &mut Self {
        self.number(time.as_millis().cast_unsigned())
    }

    fn cursor(&mut self, cursor: Cursor) -> &mut Self {
        self.number(cursor.seq()).number(cursor.check())
    }

    fn slice(&mut self, Slice { after, records }: &Slice) -> &mut Self {
        self.cursor(*after);
        for (Record { cursor, at, body }, topics) in records {
            self.number(cursor.check()).time(*at).bytes(body).length(topics.len());
            for topic in topics {
                self.bytes(topic.as_bytes());
            }
        }
        self
    }
}

struct Reader(Bytes);

impl Reader {
    fn number(&mut self) -> Option<u64> {
        self.0.try_get_u64().ok()
    }

    fn length(&mut self) -> Option<usize> {
        self.0.try_get_u32().ok().map(|length| length as usize).filter(|&length| length <= self.0.len())
    }

    fn bytes(&mut self) -> Option<Bytes> {
        self.length().map(|length| self.0.split_to(length))
    }

    fn text(&mut self) -> Option<SmolStr> {
        str::from_utf8(&self.bytes()?).ok().map(SmolStr::from)
    }

    fn time(&mut self) -> Option<Timestamp> {
        self.number().map(|millis| Timestamp::from_millis(millis.cast_signed()))
    }

    fn cursor(&mut self) -> Option<Cursor> {
        // Redis's scripts count in doubles.
        Some(Cursor::new(self.number().filter(|&seq| seq < 1 << 52)?, self.number()?))
    }

    fn slice(&mut self) -> Option<Slice> {
        let mut slice = Slice { after: self.cursor()?, records: Vec::new() };
        while !self.0.is_empty() {
            let cursor = Cursor::new(slice.end().seq() + 1, self.number()?);
            let record = Record { cursor, at: self.time()?, body: self.bytes()? };
            slice.records.push((record, (0..self.length()?).map(|_| self.text()).collect::<Option<_>>()?));
        }
        Some(slice)
    }
}
