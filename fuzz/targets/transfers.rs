//! What other machines send: bundles, sync batches, seals and diagnostic snapshots.

#![no_main]

use std::sync::LazyLock;

use annals_domain::{diagnostics::Envelope, pricing::PriceTable};
use annals_eventstore::{bundle::read_bundle, encode, replica::Batch, verify::Seal};

const BATCH: &[u8] = b"annals batch 1\n";
static PRICES: LazyLock<PriceTable> = LazyLock::new(|| annals_config::shipped_prices().unwrap());

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    // Compressed here, or no change would get past the checksum.
    if let Some(plain) = input.strip_prefix(BATCH) {
        let packed = [BATCH, &zstd::bulk::compress(plain, 1).unwrap()].concat();
        if let Ok(batch) = Batch::unpack(&packed) {
            batch.follows(&mut Vec::new());
        }
        let _ = Batch::unpack(input);
        return;
    }
    encode(&read_bundle(input)).unwrap();
    if let Ok(seal) = Seal::parse(&String::from_utf8_lossy(input)) {
        (seal.is_intact(), seal.events(), seal.heads());
    }
    let _ = Envelope::accept(input, &PRICES);
});
