//! Bloom filters over the receipts that have not expired.
//!
//! Nearly every idempotency key is new, and these say so without a look at the index, in under 4 bytes of memory for
//! each receipt.

use std::ops::RangeInclusive;

use fastbloom::BloomFilter;
use tidewire_protocol::Timestamp;

use super::{
    group::{Change, Update},
    rows::ReceiptEntry,
};

/// Together these give about one false alarm in 5,000 for each filter.
const BITS_PER_RECEIPT: usize = 20;
const HASHES: u32 = 7;
const MIN_RECEIPTS: usize = 32 << 10;

#[derive(Default)]
pub struct ReceiptFilters(Vec<Filter>);

struct Filter {
    bloom: BloomFilter,
    capacity: usize,
    len: usize,
    /// The numbers of the tails that its receipts came in.
    tails: RangeInclusive<u64>,
    /// When the last of them does.
    expires: i64,
}

impl ReceiptFilters {
    pub fn insert(&mut self, receipt: &ReceiptEntry, tail: u64) {
        if self.0.last().is_none_or(|last| last.len == last.capacity) {
            // A filter goes only as a whole. Making each a part of all keeps both their number and the waste small.
            let capacity = (self.0.iter().map(|filter| filter.len).sum::<usize>() / 2).max(MIN_RECEIPTS);
            let bloom = BloomFilter::with_num_bits(capacity * BITS_PER_RECEIPT).seed(&0).hashes(HASHES);
            self.0.push(Filter { bloom, capacity, len: 0, tails: tail..=tail, expires: 0 });
        }
        let filter = self.0.last_mut().expect("one was just added");
        filter.bloom.insert_hash(spread(receipt.hash));
        (filter.len, filter.expires) = (filter.len + 1, filter.expires.max(receipt.expires));
        filter.tails = *filter.tails.start()..=tail;
    }

    pub fn insert_all<'a>(&mut self, updates: impl Iterator<Item = &'a Update>, tail: u64) {
        for change in updates.flat_map(|update| &update.changes) {
            if let Change::Receipt(receipt) = change {
                self.insert(receipt, tail);
            }
        }
    }

    /// The numbers of the tails that may have brought a receipt with this hash, newest first.
    pub fn candidates(&self, hash: u64) -> Vec<u64> {
        let alarmed = self.0.iter().filter(|filter| filter.bloom.contains_hash(spread(hash)));
        let mut tails = Vec::from_iter(alarmed.rev().flat_map(|filter| filter.tails.clone().rev()));
        tails.dedup();
        tails
    }

    /// Returns whether any went.
    pub fn drop_expired(&mut self, now: Timestamp) -> bool {
        self.0.extract_if(.., |filter| filter.expires <= now.as_millis()).count() > 0
    }
}

/// The filter goes by the high bits, and the ids in a restored archive may differ only in their low ones.
fn spread(hash: u64) -> u64 {
    hash.wrapping_mul(0x9e37_79b9_7f4a_7c15)
}
