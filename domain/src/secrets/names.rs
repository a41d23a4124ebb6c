//! Finds the name that a secret is assigned to, and decides what the name implies about its value.

use super::shape::{self, ends_with_any_case};

/// How the name of a secret ends.
pub(super) const ENDINGS: [&str; 12] = [
    "key",
    "secret",
    "token",
    "password",
    "passwd",
    "passphrase",
    "pass",
    "pwd",
    "auth",
    "credential",
    "credentials",
    "_pat",
];
/// What may follow an ending and leave the meaning as it was: `API_KEY_PROD`, `client-key-data`.
const QUALIFIERS: [&str; 12] = [
    "prod",
    "production",
    "staging",
    "dev",
    "live",
    "test",
    "old",
    "new",
    "value",
    "data",
    "base",
    "hex",
];
/// Words that make a key a secret. Most keys are not, such as `CACHE_KEY` and `PUBLIC_KEY`.
const KINDS_OF_KEY: [&str; 13] = [
    "api",
    "secret",
    "access",
    "private",
    "auth",
    "master",
    "signing",
    "encryption",
    "license",
    "account",
    "app",
    "role",
    "subscription",
];
const MAX_NAME_BYTES: usize = 80;
/// Longer runs of letters and digits are shown only if they are words.
const MAX_ODD_BYTES: usize = 10;

/// What a name implies about its value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum NameHint {
    /// A password, which may be anything that a user chooses.
    Password,
    /// Perhaps a password, but the name has other meanings: `first_pass`, `pwd`.
    PerhapsPassword,
    /// A key or token.
    Token,
    /// Perhaps a key or token, but the name has other meanings: `SORT_KEY`, `auth`.
    PerhapsToken,
}

impl NameHint {
    /// None for a name that does not hold a secret.
    pub(super) fn of(name: &str) -> Option<Self> {
        let name = without_qualifier(name);
        let ending = *ENDINGS.iter().find(|ending| ends_with_any_case(name, ending))?;
        let stem = &name[..name.len() - ending.len()];
        let says = |known: &[&str]| {
            let is_known = |word: &str| known.iter().any(|it| word.eq_ignore_ascii_case(it));
            shape::words(stem).any(is_known)
                || known.iter().any(|it| ends_with_any_case(stem.trim_end_matches('_'), it))
        };
        let is_last = |words: &[&str]| {
            words.iter().any(|it| ends_with_any_case(stem.trim_end_matches(['_', '-']), it))
        };
        match ending {
            "password" | "passwd" | "passphrase" => Some(Self::Password),
            "pass" | "pwd" if is_last(&["by", "com", "old", "render", "over"]) => None,
            "pass" | "pwd"
                if says(&["db", "user", "admin", "root", "smtp", "mail", "mysql", "ssh"]) =>
            {
                Some(Self::Password)
            }
            "pass" | "pwd" => Some(Self::PerhapsPassword),
            "token" if is_last(&["page", "next", "continuation", "pagination"]) => None,
            "secret" | "token" => Some(Self::Token),
            "key" if says(&["secret", "private"]) => Some(Self::Token),
            "key" if says(&["pub", "public", "publishable", "cache", "gpg"]) => None,
            "key" if says(&KINDS_OF_KEY) => Some(Self::Token),
            "key" if !is_variable(name) && name != "client-key" => None,
            _ => Some(Self::PerhapsToken),
        }
    }

    pub(super) fn is_password(self) -> bool {
        matches!(self, Self::Password | Self::PerhapsPassword)
    }

    /// The kind to report for a secret that is known only by its name.
    pub(super) fn kind(self) -> &'static str {
        if self.is_password() { "password" } else { "secret variable" }
    }
}

fn without_qualifier(name: &str) -> &str {
    let name = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '_');
    let is_qualifier = |word: &str| QUALIFIERS.iter().any(|it| word.eq_ignore_ascii_case(it));
    name.rsplit_once(['_', '-']).filter(|(_, last)| is_qualifier(last)).map_or(name, |it| it.0)
}

/// Whether this is written as environment variables are.
pub(super) fn is_variable(name: &str) -> bool {
    !name.bytes().any(|byte| byte.is_ascii_lowercase())
}

/// Whether a word for a secret is anywhere in `text`.
pub(super) fn mentions_a_secret(text: &str) -> bool {
    const WORDS: [&str; 7] = ["key", "token", "secret", "pass", "auth", "cred", "_pat"];
    let text = text.to_ascii_lowercase();
    WORDS.iter().any(|word| text.contains(word))
}

/// Whether a value reads as the name of a secret: a word, and then one of [`ENDINGS`].
pub(super) fn looks_like_a_secret_name(value: &str) -> bool {
    let words = Vec::from_iter(shape::words(value).filter(|word| !shape::has_digit(word)));
    let [.., kind, ending] = words[..] else { return false };
    ENDINGS.iter().any(|it| it.eq_ignore_ascii_case(ending))
        && (kind.len() > 4 && shape::is_words(kind) || shape::is_words(value))
}

/// Whether this names something about a secret, as `token_id` and `key_hash` do.
pub(super) fn is_about_a_secret(name: &str) -> bool {
    const WORDS: [&str; 8] = ["id", "name", "hash", "sha", "file", "path", "url", "address"];
    shape::words(name)
        .last()
        .is_some_and(|it| WORDS.iter().any(|word| it.eq_ignore_ascii_case(word)))
}

pub(super) fn in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_-".contains(&byte)
}

/// Where the name that ends at `end` starts.
pub(super) fn start(text: &str, end: usize) -> usize {
    let before = text.as_bytes()[..end].iter().rev().take(MAX_NAME_BYTES);
    let start = end - before.take_while(|byte| in_name(**byte)).count();
    // The `n` of an escaped line end is no part of the name.
    let is_escape =
        matches!(text.as_bytes()[..end.min(start + 1)], [.., b'\\', b'n' | b't' | b'r']);
    start + usize::from(is_escape && start < end)
}

/// The variable, field, element or flag that is given the value at `value`. Empty if there is none.
pub(super) fn before(text: &str, value: usize) -> &str {
    let near = text.ceil_char_boundary(value.saturating_sub(16));
    let gap = text[near..value].trim_end_matches([' ', '\t', '"', '\'', '`', '\\']);
    let is_assigned = gap.ends_with(['=', ':', '>']);
    let end = near + gap.trim_end_matches(['=', ':', '>', ' ', '"', '\'', '\\', ']']).len();
    let name = &text[start(text, end)..end];
    let is_name = (is_assigned || name.starts_with("--")) && name.contains(char::is_alphabetic);
    if is_name { name } else { "" }
}

/// Whether this may be shown as the name of a secret: a user or a field can be a key itself.
pub(super) fn is_safe_to_show(name: &str) -> bool {
    let is_plain = |part: &str| part.len() <= MAX_ODD_BYTES || shape::is_words(part);
    (1..=MAX_NAME_BYTES).contains(&name.len())
        && name.bytes().all(|byte| in_name(byte) || b" .:/@+".contains(&byte))
        && name.split(|c: char| !c.is_ascii_alphanumeric()).all(is_plain)
}
