//! Every vendor's reader. The first line of an input names the format.

#![no_main]

use std::path::Path;

use annals_domain::{Content, Event, Timestamp};
use annals_sources::{Reader, Source, format_named};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some(end) = input.iter().position(|byte| *byte == b'\n') else { return };
    let (name, file) = (&input[..end], &input[end + 1..]);
    let Some(format) = str::from_utf8(name).ok().and_then(format_named) else {
        annals_sources::detect::by_content(Path::new("stray"), file);
        return;
    };
    let source = Source { format, name: "session".into() };
    let mut reader = Reader::open(&source, Timestamp::default(), None).unwrap();
    let read = reader.read(file).unwrap();
    let state = reader.save().unwrap();
    let held = Reader::open(&source, Timestamp::default(), Some(&state)).unwrap().pause().unwrap();
    read.events.iter().chain(&held.events).for_each(check);
});

/// What the log and its other copies demand of an event.
fn check(Event { at, place, content, .. }: &Event) {
    const YEAR_10000: i64 = 253_402_300_800;
    assert!([at, &place.clock].iter().all(|time| (0..YEAR_10000).contains(&time.timestamp())));
    if !content.input.is_null() {
        serde_json::from_slice::<Content>(&serde_json::to_vec(content).unwrap()).unwrap();
    }
}
