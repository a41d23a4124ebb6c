//! Secrets known by what stands before them: a variable's name, a header, or a URL's user.

use std::ops::Range;

use super::{Secret, is_placeholder, run_end, tokens};

/// The longest at a place is the one seen, so `_pass` must not hide those that begin with it.
pub(super) const NAME_ENDINGS: &[&str] = &[
    "key",
    "secret",
    "token",
    "password",
    "passwd",
    "passphrase",
    "_pass",
    "_password",
    "_passwd",
    "_passphrase",
    "_pwd",
    ";pwd",
    "key_base",
];
/// Most keys open nothing: `CACHE_KEY`, `primaryKey`, `PUBLIC_KEY`.
const KINDS_OF_KEY: [&str; 12] = [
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
];
const MAX_NAME_BYTES: usize = 80;
const MAX_VALUE_BYTES: usize = 4096;

/// `NAME=value`, `name: "value"`, `"name": "value"`, `--name=value` or `--name value`.
pub(super) fn after_name(text: &str, ending: Range<usize>) -> Option<Secret> {
    let separator = run_end(text, ending.end, 24, |byte| b" \t\"'\\]".contains(&byte));
    let is_assigned = matches!(text.as_bytes()[separator..], [b'=' | b':', next, ..] if next != b'=' && next != b':');
    if !is_assigned && !text[ending.end..].starts_with(' ') {
        return None;
    }
    let in_name = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_-".contains(byte);
    let before = text.as_bytes()[..ending.start].iter().rev().take(MAX_NAME_BYTES);
    let mut start = ending.start - before.take_while(in_name).count();
    // The `n` of an escaped line end is no part of the name.
    start += usize::from(start < ending.start && text[..start].ends_with('\\'));
    let name = &text[start..ending.end];
    let separator =
        if is_assigned { separator } else { name.starts_with("--").then_some(ending.end)? };

    let opening = run_end(text, separator + 1, 24, |byte| b" \t\\".contains(&byte));
    let is_quoted = matches!(text.as_bytes().get(opening), Some(b'"' | b'\''));
    let from = opening + usize::from(is_quoted);
    // A line of an environment, unlike a command or a URL, gives its value all that is left of it.
    let is_line = is_variable(name) && (start == 0 || text[..start].ends_with('\n'));
    let in_value = |byte: u8| match byte {
        b' ' => is_quoted && is_variable(name),
        b'&' | b';' | b',' => is_quoted || is_line,
        _ => !byte.is_ascii_control() && !b"\"'`\\".contains(&byte),
    };
    let end = text.floor_char_boundary(run_end(text, from, MAX_VALUE_BYTES, in_value));
    let end = from
        + text[from..end].trim_end_matches(if is_quoted { &[' '][..] } else { &[';', ','] }).len();
    let is_shell =
        separator == ending.end && from == separator + 1 && &text[separator..from] == "=";
    judge(name, text, from..end, is_quoted || is_shell && is_variable(name))
}

/// The whole of `text`, if it is the secret value of a field called `name`.
pub(super) fn named(name: &str, text: &str) -> Option<Secret> {
    let ends_with = |ending: &&str| {
        let tail = name.len().checked_sub(ending.len()).and_then(|start| name.get(start..));
        tail.is_some_and(|tail| tail.eq_ignore_ascii_case(ending))
    };
    let is_one_word = || text.len() <= MAX_VALUE_BYTES && !text.contains(char::is_whitespace);
    (NAME_ENDINGS.iter().any(ends_with) && is_one_word())
        .then(|| judge(name, text, 0..text.len(), true))?
        .filter(|secret| secret.pieces[0].end == text.len())
}

fn is_variable(name: &str) -> bool {
    !name.bytes().any(|byte| byte.is_ascii_lowercase())
}

