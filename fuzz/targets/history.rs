//! Every vendor's reader. The first line of an input names the format.

#![no_main]

use annals_domain::Timestamp;
use annals_sources::{Reader, Source, format_named};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some(end) = input.iter().position(|byte| *byte == b'\n') else { return };
    let Some(format) = str::from_utf8(&input[..end]).ok().and_then(format_named) else { return };
    let source = Source { format, name: "session".into() };
    let mut reader = Reader::open(&source, Timestamp::default(), None).unwrap();
    reader.read(&input[end + 1..]).unwrap();
    let state = reader.save().unwrap();
    Reader::open(&source, Timestamp::default(), Some(&state)).unwrap().pause().unwrap();
});
