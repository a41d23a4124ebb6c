//! Recorded text, as it is searched for secrets and signals and made fit for a terminal.

#![no_main]

use annals_domain::{
    agent::{Signals, conversation::shortened},
    files::reported_commits,
    secrets, text,
};

libfuzzer_sys::fuzz_target!(|input: &str| {
    for secret in secrets::find(input) {
        (secret.id(input), secret.masked(input));
    }
    secrets::mask_around(input, 0..input.floor_char_boundary(input.len() / 2));
    let plain = text::without_colour(input);
    assert!(!text::safe(&plain).contains(text::acts_on_terminal));
    (text::one_line(input, 9), shortened(input, 9), Signals::in_reply(input));
    reported_commits(input).count();
});
