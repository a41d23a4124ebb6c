//! What a person typed, as the terms of a ranked search.

use std::ops::Range;

use foldhash::HashMap;

use super::{
    Pattern, PatternError,
    words::{self, Key},
};

pub(super) const MAX_TERMS: usize = 64;

/// A person who describes a session adds these without remembering them.
const FILLER: &str = "a about an and are as at be by did do for from had has have how i in is it \
    me my of on or our that the this to was we were what when where which why with";
const QUOTES: [char; 3] = ['"', '“', '”'];
const PUNCTUATION: &str = ".,;:?!()'`‘’。，？！、";

/// What a term asks of a session.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// To have it, unless no session has all such terms.
    Wanted,
    Required,
    Excluded,
    /// Nothing: it is the whole query as typed, which ranks a session higher.
    Bonus,
}

/// A word, or a text to be found as it is, or either.
#[derive(Clone, Debug)]
pub(super) struct Term {
    pub typed: String,
    pub role: Role,
    /// If it is a word.
    pub stem: Option<Key>,
    /// The words that it may be a misspelling of.
    pub near: Vec<Key>,
    /// If it is not a word, the words in it.
    pub parts: Vec<Key>,
    /// Whether `pattern` finds it too.
    pub is_literal: bool,
    pub pattern: Pattern,
}

impl Term {
    /// Whether it is one of those that a session should have all of.
    pub fn counts(&self) -> bool {
        matches!(self.role, Role::Wanted | Role::Required)
    }

    pub fn is_in(&self, text: &str) -> bool {
        self.is_literal && self.pattern.regex.is_match(text)
    }

    /// The stems that match it.
    pub fn keys(&self) -> impl Iterator<Item = &Key> {
        self.stem.iter().chain(&self.near)
    }
}

/// The stems that a search looks for.
#[derive(Clone, Debug, Default)]
pub(super) struct Stems {
    by_key: HashMap<Key, String>,
    /// The words that were met, since stemming takes longer than all else in reading a text.
    met: HashMap<String, Option<Key>>,
}

impl Stems {
    fn add(&mut self, word: &str) -> Key {
        let stem = words::stem(word);
        let key = words::key(&stem);
        self.by_key.entry(key).or_insert(stem);
        key
    }

    pub fn contains(&self, key: Key) -> bool {
        self.by_key.contains_key(&key)
    }

    /// The words of `text` that have one of the stems.
    pub fn find(&mut self, text: &str) -> Vec<(Range<usize>, Key)> {
        let mut found = Vec::new();
        for (start, run) in words::runs(text) {
            words::each(run, |place| {
                let key = self.key_of(&run[place.clone()]);
                found.extend(key.map(|key| (start + place.start..start + place.end, key)));
            });
        }
        found
    }

    fn key_of(&mut self, word: &str) -> Option<Key> {
        if let Some(key) = self.met.get(word) {
            return *key;
        }
        let stem = words::stem(word);
        let key = Some(words::key(&stem)).filter(|key| self.by_key.get(key) == Some(&stem));
        self.met.insert(word.into(), key);
        key
    }
}

/// The words of a ranked search, checked.
#[derive(Clone, Debug, Default)]
pub struct Words {
    pub(super) terms: Vec<Term>,
    pub(super) stems: Stems,
}

impl Words {
    /// Reads words, `"phrases"`, and either after `-` to exclude it. While a person `is_typing`, the
    /// last word may be unfinished.
    pub fn new(text: &str, is_typing: bool) -> Result<Self, PatternError> {
        let mut tokens = tokens(text);
        let is_plain = tokens.len() > 1 && tokens.iter().all(|(_, role, _)| *role == Role::Wanted);
        let is_filler = |(token, role, _): &(&str, Role, bool)| {
            *role == Role::Wanted && FILLER.split(' ').any(|it| it.eq_ignore_ascii_case(token))
        };
        if tokens.iter().any(|token| token.1 != Role::Excluded && !is_filler(token)) {
            tokens.retain(|token| !is_filler(token));
        }
        let mut all = Self::default();
        for (token, role, is_quoted) in tokens {
            if is_quoted { all.add_literal(token, role) } else { all.add_token(token, role) }?;
        }
        let last = all.terms.last_mut().filter(|it| is_typing && text.ends_with(&it.typed));
        last.into_iter().for_each(|term| term.is_literal |= term.role == Role::Wanted);
        if !all.terms.iter().any(Term::counts) {
            let is_empty = all.terms.is_empty();
            return Err(if is_empty { PatternError::Empty } else { PatternError::OnlyExclusions });
        }
        if is_plain {
            all.add_literal(text.trim(), Role::Bonus)?;
        }
        Ok(all)
    }

