//! Distinguishes a weak password such as `postgres`, which is also an ordinary word, from a value
//! that reveals the secret wherever it occurs.

use crate::tombstones::MIN_SECRET_BYTES;

/// Shorter numbers are also ports, dates and counts.
const MIN_DISTINCT_DIGITS: usize = 10;
/// Few words are this long, and most of those have one of the [`LONG_WORD_ENDINGS`].
const LONG_WORD_LETTERS: usize = 12;
const LONG_WORD_ENDINGS: [&str; 16] = [
    "tion", "tions", "ment", "ments", "ator", "ture", "ity", "ness", "able", "ance", "ence", "ing",
    "ed", "ly", "search", "metry",
];
const MAX_CONSONANTS_IN_A_ROW: usize = 4;
/// Names of projects, users and fields have up to this many words: `shop_dev`, `accessToken`.
const MAX_WORDS_IN_A_NAME: usize = 2;

/// Whether `value` is likely to occur in text that has nothing to do with the secret.
pub(super) fn is_ordinary(value: &str) -> bool {
    if value.len() < MIN_SECRET_BYTES || value.contains("[redacted") {
        return true;
    }
    if value.bytes().all(|byte| byte.is_ascii_digit()) {
        return value.len() < MIN_DISTINCT_DIGITS;
    }
    let words = words(value);
    words.len() <= MAX_WORDS_IN_A_NAME && words.iter().all(|word| is_word(word))
}

/// The parts of a name, in lower case, however they were joined.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for (c, previous) in name.chars().zip([' '].into_iter().chain(name.chars())) {
        if c.is_uppercase() && previous.is_lowercase() {
            spaced.push(' ');
        }
        spaced.extend(c.to_lowercase());
    }
    spaced.split([' ', '_', '-', '.']).map(Into::into).collect()
}

fn is_word(word: &str) -> bool {
    let can_be_said = word
        .split(['a', 'e', 'i', 'o', 'u', 'y'])
        .all(|consonants| consonants.len() <= MAX_CONSONANTS_IN_A_ROW);
    let is_likely =
        word.len() < LONG_WORD_LETTERS || LONG_WORD_ENDINGS.iter().any(|it| word.ends_with(it));
    word.bytes().all(|byte| byte.is_ascii_alphabetic()) && can_be_said && is_likely
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_names_and_short_numbers_are_ordinary() {
        let ordinary = "postgres Password DEVELOPMENT administrator elasticsearch shop_dev \
            accessToken my-project 123456 a1b2";
        for value in ordinary.split_whitespace() {
            assert!(is_ordinary(value), "{value}");
        }
        let distinct = "Winter2024x hunter2 correcthorse p@ssword xkqjzvbw xKqaPzuRtW \
            my-little-pony 4929173846502 pässwört";
        for value in distinct.split_whitespace() {
            assert!(!is_ordinary(value), "{value}");
        }
    }
}
