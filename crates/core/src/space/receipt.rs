//! Idempotency: the answer to a write is stored with its events, and a retry gets that answer again.
//!
//! A receipt is signed or sealed under a key that only the same request can derive. One that does not open
//! therefore means that its idempotency key was used for another request.

use bytes::{Buf, BufMut, Bytes};
use foldhash::HashMap;
use http::StatusCode;
use tidewire_log::{LogError, RECEIPT_LIFE, Receipt, ReceiptId};
use tidewire_protocol::{Cursor, Timestamp};

use super::{Answer, Job, Outcome, Space, StateMachine};
use crate::{
    Refusal,
    access::{Digest, Sealer},
};

const CURSOR_BYTES: usize = 16;
const SIGNATURE_BYTES: usize = 8;

/// An idempotency key, with the caller and the request that it is for.
#[derive(Clone)]
pub struct Idempotency {
    id: ReceiptId,
    secret: Digest,
}

impl Idempotency {
    /// `request` is a digest of everything that makes this request the one it is.
    pub(crate) fn new(principal: Digest, key: &[u8], request: Digest) -> Self {
        let id = Digest::of(&[b"receipt", &principal.0[..], key]).0;
        let secret = Digest::of(&[b"answer", &principal.0[..], key, &request.0]);
        Self { id: std::array::from_fn(|at| id[at]), secret }
    }

    /// An answer can hold a secret, such as a new key, so it is encrypted. Most only name their cursor, which the
    /// store knows anyway: those are that cursor and a signature.
    fn write(&self, Outcome { cursor, answer, .. }: &Outcome) -> Bytes {
        let mut plain = Vec::with_capacity(CURSOR_BYTES + SIGNATURE_BYTES);
        plain.put_u64(cursor.seq());
        plain.put_u64(cursor.check());
        if answer.is_only(*cursor) {
            plain.put_slice(&self.sign(&plain));
            return plain.into();
        }
        plain.put_u16(answer.status.as_u16());
        plain.put_slice(&answer.body);
        Sealer::new(self.secret).seal(&plain).into()
    }

    fn read(&self, stored: &[u8]) -> Option<Outcome> {
        let cursor_in = |plain: &mut &[u8]| Cursor::new(plain.get_u64(), plain.get_u64());
        if let Some((mut plain, signature)) = stored.split_at_checked(CURSOR_BYTES)
            && signature == self.sign(plain)
        {
            let cursor = cursor_in(&mut plain);
            return Some(Outcome { cursor, answer: Answer::only(cursor), is_replayed: true });
        }
        let plain = &mut &Sealer::new(self.secret).open(stored)?[..];
        let (cursor, status) = (cursor_in(plain), StatusCode::from_u16(plain.get_u16()).unwrap_or_default());
        let answer = Answer { status, body: Bytes::copy_from_slice(plain) };
        Some(Outcome { cursor, answer, is_replayed: true })
    }

    fn sign(&self, cursor: &[u8]) -> [u8; SIGNATURE_BYTES] {
        let digest = Digest::of(&[&self.secret.0[..16], cursor]).0;
        std::array::from_fn(|at| digest[at])
    }
}

impl Answer {
    /// The answer `{"cursor":…}`.
    fn only(cursor: Cursor) -> Self {
        Bytes::from(format!(r#"{{"cursor":"{cursor}"}}"#)).into()
    }

    fn is_only(&self, cursor: Cursor) -> bool {
        let named = self.body.strip_prefix(br#"{"cursor":""#).and_then(|rest| rest.strip_suffix(br#""}"#));
        self.status == StatusCode::OK
            && named.and_then(|text| str::from_utf8(text).ok()?.parse().ok()) == Some(cursor)
    }
}

/// The receipts that one batch knows of.
#[derive(Default)]
pub(super) struct Receipts {
    known: HashMap<ReceiptId, Bytes>,
    /// Those that it adds.
    pub new: Vec<Receipt>,
    /// How many of those are in `known` too. A batch of one command never needs that.
    indexed: usize,
    /// How many commands had a key, and left none.
    lacking: usize,
}

impl Receipts {
    /// Learns of those that the store has for these commands.
    pub async fn look_up<V: StateMachine>(
        &mut self,
        space: &Space<V>,
        jobs: &[Job<V>],
    ) -> Result<(), LogError> {
        let ids = Vec::from_iter(jobs.iter().filter_map(|job| Some(job.command.idempotency.as_ref()?.id)));
        if !ids.is_empty() {
            let replies = space.store.log.receipts(&space.id, ids.clone()).await?;
            self.known.extend(ids.into_iter().zip(replies).filter_map(|(id, reply)| Some((id, reply?))));
        }
        Ok(())
    }

    /// Whether each command so far that has a key has one.
    pub fn cover_all(&self) -> bool {
        self.lacking == 0
    }

    /// What the first request with this key was answered, if there was one.
    pub fn replay(&mut self, key: &Idempotency) -> Option<Result<Outcome, Refusal>> {
        self.known.extend(self.new[self.indexed..].iter().map(|new| (new.id, new.reply.clone())));
        self.indexed = self.new.len();
        Some(key.read(self.known.get(&key.id)?).ok_or_else(|| {
            let message = "this Idempotency-Key was used for another request in the last 10 minutes";
            Refusal::new(StatusCode::UNPROCESSABLE_ENTITY, "idempotency_key_reused", message)
        }))
    }

    /// Notes what became of a command that was run. A refusal leaves no receipt.
    pub fn record(&mut self, key: &Idempotency, verdict: Result<&Outcome, &Refusal>, now: Timestamp) {
        match verdict.ok().filter(|outcome| outcome.answer != Answer::NOTHING) {
            Some(outcome) => {
                self.new.push(Receipt { id: key.id, reply: key.write(outcome), expires: now + RECEIPT_LIFE })
            }
            None => self.lacking += 1,
        }
    }
}
