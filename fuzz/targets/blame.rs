//! What `git blame` prints, of a repository that anyone may have written.

#![no_main]

libfuzzer_sys::fuzz_target!(|porcelain: &str| {
    let blamed = annals_workspace::parse_blame(porcelain);
    assert!(blamed.lines.iter().all(|(_, commit)| *commit < blamed.commits.len()));
});
