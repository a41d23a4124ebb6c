//! Finds the tool calls in an `exec` script.
//!
//! A command that Codex refused leaves no record but the script that asked for it. This scans the
//! JavaScript for `tools.NAME(…)` and takes literal arguments only: one that the script computes
//! is known from its `CommandExecution` item if it ran, and is never guessed.

/// A call written in a script.
#[derive(Debug, PartialEq)]
pub(super) struct Call<'a> {
    pub tool: &'a str,
    /// The string passed, or the `cmd` or `path` of the object passed.
    pub argument: Option<String>,
    /// The `session_id` of the object passed: the running command that the call polls.
    pub process: Option<&'a str>,
    /// The `workdir` of the object passed.
    pub folder: Option<String>,
}

#[derive(Debug, PartialEq)]
enum Token<'a> {
    Word(&'a str),
    /// `None` for a template with substitutions.
    Literal(Option<String>),
    Punctuation(char),
}

/// The calls in `script`, in the order written.
pub(super) fn calls(script: &str) -> Vec<Call<'_>> {
    use Token::{Literal, Punctuation, Word};
    let tokens = tokens(script);
    let mut calls: Vec<Call> = Vec::new();
    // The bracket depth inside the latest call, while its arguments last.
    let mut depth = 0_usize;
    for (index, token) in tokens.iter().enumerate() {
        let argument = match (&tokens[index..], depth) {
            ([Word("tools"), Punctuation('.'), Word(tool), Punctuation('('), rest @ ..], _) => {
                let argument = match rest {
                    [Literal(text), Punctuation(')' | ','), ..] => text.clone(),
                    _ => None,
                };
                calls.push(Call { tool, argument, process: None, folder: None });
                depth = 0;
                continue;
            }
            ([name, Punctuation(':'), Word(id), Punctuation(',' | '}'), ..], 2) => {
                let is_process = (*name == Word("session_id")
                    || matches!(name, Literal(Some(name)) if name == "session_id"))
                    && id.bytes().all(|byte| byte.is_ascii_digit());
                if let Some(call) = calls.last_mut().filter(|_| is_process) {
                    call.process = Some(*id);
                }
                continue;
            }
            ([name, Punctuation(':'), Literal(text), Punctuation(',' | '}'), ..], 2) => {
                let name = match name {
                    Word(name) => *name,
                    Literal(Some(name)) => name.as_str(),
                    _ => continue,
                };
                match (name, calls.last_mut()) {
                    ("cmd" | "command" | "path", _) => text,
                    ("workdir", Some(call)) => {
                        call.folder.clone_from(text);
                        continue;
                    }
                    _ => continue,
                }
            }
            _ => {
                let opens_call = index >= 3 && tokens[index - 3] == Word("tools");
                match token {
                    Punctuation('(' | '{' | '[') if depth > 0 || opens_call => depth += 1,
                    Punctuation(')' | '}' | ']') => depth = depth.saturating_sub(1),
                    _ => {}
                }
                continue;
            }
        };
        if let Some(call) = calls.last_mut().filter(|call| call.argument.is_none()) {
            call.argument.clone_from(argument);
        }
    }
    calls
}

fn tokens(script: &str) -> Vec<Token<'_>> {
    let is_word = |c: char| c.is_alphanumeric() || matches!(c, '_' | '$');
    let (mut tokens, mut rest) = (Vec::new(), script.trim_start());
    while let Some(next) = rest.chars().next() {
        let after = &rest[next.len_utf8()..];
        rest = match next {
            '/' if after.starts_with('/') => after.split_once('\n').map_or("", |(_, rest)| rest),
            '/' if after.starts_with('*') => {
                after[1..].split_once("*/").map_or("", |(_, rest)| rest)
            }
            '"' | '\'' | '`' => {
                let (text, rest) = literal(after, next);
                tokens.push(Token::Literal(text));
                rest
            }
            _ if is_word(next) => {
                let (word, rest) = rest.split_at(rest.find(|c| !is_word(c)).unwrap_or(rest.len()));
                tokens.push(Token::Word(word));
                rest
            }
            _ => {
                tokens.push(Token::Punctuation(next));
                after
            }
        }
        .trim_start();
    }
    tokens
}

/// Reads a string up to its closing `quote`; returns its value and what follows.
fn literal(source: &str, quote: char) -> (Option<String>, &str) {
    let (mut units, mut computed) = (Vec::new(), false);
    let mut chars = source.chars();
    while let Some(next) = chars.next() {
        let value = match next {
            _ if next == quote => {
                return ((!computed).then(|| String::from_utf16_lossy(&units)), chars.as_str());
            }
            // Not a string after all, but a quote in a regular expression.
            '\n' if quote != '`' => break,
            '\\' => match chars.next() {
                Some('n') => '\n',
                Some('t') => '\t',
                Some('r') => '\r',
                Some('0') => '\0',
                Some('b') => '\x08',
                Some('f') => '\x0c',
                Some('\n') | None => continue,
                Some(kind @ ('u' | 'x')) => {
                    let Some((code, rest)) = code_point(chars.as_str(), kind) else { continue };
                    chars = rest.chars();
                    match char::from_u32(code) {
                        Some(value) => value,
                        None => {
                            units.extend(u16::try_from(code));
                            continue;
                        }
                    }
                }
                Some(other) => other,
            },
            _ => {
                computed |= quote == '`' && next == '$' && chars.as_str().starts_with('{');
                next
            }
        };
        units.extend_from_slice(value.encode_utf16(&mut [0; 2]));
    }
    (None, chars.as_str())
}

/// The number in `\xNN`, `\uNNNN` or `\u{N…}`, and what follows it.
fn code_point(source: &str, kind: char) -> Option<(u32, &str)> {
    let (digits, rest) = match source.strip_prefix('{') {
        Some(braced) => {
            let end = braced.bytes().take(7).position(|byte| byte == b'}')?;
            (&braced[..end], &braced[end + 1..])
        }
        None => source.split_at_checked(if kind == 'x' { 2 } else { 4 })?,
    };
    Some((u32::from_str_radix(digits, 16).ok()?, rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(script: &str, expected: &[(&str, Option<&str>)]) {
        let calls = calls(script);
        let found: Vec<_> =
            calls.iter().map(|call| (call.tool, call.argument.as_deref())).collect();
        assert_eq!(found, expected);
    }

    #[test]
    fn literal_arguments_are_read_in_any_quoting() {
        check(
            r#"text(await tools.exec_command({"cmd": "echo \"a\"\n"}));"#,
            &[("exec_command", Some("echo \"a\"\n"))],
        );
        check(
            "await Promise.all([tools.exec_command({env: {cmd: 'no'}, cmd: 'ls'}), tools.apply_patch(`p\nq`)])",
            &[("exec_command", Some("ls")), ("apply_patch", Some("p\nq"))],
        );
        check(
            r"tools.exec_command({cmd: '\ud83d\ude00\u{e9}\x41'})",
            &[("exec_command", Some("😀éA"))],
        );
    }

    #[test]
    fn computed_arguments_are_not_guessed() {
        for argument in ["{cmd: `rm ${x}`}", "{cmd: 'rm ' + x}", "{cmd}", "'a' + b"] {
            check(
                &format!("tools.exec_command({argument}); f({{cmd: 'other'}})"),
                &[("exec_command", None)],
            );
        }
    }

    #[test]
    fn a_mention_is_not_a_call() {
        check("// tools.a('x')\n/* tools.b('y') */ text(\"tools.c('z')\")", &[]);
        check("s.split(/'/)\ntools.d('w')", &[("d", Some("w"))]);
    }
}
