//! What counts as a word, and when two words are the same.

use std::ops::Range;

use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

/// Anything longer is encoded data.
const MAX_WORD_BYTES: usize = 96;

/// The hash by which the index knows a stem. It has 31 bits.
pub(super) type Key = u32;

const IN_RUN: [bool; 256] = {
    let (mut table, mut byte) = ([true; 256], 0_u8);
    while byte.is_ascii() {
        table[byte as usize] = byte.is_ascii_alphanumeric() || byte == b'_';
        byte += 1;
    }
    table
};

/// The pieces of `text` between ASCII spaces and punctuation, each with its offset. This is all that
/// is done for every byte of an import; each distinct run is then taken apart once.
pub(super) fn runs(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let (bytes, mut end) = (text.as_bytes(), 0);
    std::iter::from_fn(move || {
        let start = end + bytes[end..].iter().position(|byte| IN_RUN[usize::from(*byte)])?;
        let length = bytes[start..].iter().position(|byte| !IN_RUN[usize::from(*byte)]);
        end = length.map_or(bytes.len(), |length| start + length);
        Some((start, &text[start..end]))
    })
}

/// Whether `c` is of a script in which spaces do not mark words: Thai, Japanese, Chinese or Korean.
fn is_unspaced(c: char) -> bool {
    matches!(u32::from(c), 0xe01..=0xe4e | 0x3041..=0x30fa | 0x30fc | 0x3400..=0x9fff | 0xac00..=0xd7af | 0xf900..=0xfaff | 0x2_0000..=0x3_ffff)
}

/// Gives the place of each word or identifier in `text`. In a script without spaces, every two
/// neighbouring characters are a word.
pub(super) fn each_whole(text: &str, mut found: impl FnMut(Range<usize>)) {
    let (mut start, mut unspaced) = (0, None);
    for (at, c) in text.char_indices().chain([(text.len(), ' ')]) {
        let (end, is_unspaced) = (at + c.len_utf8(), is_unspaced(c));
        if is_unspaced || !(c.is_alphanumeric() || c == '_' || is_combining_mark(c)) {
            if (2..=MAX_WORD_BYTES).contains(&(at - start)) {
                found(start..at);
            }
            start = end;
        }
        if let Some(before) = unspaced.filter(|_| is_unspaced) {
            found(before..end);
        }
        unspaced = is_unspaced.then_some(at);
    }
}

/// Gives the place of each part of an identifier in camelCase or snake_case, and nothing for a plain word.
pub(super) fn each_part(word: &str, mut found: impl FnMut(Range<usize>)) {
    let (mut start, mut before) = (0, '_');
    let mut chars = word.char_indices().chain([(word.len(), '_')]).peekable();
    while let Some((at, c)) = chars.next() {
        // As in `HTTPServer`, but not in `URLs`.
        let begins_a_word = chars.peek().is_some_and(|(next, c)| {
            c.is_lowercase() && word[next + c.len_utf8()..].starts_with(char::is_lowercase)
        });
        if c == '_' || c.is_uppercase() && (!before.is_uppercase() || begins_a_word) {
            if (2..word.len()).contains(&(at - start)) {
                found(start..at);
            }
            start = at + usize::from(c == '_');
        }
        before = c;
    }
}

/// Gives the place of each word in `text`, and of each part of one.
pub(super) fn each(text: &str, mut found: impl FnMut(Range<usize>)) {
    each_whole(text, |whole| {
        let (start, word) = (whole.start, &text[whole.clone()]);
        found(whole);
        if !word.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit()) {
            each_part(word, |part| found(start + part.start..start + part.end));
        }
    });
}

/// `word` in lower case, without accents or underscores.
pub(super) fn plain(word: &str) -> String {
    let mut plain = if word.is_ascii() {
        word.to_ascii_lowercase()
    } else if word.starts_with(is_unspaced) {
        word.into()
    } else {
        word.nfkd().filter(|c| !is_combining_mark(*c)).flat_map(char::to_lowercase).collect()
    };
    plain.retain(|c| c != '_');
    plain
}

/// What all forms of `word` have in common.
pub(super) fn stem(word: &str) -> String {
    let plain = plain(word);
    if plain.len() > 3 && plain.bytes().all(|byte| byte.is_ascii_lowercase()) {
        Stemmer::create(Algorithm::English).stem(&plain).into()
    } else {
        plain
    }
}

/// FNV-1a. It is stored, so changing it or [`stem`] needs a new version of the projection.
pub(super) fn key(stem: &str) -> Key {
    let step = |hash: u32, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
    stem.bytes().fold(0x811c_9dc5, step) >> 1
}

/// Every spelling that is one slip from `word`: a letter missing, added, wrong or out of order.
/// Short words and numbers have none, since their neighbours are other words.
pub(super) fn slips(word: &str) -> Vec<String> {
    let word = plain(word);
    if !(4..=32).contains(&word.len()) || !word.bytes().all(|byte| byte.is_ascii_lowercase()) {
        return Vec::new();
    }
    let mut slips = Vec::new();
    for (head, tail) in (0..=word.len()).map(|at| word.split_at(at)) {
        slips.extend(('a'..='z').map(|letter| format!("{head}{letter}{tail}")));
        let Some((first, rest)) = tail.split_at_checked(1) else { continue };
        slips.push(format!("{head}{rest}"));
        slips.extend(('a'..='z').map(|letter| format!("{head}{letter}{rest}")));
        slips.extend(
            rest.split_at_checked(1).map(|(next, rest)| [head, next, first, rest].concat()),
        );
    }
    slips
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn identifiers_count_whole_and_in_parts_and_chinese_in_pairs() {
        for (text, expected) in [
            ("Fix a Cargo.toml", "Fix Cargo toml"),
            ("parseHTTPHeader(URLs)", "parseHTTPHeader parse HTTP Header URLs"),
            ("_MAX_SIZE x_y", "_MAX_SIZE MAX SIZE x_y"),
            ("修复cart购物车。好", "修复 cart 购物 物车"),
            ("naïve—cafe\u{301}", "naïve cafe\u{301}"),
        ] {
            let mut words = Vec::new();
            runs(text).for_each(|(_, run)| each(run, |word| words.push(&run[word])));
            assert_eq!(words.join(" "), expected);
        }
    }

    #[test]
    fn forms_accents_and_styles_of_a_word_have_one_stem() {
        for (one, other) in [
            ("dependency", "Dependencies"),
            ("running", "run"),
            ("résumé", "RESUME"),
            ("café", "cafe\u{301}"),
            ("invoice_totals", "InvoiceTotal"),
        ] {
            assert_eq!(stem(one), stem(other));
        }
        assert_ne!(stem("かき"), stem("かぎ"));
    }

    #[test]
    fn stored_keys_stay_the_same() {
        assert_eq!(key(&stem("Foobars")), 0xbf9c_f968 >> 1);
    }

    #[test]
    fn each_kind_of_slip_leads_back_to_the_word() {
        for typed in ["walrs", "wallrus", "walrys", "awlrus", "walru"] {
            assert!(slips(typed).contains(&"walrus".into()), "{typed}");
        }
        assert!(slips("cat").is_empty() && slips("utf16").is_empty());
    }
}
