//! What git prints of a repository that anyone may have written: its blame and its index.

#![no_main]

libfuzzer_sys::fuzz_target!(|printed: &str| {
    annals_workspace::parse_blame(printed);
    annals_workspace::parse_index(printed);
});
