//! Takes secrets out of what goes to another person. Unlike a mask, it leaves no hint of them.

use std::{borrow::Cow, collections::BTreeMap};

use aho_corasick::{AhoCorasick, MatchKind};
use uuid::Uuid;

use super::{Secret, assigned, find};
use crate::{Content, text, tombstones::SecretMark};

/// A shorter secret is removed where it was recognised, but elsewhere is likely to be a word.
const MIN_REPEATED_BYTES: usize = 8;

/// Knows the secrets of a session, so that one goes even where nothing around it gives it away.
#[derive(Default)]
pub struct Censor {
    /// Each with its kind.
    secrets: BTreeMap<String, &'static str>,
    /// What it takes out wherever it occurs.
    sought: Vec<String>,
    repeats: Option<(AhoCorasick, Vec<String>)>,
}

fn marker(kind: &str) -> String {
    format!("[redacted: {kind}]")
}

impl Censor {
    /// One that knows the secrets in `contents`, and `keys` too. Colour must have been dropped.
    pub fn new<'a>(contents: impl IntoIterator<Item = &'a Content>, keys: &[String]) -> Self {
        let mut secrets = BTreeMap::new();
        for (secret, text) in contents.into_iter().flat_map(super::find_in) {
            secrets.extend(secret.values(text).map(|value| (value.to_owned(), secret.kind)));
        }
        let keys = keys.iter().map(|key| (key, "API key"));
        let all = secrets.iter().map(|(value, kind)| (value, *kind)).chain(keys);
        let long = all.filter(|(value, _)| value.len() >= MIN_REPEATED_BYTES);
        let (sought, markers): (Vec<_>, _) =
            long.map(|(value, kind)| (value.clone(), marker(kind))).unzip();
        let searcher = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(&sought);
        Self { repeats: searcher.ok().zip(Some(markers)), secrets, sought }
    }

    /// Marks by which its secrets can be recognised once nothing else gives them away.
    pub fn marks(&self, salt: Uuid) -> Vec<SecretMark> {
        self.sought.iter().flat_map(|secret| SecretMark::all(secret, salt)).collect()
    }

    /// How many different secrets it found.
    pub fn found(&self) -> usize {
        self.secrets.len()
    }

    /// `text` with a marker in place of each secret.
    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.named("", text)
    }

    /// The same for a line that may have been cut short, with `…`, in the middle of a secret.
    pub fn shortened(&self, line: &str) -> String {
        let clean = self.text(line);
        let Some(kept) = clean.strip_suffix('…') else { return clean.into() };
        let begins_one = |at: &usize| self.sought.iter().any(|it| it.starts_with(&kept[*at..]));
        let cut = kept.char_indices().map(|(at, _)| at).find(begins_one);
        format!("{}…", &kept[..cut.unwrap_or(kept.len())])
    }

    /// The same for everything that was written.
    pub fn content(&self, content: &mut Content) {
        content.rewrite(&|name, text| self.named(name, text));
    }

    fn named<'a>(&self, name: &str, written: &'a str) -> Cow<'a, str> {
        let text = text::without_colour(written);
        let secrets = assigned::named(name, &text).map_or_else(|| find(&text), |whole| vec![whole]);
        let (mut clean, mut copied) = (String::new(), 0);
        for Secret { kind, pieces, .. } in secrets {
            for piece in pieces {
                clean += &text[copied..piece.start];
                clean += &marker(kind);
                copied = piece.end;
            }
        }
        clean += &text[copied..];
        if let Some((searcher, markers)) = &self.repeats {
            clean = searcher.replace_all(&clean, markers);
        }
        if clean == written { written.into() } else { clean.into() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_goes_wherever_it_is_repeated() {
        let token = format!("ghp{}{:q>36}", '_', "7Zx");
        let shown = Content::text(format!("DB_PASSWORD=tr0ub4dor-x9 {token}"));
        let censor = Censor::new([&shown], &["own-provider-key".into()]);
        let clean = censor.text("try tr0ub4\x1b[1mdor-x9 or own-provider-key");
        assert!(
            clean.starts_with("try [redacted: ") && clean.ends_with("] or [redacted: API key]"),
            "{clean}"
        );
        assert_eq!(Censor::default().text(&format!("a {token}.")), "a [redacted: GitHub token].");
        assert_eq!(censor.found(), 2);
        assert_eq!(censor.shortened("log in with tr0ub4d…"), "log in with …");
        assert_eq!(censor.shortened("log in with a café…"), "log in with a café…");
    }
}
