//! Recorded text, as it is searched for secrets and signals, cleaned of them, and made fit for a
//! terminal; and a `.env` file, as a secret is set in it.

#![no_main]

use std::borrow::Cow;

use annals_agents::{conversation::shortened, teamwork::ReplySignals};
use annals_domain::{
    Content,
    files::reported_commits,
    secrets::{self, KnownSecrets},
    text,
    tombstones::{MIN_SECRET_BYTES, SecretMark, Tombstones},
};

libfuzzer_sys::fuzz_target!(|input: &str| {
    for secret in secrets::find(input) {
        (secret.id(input), secret.masked(input));
    }
    let plain = text::without_colour(input);
    assert!(!text::safe(&plain).contains(text::acts_on_terminal));
    (text::one_line(input, 9), shortened(input, 9), ReplySignals::in_reply(input));
    reported_commits(input).count();

    let content = Content::text(plain.as_ref());
    let seen = KnownSecrets::default().sightings(&content);
    let known = KnownSecrets::from_iter(seen.into_iter().flat_map(|seen| seen.values));
    (known.mask(input), known.remove_from_cut_line(input));
    let (secret, mut tombstones) =
        (input.lines().next().unwrap_or_default(), Tombstones::default());
    for mark in SecretMark::all(secret, Default::default()) {
        tombstones.add_secret(mark);
    }
    let was_scrubbed = matches!(tombstones.scrub(input.as_bytes()), Cow::Owned(_));
    assert_eq!(was_scrubbed, secret.len() >= MIN_SECRET_BYTES);
    tombstones.scrub_text(input);

    let variables = [("A".into(), "1".to_owned().into())];
    let merged = annals_agents::merge_env_file(input, &variables);
    assert_eq!(merged.lines().filter(|line| ["A=1", "export A=1"].contains(line)).count(), 1);
});
