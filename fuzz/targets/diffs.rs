//! Unified diffs, which time travel rests on.

#![no_main]

use annals_domain::files::{Patch, unified};

libfuzzer_sys::fuzz_target!(|texts: (&str, &str)| {
    let (old, new) = texts;
    Patch::parse(old).apply(new);
    if old != new {
        let diff = unified(old, new);
        assert_eq!(Patch::parse(&diff).apply(old).as_deref(), Some(new));
        assert_eq!(Patch::parse(&diff).reversed().apply(new).as_deref(), Some(old));
    }
});