/// Whether `value`, given to `name`, is a secret. Unless `is_literal`, it may well be code.
fn judge(name: &str, text: &str, value: Range<usize>, is_literal: bool) -> Option<Secret> {
    if let Some(token) = tokens::starting_at(text, value.start) {
        return Some(token);
    }
    let (lower, given) = (name.to_ascii_lowercase(), &text[value.clone()]);
    let is_password = lower.contains("pass") || lower.ends_with("pwd");
    let is_token = given.len() >= 32
        && given.bytes().all(|it| it.is_ascii_alphanumeric() || b"/+=".contains(&it));
    let says = |words: &[&str]| words.iter().any(|word| lower.contains(word));
    let is_harmless_key = lower.ends_with("key")
        && (says(&["pub", "cache", "gpg"])
            || !(says(&KINDS_OF_KEY) || is_variable(name) && is_token));
    // One AWS key in 64 starts as a path does.
    let is_aws = is_token && given.len() == 40 && says(&["secret"]);
    let is_reference = given.starts_with(['$', '%', '<', '[', '{', '/', '~', '.']) && !is_aws
        || given.starts_with("--")
        || given.contains(' ') && !is_password
        || given.contains("://")
        || given.contains("${")
        || given.contains(['(', '[', '{', '<']) && given.ends_with([')', ']', '}', '>', '(', '[']);
    if is_harmless_key || is_reference || is_placeholder(given) {
        return None;
    }
    let has = |class: fn(char) -> bool| given.contains(class);
    let is_mixed = has(|c| c.is_ascii_digit()) && has(char::is_alphabetic);
    let is_secret = match (is_variable(name), is_literal) {
        // `PASSWORD = "db_password"` names a setting.
        (true, true) => {
            let names_itself = given.to_ascii_lowercase().contains(lower.rsplit('_').next()?)
                && !is_mixed
                && (given.contains('_') || lower.ends_with(&given.to_ascii_lowercase()));
            given.len() >= if is_password { 6 } else { 12 } && !names_itself
        }
        (false, true) => is_mixed && given.len() >= if is_password { 6 } else { 16 },
        (_, false) => {
            let is_code = given.contains(['.', '(', '[', '<', ')']) || !is_random(given);
            is_mixed && !is_code && given.len() >= if is_password { 7 } else { 20 }
        }
    };
    let kind = if is_password { "password" } else { "secret variable" };
    is_secret.then(|| Secret::new(kind, value, 0))
}

/// Whether this is more than a name in `snake_case` with a number in it.
fn is_random(value: &str) -> bool {
    !value.contains('_') || value.contains(|c: char| c.is_ascii_uppercase())
}

/// The credentials of an `Authorization` header.
pub(super) fn after_scheme(text: &str, scheme: Range<usize>) -> Option<Secret> {
    if let Some(token) = tokens::starting_at(text, scheme.end) {
        return Some(token);
    }
    let header = text[..scheme.start].trim_end_matches([' ', ':', '=', '"', '\'', '\\']);
    let name = header.get(header.len().checked_sub("authorization".len())?..)?;
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._~+/=-".contains(&byte);
    let value = scheme.end..run_end(text, scheme.end, MAX_VALUE_BYTES, allowed);
    let given = &text[value.clone()];
    let is_name = given.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_');
    (name.eq_ignore_ascii_case("authorization")
        && given.len() >= 12
        && !is_name
        && !is_placeholder(given))
    .then(|| Secret::new("authorization header", value, 0))
}

/// `scheme://user:password@host`.
pub(super) fn in_url(text: &str, slashes: Range<usize>) -> Option<Secret> {
    let in_authority = |byte: u8| byte > b' ' && !b"/\"'`<>\\".contains(&byte);
    let end = text.floor_char_boundary(run_end(text, slashes.end, 512, in_authority));
    let (user, password) = text[slashes.end..end].rsplit_once('@')?.0.split_once(':')?;
    let from = slashes.end + user.len() + 1;
    let is_stock = ["password", "pass", "passwd", "pwd", "secret", user]
        .iter()
        .any(|word| word.eq_ignore_ascii_case(password));
    let is_reference = password.starts_with(['$', '{', '%', '[', '*']) || user.contains('?');
    tokens::starting_at(text, from).or_else(|| {
        (password.len() >= 3 && !is_stock && !is_reference && !is_placeholder(password))
            .then(|| Secret::new("password in a URL", from..from + password.len(), 0))
    })
}
