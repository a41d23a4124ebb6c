//! Detects misspelt keys and names.
//!
//! An unknown key is usually ignored, since another program or a newer version may know it. A
//! misspelling of a key that protects something must stop the action instead.

use serde_json::Value;

use crate::{Error, jsonc::Field};

/// Shorter names, such as `high`, count as a match only in their own section.
const DISTINCTIVE_LETTERS: usize = 7;

/// A key that protects something.
#[derive(Clone, Copy, Debug)]
pub struct ProtectedKey {
    /// The full dotted key.
    pub key: &'static str,
    /// Other words that people use for it, separated by spaces.
    pub synonyms: &'static str,
}

impl ProtectedKey {
    /// A key and its space-separated synonyms.
    pub const fn new(key: &'static str, synonyms: &'static str) -> Self {
        Self { key, synonyms }
    }

    /// The edit distance from the dotted path `written` to this key, if it is close.
    fn distance(&self, written: &str) -> Option<usize> {
        let (whole, name) = (letters(written), letters(last_part(written)));
        let own = letters(last_part(self.key));
        let is_distinctive = own.len() >= DISTINCTIVE_LETTERS;
        let in_section = strsim::osa_distance(&whole, &letters(self.key));
        let in_section = Some(in_section).filter(|it| *it <= tolerance(&own));
        let names = self.synonyms.split_whitespace().map(letters);
        let names = names.chain((is_distinctive || !self.key.contains('.')).then(|| own.clone()));
        let anywhere = names.filter_map(|known| distance(&name, &known));
        // As in `IMPORT_EXCLUDED_PROJECTS`.
        let prefixed = (own.len() > 10 && whole.ends_with(&own)).then_some(1);
        anywhere.chain(in_section).chain(prefixed).min()
    }
}

/// The key among `keys` that the unknown dotted path `written` was meant to be.
pub fn meant(written: &str, keys: &[ProtectedKey]) -> Option<&'static str> {
    let written = annals_domain::text::clip(written, 200);
    let near = keys.iter().filter_map(|it| Some((it.distance(written)?, it.key)));
    near.min_by_key(|(distance, _)| *distance).map(|(_, key)| key)
}

/// Like [`meant`], for `path` and every path inside its `value`. Also returns the path that
/// matched.
pub fn meant_within(
    path: &str,
    value: &Value,
    keys: &[ProtectedKey],
) -> Option<(String, &'static str)> {
    let mut fields = value.as_object().into_iter().flatten();
    let inner = fields.find_map(|(name, it)| meant_within(&format!("{path}.{name}"), it, keys));
    inner.or_else(|| Some((path.into(), meant(path, keys).filter(|_| !value.is_null())?)))
}

/// The candidate that `typed` is most likely a misspelling of, if any is close enough to suggest.
/// Case and punctuation are ignored.
pub fn nearest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = letters(typed);
    let near = |candidate| Some((distance(&typed, &letters(candidate))?, candidate));
    let candidates = candidates.into_iter().filter(|candidate| !candidate.is_empty());
    let closest = candidates.filter_map(near).min_by_key(|(distance, _)| *distance);
    closest.map(|(_, candidate)| candidate)
}

/// Whether `written` is `word`, ignoring case, punctuation and a typo or two.
pub fn is_near(written: &str, word: &str) -> bool {
    distance(&letters(written), &letters(word)).is_some()
}

/// Refuses any of `fields` that is not among `keys`, but was meant to be.
pub fn check(fields: &[Field], keys: &[ProtectedKey]) -> Result<(), Error> {
    for field in fields.iter().filter(|field| keys.iter().all(|it| it.key != field.name)) {
        if let Some((_, meant)) = meant_within(field.name, &field.to_json(), keys) {
            return Err(field.error(format_args!("this has no effect. Did you mean `{meant}`?")));
        }
    }
    Ok(())
}

fn distance(written: &str, known: &str) -> Option<usize> {
    let is_possible = written.len().abs_diff(known.len()) <= 3;
    is_possible.then(|| strsim::osa_distance(written, known)).filter(|it| *it <= tolerance(known))
}

fn tolerance(name: &str) -> usize {
    match name.len() {
        0..=7 => 1,
        8..=13 => 2,
        _ => 3,
    }
}

fn last_part(path: &str) -> &str {
    path.trim_end_matches('.').rsplit(['.', ':', '/']).next().unwrap_or(path)
}

fn letters(text: &str) -> String {
    text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_nearest_name_is_suggested_only_if_it_is_close() {
        let suggest = |typed| nearest(typed, ["ship", "shop", "claude-code"]);
        assert_eq!(suggest("Shop"), Some("shop"));
        assert_eq!(suggest("cluade_code"), Some("claude-code"));
        assert_eq!((suggest("gateway"), suggest("")), (None, None));
    }
}
