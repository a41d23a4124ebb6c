//! The lines of a project's memory.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Some((written, read)) = annals_agents::memory::written_and_read(text) {
        assert_eq!(Some(written), read);
    }
});
