//! Secrets recognised by what precedes them: a variable's name, a header, or a URL's user.

use std::ops::Range;

use super::{
    MAX_SECRET_BYTES, Secret,
    names::{self, NameHint, is_variable},
    run_end,
    shape::{self, is_placeholder},
    tokens,
};

/// A value is judged by this much of it, which bounds the work that a name can cause.
const JUDGED_BYTES: usize = 256;

/// How a value was written, which says how likely it is to be code instead.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ValueSyntax {
    /// In quotes, in an element, or after `NAME=`.
    Literal,
    /// Bare, as the rest of a line of YAML or of a properties file.
    Setting,
    /// Bare, anywhere else.
    Expression,
}

/// What stands between a name and its value.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Separator {
    /// `=`, `:`, `:=` or `=>`.
    Sign,
    /// The space in `--name value`.
    Space,
    /// `<name>value</name>`.
    Element,
    /// `name="…" value="…"`, or `name: …` with `value: …` after it.
    ValueField,
}

/// Detects a secret after a name that has one of [`names::ENDINGS`] at `ending`.
pub(super) fn after_name(text: &str, ending: Range<usize>) -> Option<Secret> {
    let end = run_end(text, ending.end, 12, names::in_name);
    let is_followed = text.as_bytes().get(ending.end).is_some_and(u8::is_ascii_alphabetic);
    if is_followed {
        return None;
    }
    let start = names::start(text, ending.end);
    let name = &text[start..end];
    let (link, linked) = link(text, start..end)?;
    let holds = NameHint::of(name)?;

    let opening = run_end(text, linked, 24, |byte| b" \t\\".contains(&byte));
    let is_quoted = matches!(text.as_bytes().get(opening), Some(b'"' | b'\''));
    let from = opening + usize::from(is_quoted);
    // In an environment file, unlike a command or a URL, the value runs to the end of the line.
    let is_line = is_variable(name) && (start == 0 || text[..start].ends_with('\n'));
    let in_value = |byte: u8| match byte {
        b' ' => is_quoted && (is_variable(name) || shape::ends_with_any_case(name, "phrase")),
        b'&' | b';' | b',' => is_quoted || is_line || link == Separator::Element,
        b'<' => link != Separator::Element,
        _ => !byte.is_ascii_control() && !b"\"'`\\".contains(&byte),
    };
    let value = |limit| {
        let end = text.floor_char_boundary(run_end(text, from, limit, in_value));
        let trailing = if is_quoted { &[' '][..] } else { &[';', ','] };
        from..from + text[from..end].trim_end_matches(trailing).len()
    };

    let judged = value(JUDGED_BYTES);
    let (before, between, after) = (&text[..start], &text[end..from], &text[judged.end..]);
    if link == Separator::Element && !after.starts_with("</") && judged.len() < JUDGED_BYTES {
        return None;
    }
    let written = if is_quoted || link == Separator::Element || between == "=" && is_variable(name)
    {
        ValueSyntax::Literal
    } else if ends_a_line(after) && (link == Separator::ValueField || is_setting(before, between)) {
        ValueSyntax::Setting
    } else {
        ValueSyntax::Expression
    };
    // A sentence in quotes is a label or a message, whatever its first word is.
    let is_cut = is_quoted && after.starts_with(' ') && !shape::is_mixed(&text[judged.clone()]);
    let secret = tokens::starting_at(text, from).or_else(|| {
        (!is_cut && is_secret(name, holds, &text[judged], written))
            .then(|| Secret::new(holds.kind(), value(MAX_SECRET_BYTES), 0))
    })?;
    Some(secret.named(name))
}

/// The syntax that joins `name` to a value, and where it ends.
fn link(text: &str, name: Range<usize>) -> Option<(Separator, usize)> {
    let skip = |from, bytes: &[u8]| run_end(text, from, 40, |byte| bytes.contains(&byte));
    let at = skip(name.end, b" \t\"'\\]");
    let (before, gap, rest) = (&text[..name.start], &text[name.end..at], &text[at..]);
    let field = skip(name.end, b" \t\r\n\"'\\,+");
    if shape::starts_with_any_case(&text[field..], "value") {
        let sign = skip(field + "value".len(), b" \"'\\");
        if text[sign..].starts_with(['=', ':']) {
            return Some((Separator::ValueField, sign + 1));
        }
    }
    let is_quoted = gap.contains(['"', '\'']);
    match rest.as_bytes() {
        [b':', b'=', ..] | [b'=', b'>', ..] => Some((Separator::Sign, at + 2)),
        [b'=' | b':', next, ..] if !b"=:".contains(next) => Some((Separator::Sign, at + 1)),
        [b'>', ..] if is_quoted || before.ends_with(['<', ':']) => {
            Some((Separator::Element, at + 1))
        }
        [b',', ..] if is_quoted && is_setter(before) => Some((Separator::Sign, at + 1)),
        _ if gap.starts_with(' ') && takes_a_bare_value(before, &text[name.clone()]) => {
            Some((Separator::Space, name.end + 1))
        }
        _ => None,
    }
}

