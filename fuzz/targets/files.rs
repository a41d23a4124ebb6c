//! A file, as it is recognised and cut into lines.

#![no_main]

use std::{env, fs, process};

use annals_ingest::{Discovery, take_lines};
use annals_sources::Layout;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    for layout in [Layout::Lines, Layout::TextLines, Layout::Text, Layout::Document] {
        if let Ok((taken, digest)) = take_lines(input, layout) {
            assert!(input.starts_with(&taken));
            assert_eq!(digest, blake3::hash(&taken).as_bytes());
        }
    }
    let file = env::temp_dir().join(format!("annals-fuzz-{}.jsonl", process::id()));
    fs::write(&file, input).unwrap();
    let _ = Discovery::in_paths(&[file]);
});
