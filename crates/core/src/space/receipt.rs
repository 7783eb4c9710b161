//! Idempotency: the answer to a write is stored with its events, and a retry gets that answer again.
//!
//! An answer can hold a secret, such as a new key, so it is sealed under a key that only the same request
//! can derive. Failing to open a receipt therefore means that its key was used for another request.

use std::time::Duration;

use bytes::{Buf, BufMut, Bytes};
use http::StatusCode;
use tidewire_log::{Receipt, ReceiptId};
use tidewire_protocol::{Cursor, Timestamp};

use super::{Answer, Outcome};
use crate::{
    Refusal,
    access::{Digest, Sealer},
};

const LIFE: Duration = Duration::from_secs(10 * 60);

/// An idempotency key, with the caller and the request that it is for.
pub struct Idempotency {
    pub(super) id: ReceiptId,
    sealer: Sealer,
}

impl Idempotency {
    /// `request` is a digest of everything that makes this request the one it is.
    pub(crate) fn new(principal: Digest, key: &[u8], request: Digest) -> Self {
        let id = Digest::of(&[b"receipt", &principal.0[..], key]).0;
        let sealer = Sealer::new(Digest::of(&[b"answer", &principal.0[..], key, &request.0]));
        Self { id: std::array::from_fn(|at| id[at]), sealer }
    }

    pub(super) fn record(&self, outcome: &Outcome, now: Timestamp) -> Receipt {
        let mut plain = Vec::new();
        plain.put_u64(outcome.cursor.seq());
        plain.put_u64(outcome.cursor.check());
        plain.put_u16(outcome.answer.status.as_u16());
        plain.put_slice(&outcome.answer.body);
        Receipt { id: self.id, reply: self.sealer.seal(&plain).into(), expires: now + LIFE }
    }

    pub(super) fn replay(&self, sealed: &[u8]) -> Result<Outcome, Refusal> {
        let mut plain = Bytes::from(self.sealer.open(sealed).ok_or_else(|| {
            let message = "this Idempotency-Key was used for another request in the last 10 minutes";
            Refusal::new(StatusCode::UNPROCESSABLE_ENTITY, "idempotency_key_reused", message)
        })?);
        let cursor = Cursor::new(plain.get_u64(), plain.get_u64());
        let status = StatusCode::from_u16(plain.get_u16()).unwrap_or_default();
        Ok(Outcome { cursor, answer: Answer { status, body: plain } })
    }
}