/// `define('DB_PASSWORD', 'value')` and the like.
fn is_setter(before: &str) -> bool {
    let call = before.trim_end_matches(['"', '\'', '\\']).trim_end_matches(' ');
    ["define(", "setenv(", "setProperty("].iter().any(|it| shape::ends_with_any_case(call, it))
}

/// A flag, or a setting given to a command such as `aws configure set`.
fn takes_a_bare_value(before: &str, name: &str) -> bool {
    name.starts_with("--")
        || ["-storepass", "-keypass", "-password", "requirepass", "masterauth"].contains(&name)
        || ["config set ", "configure set ", "ENV "].iter().any(|it| before.ends_with(it))
}

/// Whether a name starts its line, but for a tool's line number or a diff's sign, and is joined to
/// its value as in YAML or in a properties file.
fn is_setting(before: &str, between: &str) -> bool {
    let starts_line = |text: &str| text.is_empty() || text.ends_with('\n') || text.ends_with("\\n");
    let near = &before[before.ceil_char_boundary(before.len().saturating_sub(80))..];
    match between {
        ": " => {
            starts_line(near.trim_end_matches(|c: char| " \t-+:→".contains(c) || c.is_numeric()))
        }
        // `.npmrc` has `//host/:_password=`.
        "=" => starts_line(before) || before.ends_with('.') || before.ends_with("/:"),
        _ => false,
    }
}

fn ends_a_line(after: &str) -> bool {
    after.is_empty() || ["\n", "\r", "\\n", " #"].iter().any(|end| after.starts_with(end))
}

pub(super) fn is_secret(name: &str, holds: NameHint, value: &str, written: ValueSyntax) -> bool {
    if value.len() < 6 || shape::is_reference(value) || is_placeholder(value) {
        return false;
    }
    let is_mixed = shape::is_mixed(value);
    let is_exported = is_variable(name) && written == ValueSyntax::Literal;
    if written != ValueSyntax::Literal && is_code(value, holds)
        || names_a_setting(name, holds, value)
        || value.contains(' ') && !holds.is_password()
    {
        return false;
    }
    match (holds, written) {
        (NameHint::Password | NameHint::PerhapsPassword, _) if is_exported => true,
        (NameHint::Password, ValueSyntax::Literal | ValueSyntax::Setting) => {
            !shape::is_stock_word(value)
        }
        (NameHint::PerhapsPassword, ValueSyntax::Literal) => is_mixed,
        // `PASS: TestLogin2` is how Go reports a test, and `--pass: #22c55e` is a colour.
        (NameHint::PerhapsPassword, _) if name == "PASS" || value.starts_with('#') => false,
        (NameHint::Password | NameHint::PerhapsPassword, _) => is_mixed && value.len() >= 7,
        (NameHint::Token, _) if is_exported => value.len() >= 12,
        (NameHint::Token, ValueSyntax::Literal) => is_mixed && value.len() >= 16,
        (NameHint::Token, _) => is_mixed && value.len() >= 20,
        (NameHint::PerhapsToken, _) if shape::ends_with_any_case(name, "key") => {
            value.len() >= 32 && shape::is_base64(value) && !shape::is_identifier(value)
        }
        (NameHint::PerhapsToken, _) => is_mixed && value.len() >= 16 && !shape::is_words(value),
    }
}

/// Whether a value without quotes is a variable, a type or a call.
fn is_code(value: &str, holds: NameHint) -> bool {
    let is_snake_case = value.contains('_')
        && !value.contains(char::is_uppercase)
        && value.split('_').all(|part| part.len() < 16);
    value.contains(['(', '[', '<', ')'])
        || is_snake_case
        || (value.contains(['.', '_']) || value.starts_with(['!', '&', '*']))
            && shape::is_words(value)
        || !holds.is_password() && names::looks_like_a_secret_name(value)
}

