//! Secrets stated in words: in a sentence, in SQL, or in a `.netrc` file.

use std::ops::Range;

use super::{Secret, assigned::literal_password, run_end, shape, tokens};

/// What is said to be a secret.
pub(super) const SUBJECTS: [&str; 7] =
    ["password ", "passphrase ", "passcode ", "identified by ", "token ", "secret ", "api key "];
const MAX_VALUE_BYTES: usize = 256;
/// Room for `for the staging database` before `is`.
const MAX_WORDS_BETWEEN: usize = 6;

/// `the password is X`, `set the password for root to X`, `with password X`, `PASSWORD 'X'`.
pub(super) fn after_subject(text: &str, subject: Range<usize>) -> Option<Secret> {
    let noun =
        SUBJECTS.iter().find(|it| it.eq_ignore_ascii_case(&text[subject.clone()]))?.trim_end();
    let before = &text[text.ceil_char_boundary(subject.start.saturating_sub(160))..subject.start];
    if !tokens::starts_a_word(before.as_bytes()) || before.ends_with(['_', '-', '.', '$']) {
        return None;
    }
    let next = value_at(text, subject.end);
    if noun == "password" && is_in_netrc(before) {
        return Some(literal_password(text, next.bytes)?.named(".netrc"));
    }
    let is_password = noun.starts_with("pass") || noun == "identified by";
    let stated = after_verb(text, subject.end).map(|at| value_at(text, at));
    let is_sql = text[subject.end..].starts_with('\'')
        && (noun == "identified by" || &text[subject] == "PASSWORD ");
    if noun == "identified by" && !is_sql {
        return None;
    }
    let value = [(Some(next), is_sql || before.ends_with("with ")), (stated, true)]
        .into_iter()
        .find_map(|(value, is_sure)| {
            value.filter(|it| {
                if is_password { it.is_password(text, is_sure) } else { it.is_token(text) }
            })
        })?;
    let mut secret = literal_password(text, value.bytes)?;
    if !is_password && secret.public == 0 {
        secret.kind = "secret variable";
    }
    Some(secret.named(&if is_sql { noun.to_uppercase() } else { format!("{noun} in a sentence") }))
}

/// Whether `machine HOST login USER` comes just before, on one line or on several.
fn is_in_netrc(before: &str) -> bool {
    let before = before.replace("\\n", " ");
    // A tool may have numbered the lines.
    let mut words = before
        .rsplit([' ', '\t', '\r', '\n', '→'])
        .filter(|it| !it.bytes().all(|it| it.is_ascii_digit()));
    let (second_last, fourth_last) = (words.nth(1), words.nth(1));
    let is_machine = |word: Option<&str>| word.is_some_and(|it| it.ends_with("machine"));
    second_last == Some("login") && is_machine(fourth_last)
}

/// Where the value starts, if a verb such as `is` comes next or after `for …`.
fn after_verb(text: &str, from: usize) -> Option<usize> {
    let rest = &text[from..text.floor_char_boundary(from + 100)];
    let is_qualified =
        ["for ", "of ", "on ", "has ", "should ", "will "].iter().any(|it| rest.starts_with(it));
    let words = rest.split_inclusive(' ').take(if is_qualified { MAX_WORDS_BETWEEN } else { 1 });
    let mut at = from;
    for word in words.take_while(|word| !word.contains('\n') && !word.ends_with(". ")) {
        at += word.len();
        if ["is ", "was ", "to ", "be "].contains(&word) || word.ends_with(": ") {
            let more = ["now ", "still ", "set to ", "changed to ", "reset to "];
            return Some(
                at + more.iter().find(|it| text[at..].starts_with(**it)).map_or(0, |it| it.len()),
            );
        }
    }
    None
}

struct Value {
    bytes: Range<usize>,
    is_quoted: bool,
}

/// The word at `at`, without its quotes, its emphasis or the punctuation of its sentence.
fn value_at(text: &str, at: usize) -> Value {
    let is_mark = |byte: u8| b"\"'`\\".contains(&byte);
    let from = run_end(text, at, 3, |byte| is_mark(byte) || byte == b'*');
    let end =
        run_end(text, from, MAX_VALUE_BYTES, |byte| byte.is_ascii_graphic() && !is_mark(byte));
    let is_quoted =
        text[at..from].bytes().any(is_mark) && text[end..].bytes().next().is_some_and(is_mark);
    let punctuation: &[char] = if is_quoted { &[] } else { &['.', ',', ';', ':', ')', '?', '*'] };
    Value { bytes: from..from + text[from..end].trim_end_matches(punctuation).len(), is_quoted }
}

impl Value {
    /// Unless `is_sure`, the word may only describe a password, as in `password "strength"`.
    fn is_password(&self, text: &str, is_sure: bool) -> bool {
        const TERMS: [&str; 14] = [
            "aes", "argon2", "base32", "base64", "bcrypt", "md5", "pbkdf2", "rfc", "scram", "sha1",
            "sha2", "sha5", "sha-", "utf",
        ];
        let value = &text[self.bytes.clone()];
        // `8-character`, `SHA-256`, `user.password_v2`
        let is_term = TERMS.iter().any(|term| shape::starts_with_any_case(value, term))
            || value.trim_start_matches(char::is_numeric).starts_with(['-', '+'])
            || value.contains(['(', '=', '/']) && shape::is_words(value)
            || value.contains(['_', '.']) && shape::is_words(value);
        let has_symbol = value.trim_end_matches('!').contains(['!', '@', '#', '$', '%', '^', '&']);
        let is_chosen = shape::is_mixed(value) || is_sure && (self.is_quoted || has_symbol);
        value.len() >= 6 && !is_term && is_chosen
    }

    fn is_token(&self, text: &str) -> bool {
        let value = &text[self.bytes.clone()];
        value.len() >= 20
            && value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-+/=".contains(&byte))
            && shape::is_mixed(value)
            && !shape::is_words(value)
    }
}
