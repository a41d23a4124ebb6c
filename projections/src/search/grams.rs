//! The Bloom filter over four-byte strings.

const GRAM_BYTES: usize = 4;
/// Two filters of this size fill a database page.
const MAX_BITS: usize = 31_000;
/// How much text a full-sized filter can hold before it gives too many false matches.
pub(super) const RANGE_BYTES: usize = 32 << 10;
/// A query uses only this much of its text, so ranges of one long text overlap by this much.
pub(super) const PROBE_BYTES: usize = 64;
const MAX_PROBES: usize = 16;
/// Multiplying by this brings the lowest bit of each byte into the highest byte.
const GATHER: u64 = 0x0102_0408_1020_4080;

/// Appends `text` in a form that is the same for all spellings that match without regard to case.
pub(super) fn fold_case(text: &str, folded: &mut Vec<u8>) {
    // The first bytes of all characters but ASCII and U+3000 to U+9FFF: Chinese and Japanese.
    let may_have_case = |byte| matches!(byte, 0xc0..=0xe2 | 0xea..);
    let (mut rest, is_ascii) = (text, text.is_ascii());
    while !rest.is_empty() {
        let end = if is_ascii { None } else { rest.bytes().position(may_have_case) };
        let (plain, others) = rest.split_at(end.unwrap_or(rest.len()));
        folded.extend(plain.bytes().map(|byte| byte.to_ascii_lowercase()));
        let mut others = others.chars();
        for c in others.next().into_iter().flat_map(folded_char) {
            folded.extend_from_slice(c.encode_utf8(&mut [0; 4]).as_bytes());
        }
        rest = others.as_str();
    }
}

/// Through upper case and back, which brings together the likes of σ and ς, or ß and ẞ.
fn folded_char(c: char) -> impl Iterator<Item = char> {
    c.to_lowercase().flat_map(char::to_uppercase).flat_map(char::to_lowercase)
}

fn hashes(folded: &[u8]) -> impl ExactSizeIterator<Item = u32> {
    folded
        .array_windows::<GRAM_BYTES>()
        .map(|gram| u32::from_le_bytes(*gram).wrapping_mul(0x9e37_79b1))
}

/// The bit for a hash. [`condition`] computes the same in SQL.
fn bit(hash: u32, bits: usize) -> usize {
    ((u64::from(hash) * bits as u64) >> 32) as usize
}

/// The filter for `folded`, and its length in bits.
pub(super) fn filter(folded: &[u8]) -> (Vec<u8>, i32) {
    let bits = (2 * folded.len()).clamp(64, MAX_BITS);
    // A byte for each bit at first, since a store is far quicker than a change.
    let mut flags = vec![[0; 8]; bits.div_ceil(8)];
    let each = flags.as_flattened_mut();
    hashes(folded).for_each(|hash| each[bit(hash, bits)] = 1);
    let gathered = |flags| (u64::from_le_bytes(flags).wrapping_mul(GATHER) >> 56) as u8;
    (flags.into_iter().map(gathered).collect(), bits as i32)
}

/// The SQL condition, over `bits` and `filter`, that every range holding `literal` meets.
pub(super) fn condition(literal: &str) -> String {
    let mut folded = Vec::new();
    fold_case(literal, &mut folded);
    folded.truncate(PROBE_BYTES);
    let stride = hashes(&folded).len().div_ceil(MAX_PROBES).max(1);
    let probes = hashes(&folded)
        .step_by(stride)
        .map(|hash| format!("get_bit(filter, ({hash}::bigint * bits) >> 32) = 1"));
    probes.chain(["true".into()]).collect::<Vec<_>>().join(" and ")
}

#[cfg(test)]
mod tests {
    use regex_syntax::hir::{ClassUnicode, ClassUnicodeRange};

    use super::*;

    #[test]
    fn a_text_folds_as_its_characters_do() {
        let text = String::from_iter(('\0'..'\u{1f000}').flat_map(|c| [c, 'A']));
        let mut folded = Vec::new();
        fold_case(&text, &mut folded);
        assert!(folded == String::from_iter(text.chars().flat_map(folded_char)).into_bytes());
    }

    /// Otherwise the index would hide a match that the regular expression would have found.
    #[test]
    fn characters_that_match_each_other_fold_alike() {
        let folded = |c: char| {
            let mut bytes = Vec::new();
            fold_case(c.encode_utf8(&mut [0; 4]), &mut bytes);
            bytes
        };
        for c in '\0'..'\u{1f000}' {
            let mut class = ClassUnicode::new([ClassUnicodeRange::new(c, c)]);
            class.case_fold_simple();
            for other in class
                .iter()
                .flat_map(|range| range.start()..=range.end())
                .filter(|other| *other != c)
            {
                assert_eq!(folded(c), folded(other), "{c:?} and {other:?}");
            }
        }
    }
}