/// `PASSWORD = "db_password"` and `ACCESS_TOKEN = "app.accessToken"` say where a secret is kept.
fn names_a_setting(name: &str, holds: NameHint, value: &str) -> bool {
    if !shape::is_words(value) {
        return false;
    }
    let is_of_a_variable = is_variable(value) && value.contains('_') && !holds.is_password();
    let is_of_a_field = if holds.is_password() {
        let is_compound = value.contains(['_', '.']) || value.starts_with("password");
        is_compound && value.to_ascii_lowercase().contains("passw")
    } else {
        // Longer ones, such as `my-very-own-secret`, are what people choose.
        names::looks_like_a_secret_name(value) && value.matches('-').count() < 3
    };
    is_of_a_variable
        || !shape::has_digit(value) && (is_of_a_field || shape::ends_with_any_case(name, value))
}

/// The credentials of an `Authorization` header.
pub(super) fn after_scheme(text: &str, scheme: Range<usize>) -> Option<Secret> {
    let near = &text[text.ceil_char_boundary(scheme.start.saturating_sub(40))..scheme.start];
    let header = near.trim_end_matches([' ', ':', '=', '"', '\'', '\\', ']']);
    if !shape::ends_with_any_case(header, "authorization") {
        return None;
    }
    let secret = tokens::starting_at(text, scheme.end).or_else(|| {
        let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._~+/=-".contains(&byte);
        let value = scheme.end..run_end(text, scheme.end, MAX_SECRET_BYTES, allowed);
        let given = &text[value.clone()];
        let is_name =
            !shape::has_digit(given) && (is_variable(given) || shape::is_identifier(given));
        (given.len() >= 12 && !is_name && !is_placeholder(given))
            .then(|| Secret::new("authorization header", value, 0))
    })?;
    Some(secret.named("Authorization"))
}

/// `scheme://user:password@host`.
pub(super) fn in_url(text: &str, slashes: Range<usize>) -> Option<Secret> {
    let in_authority = |byte: u8| byte > b' ' && !b"/\"'`<>\\".contains(&byte);
    let end = text.floor_char_boundary(run_end(text, slashes.end, 512, in_authority));
    let (credentials, host) = text[slashes.end..end].rsplit_once('@')?;
    let (user, password) = credentials.split_once(':')?;
    let from = slashes.end + user.len() + 1;
    let is_stock = ["password", "pass", "passwd", "pwd", "secret", "x-oauth-basic", user]
        .iter()
        .any(|word| word.eq_ignore_ascii_case(password));
    let is_reference = password.starts_with(['$', '{', '%', '[', '*']) || user.contains('?');
    let secret = tokens::starting_at(text, from).or_else(|| {
        (password.len() >= 3 && !is_stock && !is_reference && !is_placeholder(password))
            .then(|| Secret::new("password in a URL", from..from + password.len(), 0))
    })?;
    let scheme = &text[names::start(text, slashes.start)..slashes.start];
    let host = &host[..run_end(host, 0, 60, |byte| names::in_name(byte) || byte == b'.')];
    let secret = secret.named(&format!("{scheme}://{host}"));
    Some(if user.is_empty() { secret } else { secret.named(&format!("{scheme}://{user}@{host}")) })
}

/// A line of `.pgpass`, `host:5432:database:user:password`, known by its port.
pub(super) fn in_pgpass(text: &str, port: Range<usize>) -> Option<Secret> {
    let end = run_end(text, port.end, JUDGED_BYTES, |it| {
        it.is_ascii_graphic() && !b"\"'\\".contains(&it)
    });
    let (database, rest) = text[port.end..end].split_once(':')?;
    let (user, password) = rest.split_once(':')?;
    let is_name = |it: &str| {
        it == "*" || it.starts_with(char::is_alphabetic) && it.bytes().all(names::in_name)
    };
    // An IPv6 address has colons and short groups too.
    (is_name(database) && is_name(user) && !password.contains(':') && password.len() > 4)
        .then(|| literal_password(text, end - password.len()..end))?
        .map(|secret| secret.named(".pgpass"))
}

/// The secret at `value`, a position that can only hold a password or a reference to one.
pub(super) fn literal_password(text: &str, value: Range<usize>) -> Option<Secret> {
    tokens::starting_at(text, value.start).or_else(|| {
        let given = &text[value.clone()];
        let is_given =
            !(shape::is_reference(given) || is_placeholder(given) || shape::is_stock_word(given));
        (given.len() >= 4 && is_given).then(|| Secret::new("password", value, 0))
    })
}
