//! A file of the kernel cache is trusted only if it is exactly what would have been written.
#![no_main]

#[path = "../../backends/gpu/src/compile/entry.rs"]
mod entry;

const DIGEST: u128 = 7;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // No mutation would find a checksum, so the bytes also go behind a right one.
    let body = [&DIGEST.to_le_bytes(), bytes].concat();
    for file in [bytes, &entry::seal(bytes), &entry::seal(&body)] {
        if let Some(binary) = entry::decode(DIGEST, file) {
            assert_eq!(entry::encode(DIGEST, &binary), file);
        }
    }
});
