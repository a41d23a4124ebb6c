//! Finds keys, tokens and passwords in recorded text, and masks them.
//!
//! A secret is known by its issuer's prefix or by what stands before it, never by looking random
//! alone: hashes and ids are everywhere in an agent's output.

mod assigned;
mod commands;
mod known;
mod names;
mod ordinary;
mod private_key;
mod rule_set;
mod scan;
mod shape;
mod stated;
#[cfg(test)]
mod tests;
mod tokens;

use std::ops::Range;

pub use self::known::{KnownSecrets, KnownValue, Masker, SecretDescription, Sighting};
pub use self::scan::find;
use crate::Content;

const MASK: &str = "••••••••";
/// With this much hidden, four characters at the end tell keys apart and give nothing away.
const HIDDEN_BEFORE_A_HINT: usize = 20;
const MAX_SECRET_BYTES: usize = 4096;

/// A secret in a text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Secret {
    /// What it is, such as `GitHub token`.
    pub kind: &'static str,
    /// Its bytes in the text: one range, or one for each line of a private key.
    pub pieces: Vec<Range<usize>>,
    /// The variable, field, flag or address that it was given to. It holds no part of a secret.
    pub name: Option<String>,
    /// How many of its first bytes only name its issuer.
    public: usize,
}

impl Secret {
    fn new(kind: &'static str, bytes: Range<usize>, public: usize) -> Self {
        Self { kind, pieces: vec![bytes], name: None, public }
    }

    /// Sets the secret's name, if `name` is safe to show.
    fn named(mut self, name: &str) -> Self {
        if names::is_safe_to_show(name) {
            self.name = Some(name.into());
        }
        self
    }

    /// Drops a name that contains the secret, as `mysql -p` does if the password is `mysql`.
    fn without_leak(mut self, text: &str) -> Self {
        let value = self.values(text).next().unwrap_or_default();
        self.name.take_if(|name| name.contains(value));
        self
    }

    /// From its first byte to its last.
    fn span(&self) -> Range<usize> {
        let (first, last) = (self.pieces.first(), self.pieces.last());
        first.map_or(0, |piece| piece.start)..last.map_or(0, |piece| piece.end)
    }

    /// Its pieces, out of the text in which it was found.
    pub fn values<'a>(&self, text: &'a str) -> impl Iterator<Item = &'a str> {
        self.pieces.iter().map(move |piece| &text[piece.clone()])
    }

    /// An id that is the same wherever the secret occurs.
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

/// The secrets in everything that was written, each with the text in which it is. Colour
/// codes hide a secret from this, so [drop them](Content::drop_colour) first.
pub fn find_in(content: &Content) -> Vec<(Secret, &str)> {
    let in_one = |(name, text)| {
        let secrets = scan::find_in_field(name, text);
        secrets.into_iter().map(move |secret| {
            let is_whole = secret.name.is_none() && secret.span() == (0..text.len());
            (if is_whole { secret.named(name).without_leak(text) } else { secret }, text)
        })
    };
    content.named_strings().into_iter().flat_map(in_one).collect()
}

/// The end of the run of `allowed` bytes that starts at `from`, looking at no more than `limit`.
fn run_end(text: &str, from: usize, limit: usize, allowed: impl Fn(u8) -> bool) -> usize {
    from + text.as_bytes()[from..].iter().take(limit).take_while(|&&byte| allowed(byte)).count()
}
