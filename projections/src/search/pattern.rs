//! What to look for, and the literal by which the index can narrow it down.

use memchr::memmem;
use regex::{Regex, RegexBuilder, bytes};
use regex_syntax::hir::{Hir, HirKind};

use super::{grams, terms::MAX_TERMS};

/// A search text or regular expression, checked.
#[derive(Clone, Debug)]
pub struct Pattern {
    pub(super) regex: Regex,
    /// The SQL condition that a range must meet to hold a match.
    pub(super) condition: String,
    /// Whether it can match a mask. If so, a masked text may match although the original does not.
    pub(super) may_match_a_mask: bool,
    /// The same for JSON, if it is a text that JSON writes as it is.
    in_json: Option<bytes::Regex>,
}

/// A search that cannot be run.
#[derive(Debug, thiserror::Error)]
pub enum PatternError {
    /// There is nothing to look for.
    #[error("the search text is empty. Give a word, a path or part of a command")]
    Empty,
    /// A ranked search says only what it does not want.
    #[error("every word is excluded by its `-`. Add one to look for, or put the text in quotes")]
    OnlyExclusions,
    /// A ranked search has too many words.
    #[error("a search takes at most {MAX_TERMS} words. Give fewer, or put the text in quotes")]
    TooManyWords,
    /// The regular expression is wrong, or too large.
    #[error("{0}\nCorrect the expression, or search for the text literally")]
    Invalid(#[from] regex::Error),
}

impl Pattern {
    /// Searches for `text` literally, or as a regular expression in which `^` and `$` match at each
    /// line.
    pub fn new(text: &str, is_regex: bool, match_case: bool) -> Result<Self, PatternError> {
        if text.is_empty() {
            return Err(PatternError::Empty);
        }
        let source = if is_regex { text.into() } else { regex::escape(text) };
        let regex = RegexBuilder::new(&source)
            .case_insensitive(!match_case)
            .multi_line(true)
            .crlf(true)
            .build()?;
        let condition =
            regex_syntax::parse(&source).map_or_else(|_| ANY.into(), |hir| condition(&hir));
        let may_match_a_mask = is_regex || text.contains('•');
        let is_escaped = text.contains(|c| matches!(c, '"' | '\\' | '\0'..' '));
        let in_json = (!may_match_a_mask && !is_escaped)
            .then(|| bytes::RegexBuilder::new(&source).case_insensitive(!match_case).build())
            .transpose()?;
        Ok(Self { regex, condition, may_match_a_mask, in_json })
    }

    /// False only if no text in an event's stored `json` can match.
    pub(super) fn may_match_in(&self, json: &[u8]) -> bool {
        // A colour code can split a match, and a preview lacks most of its text.
        const HIDING: [&[u8]; 2] = [br"\u", br#""whole":"#];
        self.in_json.as_ref().is_none_or(|regex| {
            regex.is_match(json) || HIDING.iter().any(|sign| memmem::find(json, sign).is_some())
        })
    }
}

const ANY: &str = "true";

/// Requires the literals that every match must contain, and nothing where there are none.
fn condition(hir: &Hir) -> String {
    const MAX_PARTS: usize = 16;
    let joined = |parts: &[Hir], operator| {
        format!("({})", parts.iter().map(condition).collect::<Vec<_>>().join(operator))
    };
    match hir.kind() {
        HirKind::Literal(literal) => {
            str::from_utf8(&literal.0).map_or_else(|_| ANY.into(), grams::condition)
        }
        HirKind::Capture(group) => condition(&group.sub),
        HirKind::Repetition(repetition) if repetition.min > 0 => condition(&repetition.sub),
        HirKind::Alternation(branches) if branches.len() <= MAX_PARTS => joined(branches, " or "),
        // One part only: in a long text the others may fall into another range.
        HirKind::Concat(parts) => {
            parts.iter().map(condition).max_by_key(String::len).unwrap_or_else(|| ANY.into())
        }
        _ => ANY.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn condition(regex: &str) -> String {
        Pattern::new(regex, true, false).unwrap().condition
    }

    #[test]
    fn only_what_every_match_contains_is_required() {
        assert_eq!(condition(r"\d+ failures?"), grams::condition(" failure"));
        assert_eq!(condition("(?:timeout)*"), ANY);
        assert_eq!(condition(r"timeout|\d"), format!("({} or true)", grams::condition("timeout")));
    }

    #[test]
    fn stored_json_is_passed_over_only_if_it_cannot_hold_a_match() {
        for (wanted, text, expected) in [
            ("Return self", "a\n  RETURN SELF", true),
            ("return self", "return\nself", false),
            ("return self", "return \x1b[1mself", true),
            ("say \"hi\"", "say \"hi\"", true),
            ("a\tb", "a\tb", true),
            (r"C:\shop", r"C:\shop", true),
            ("été/x", "ÉTÉ/X", true),
        ] {
            let json = serde_json::to_vec(&annals_domain::Content::text(text)).unwrap();
            let pattern = Pattern::new(wanted, false, false).unwrap();
            assert_eq!(pattern.may_match_in(&json), expected, "{wanted} in {text}");
        }
    }

    #[test]
    fn a_bad_pattern_is_an_error_and_not_an_empty_result() {
        assert!(matches!(Pattern::new("(", true, false), Err(PatternError::Invalid(_))));
        assert!(matches!(Pattern::new("", false, false), Err(PatternError::Empty)));
        assert!(Pattern::new("(", false, false).unwrap().regex.is_match("f(x)"));
    }
}
