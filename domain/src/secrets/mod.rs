//! Finds keys, tokens and passwords in recorded text, and masks them.
//!
//! A secret is known by its issuer's prefix or by what stands before it, never by looking random
//! alone: hashes and ids are everywhere in an agent's output.

mod assigned;
mod known;
mod ordinary;
mod private_key;
#[cfg(test)]
mod tests;
mod tokens;

use std::{ops::Range, sync::LazyLock};

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};

pub use self::known::{Description, KnownSecrets, KnownValue, Masker, Sighting};
use crate::Content;

const MASK: &str = "••••••••";
/// With this much hidden, four characters at the end tell keys apart and give nothing away.
const HIDDEN_BEFORE_A_HINT: usize = 20;

/// A secret in a text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Secret {
    /// What it is, such as `GitHub token`.
    pub kind: &'static str,
    /// Its bytes in the text: one range, or one for each line of a private key.
    pub pieces: Vec<Range<usize>>,
    /// The variable, field or option that it was given to.
    pub name: Option<String>,
    /// How many of its first bytes only name its issuer.
    public: usize,
}

impl Secret {
    fn new(kind: &'static str, bytes: Range<usize>, public: usize) -> Self {
        Self { kind, pieces: vec![bytes], name: None, public }
    }

    /// Its pieces, out of the text in which it was found.
    pub fn values<'a>(&self, text: &'a str) -> impl Iterator<Item = &'a str> {
        self.pieces.iter().map(move |piece| &text[piece.clone()])
    }

    /// The same wherever it occurs.
    pub fn id(&self, text: &str) -> String {
        id_of(self.values(text))
    }

    /// What may be shown of it.
    pub fn masked(&self, text: &str) -> String {
        let value = self.values(text).next().unwrap_or_default();
        let has_hint = self.public > 0 && value.len() >= self.public + HIDDEN_BEFORE_A_HINT + 4;
        let hint = if has_hint { &value[value.len() - 4..] } else { "" };
        format!("{}{MASK}{hint}", &value[..self.public])
    }
}

fn id_of<'a>(values: impl IntoIterator<Item = &'a str>) -> String {
    let mut hasher = blake3::Hasher::new_derive_key("annals secret id");
    for value in values {
        hasher.update(value.as_bytes());
    }
    hasher.finalize().to_hex()[..8].into()
}

/// Given a text and where a landmark was seen in it, the secret there.
type Detector = fn(&str, Range<usize>) -> Option<Secret>;

static LANDMARKS: LazyLock<Option<(AhoCorasick, Vec<Detector>)>> = LazyLock::new(|| {
    let with = |detector: Detector| move |landmark: &'static str| (landmark, detector);
    let (landmarks, detectors): (Vec<_>, _) = (tokens::prefixes().map(with(tokens::issued)))
        .chain(assigned::NAME_ENDINGS.iter().copied().map(with(assigned::after_name)))
        .chain(["bearer ", "basic ", ": token "].map(with(assigned::after_scheme)))
        .chain(["://"].map(with(assigned::in_url)))
        .chain(["-----BEGIN "].map(with(private_key::after_armour)))
        .chain(["-----END "].map(with(private_key::before_armour)))
        .unzip();
    let mut builder = AhoCorasick::builder();
    builder.ascii_case_insensitive(true).match_kind(MatchKind::LeftmostLongest);
    Some((builder.kind(Some(AhoCorasickKind::DFA)).build(landmarks).ok()?, detectors))
});

/// The secrets in `text`, in order.
pub fn find(text: &str) -> Vec<Secret> {
    let Some((landmarks, detectors)) = &*LANDMARKS else { return Vec::new() };
    let (mut secrets, mut from, mut taken) = (Vec::new(), 0, 0);
    while let Some(seen) = landmarks.find(aho_corasick::Input::new(text).range(from..)) {
        from = seen.end();
        let Some(mut secret) = detectors[seen.pattern()](text, seen.range()) else { continue };
        // One that is found from its end may have been found from its start.
        secret.pieces.retain(|piece| piece.start >= taken);
        if let Some(last) = secret.pieces.last() {
            (from, taken) = (from.max(last.end), last.end);
            secrets.push(secret);
        }
    }
    secrets
}

/// The secrets in everything that was written, each with the text in which it is. Colour
/// codes hide a secret from this, so [drop them](Content::drop_colour) first.
pub fn find_in(content: &Content) -> Vec<(Secret, &str)> {
    let in_one = |(name, text)| {
        let secrets = assigned::named(name, text).map_or_else(|| find(text), |whole| vec![whole]);
        secrets.into_iter().map(move |secret| (secret, text))
    };
    content.named_strings().into_iter().flat_map(in_one).collect()
}

/// The end of the run of `allowed` bytes that starts at `from`, looking at no more than `limit`.
fn run_end(text: &str, from: usize, limit: usize, allowed: impl Fn(u8) -> bool) -> usize {
    from + text.as_bytes()[from..].iter().take(limit).take_while(|&&byte| allowed(byte)).count()
}

/// Documentation and templates are full of these.
fn is_placeholder(value: &str) -> bool {
    const WORDS: [&str; 14] = [
        "example",
        "your",
        "xxxx",
        "****",
        "...",
        "…",
        "•",
        "redacted",
        "placeholder",
        "changeme",
        "change_me",
        "dummy",
        "replace",
        "00000000",
    ];
    let value = value.to_lowercase();
    WORDS.iter().any(|word| value.contains(word))
}