    fn add_token(&mut self, token: &str, role: Role) -> Result<(), PatternError> {
        let trimmed = token.trim_matches(|c| PUNCTUATION.contains(c));
        let (token, mut words) = (if trimmed.is_empty() { token } else { trimmed }, Vec::new());
        words::each_whole(token, |word| words.push(&token[word]));
        if words.is_empty() || role == Role::Excluded && words != [token] {
            return self.add_literal(token, role);
        }
        words.into_iter().try_for_each(|word| self.add_word(word, role))?;
        // A file's name, a path or a flag is more than its words.
        let is_name = token.starts_with("--")
            || token.contains(|c: char| c.is_ascii_punctuation() && !"-'_,".contains(c));
        if is_name { self.add_literal(token, role) } else { Ok(()) }
    }

    fn add_word(&mut self, word: &str, role: Role) -> Result<(), PatternError> {
        let stem = Some(self.stems.add(word));
        if self.terms.iter().any(|term| (term.stem, term.role) == (stem, role)) {
            return Ok(());
        }
        let mut term = Term { stem, is_literal: false, ..self.term(word, role)? };
        if role == Role::Wanted {
            term.near.extend(words::slips(word).iter().map(|slip| self.stems.add(slip)));
            term.near.retain(|key| Some(*key) != stem);
            // An identifier may be part of a longer one.
            words::each_part(word, |_| term.is_literal = true);
        }
        self.terms.push(term);
        Ok(())
    }

    fn add_literal(&mut self, text: &str, role: Role) -> Result<(), PatternError> {
        let mut term = self.term(text, role)?;
        words::each_whole(text, |word| term.parts.push(self.stems.add(&text[word])));
        self.terms.push(term);
        Ok(())
    }

    fn term(&self, typed: &str, role: Role) -> Result<Term, PatternError> {
        if self.terms.len() >= MAX_TERMS && role != Role::Bonus {
            return Err(PatternError::TooManyWords);
        }
        let (pattern, near, parts) = (Pattern::new(typed, false, false)?, Vec::new(), Vec::new());
        Ok(Term { typed: typed.into(), role, stem: None, near, parts, is_literal: true, pattern })
    }
}

/// Each word or phrase, with its role and whether it was in quotes. An open quote runs to the end.
fn tokens(text: &str) -> Vec<(&str, Role, bool)> {
    let (mut tokens, mut rest) = (Vec::new(), text.trim_start());
    while !rest.is_empty() {
        let starts_a_term = |c: char| c.is_alphanumeric() || QUOTES.contains(&c);
        let excluded = rest.strip_prefix('-').filter(|rest| rest.starts_with(starts_a_term));
        let start = excluded.unwrap_or(rest);
        let (split, role, is_quoted) = match start.strip_prefix(QUOTES) {
            Some(phrase) => {
                (phrase.split_once(QUOTES).unwrap_or((phrase, "")), Role::Required, true)
            }
            None => {
                (start.split_once(char::is_whitespace).unwrap_or((start, "")), Role::Wanted, false)
            }
        };
        if !split.0.trim().is_empty() {
            tokens.push((split.0, excluded.map_or(role, |_| Role::Excluded), is_quoted));
        }
        rest = split.1.trim_start();
    }
    tokens
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each term after a sign for its role, and in brackets if it is only found as it is.
    fn read(text: &str) -> String {
        let terms = Words::new(text, false).unwrap().terms.into_iter().map(|term| {
            let sign = ["", "+", "-", "?"][term.role as usize];
            let (open, close) = if term.stem.is_some() { ("", "") } else { ("[", "]") };
            format!("{sign}{open}{}{close}", term.typed)
        });
        Vec::from_iter(terms).join(" ")
    }

    #[test]
    fn words_phrases_names_and_exclusions_are_told_apart() {
        for (text, expected) in [
            ("the cart, carts", "cart ?[the cart, carts]"),
            ("the", "the"),
            (
                r#"cart "in the red" -tax -"sales tax" -a.py"#,
                "cart +[in the red] -tax -[sales tax] -[a.py]",
            ),
            ("“open quote", "+[open quote]"),
            ("Cargo.toml", "Cargo toml [Cargo.toml]"),
            ("rate-limit", "rate limit"),
            ("--force", "force [--force]"),
            ("->", "[->]"),
            ("购物车", "购物 物车"),
        ] {
            assert_eq!(read(text), expected);
        }
    }

    #[test]
    fn a_search_for_nothing_or_for_too_much_is_refused() {
        assert!(matches!(Words::new(" \"\" ", false), Err(PatternError::Empty)));
        assert!(matches!(Words::new("-cart", false), Err(PatternError::OnlyExclusions)));
        let many = String::from_iter((0..=MAX_TERMS).map(|number| format!("w{number} ")));
        assert!(matches!(Words::new(&many, false), Err(PatternError::TooManyWords)));
    }
}
