//! Removing Bash's quoting from a word.

use std::collections::BTreeMap;

use tree_sitter::Node;

use super::{PIPE_FILE, UNKNOWN, Word};

pub fn source<'a>(node: Node, text: &'a str) -> &'a str {
    text.get(node.start_byte()..node.end_byte().min(text.len())).unwrap_or_default()
}

/// The variables whose values a line has spelt out so far.
pub type Variables = BTreeMap<String, Word>;

pub fn word(node: Node, text: &str) -> Word {
    expanded(node, text, &Variables::new())
}

/// The word with the values of `variables` in their places.
pub fn expanded(node: Node, text: &str, variables: &Variables) -> Word {
    let mut word = Word::default();
    expand(&mut word, node, text, variables);
    word
}

/// Adds what `node` says to `word`.
pub fn append(word: &mut Word, node: Node, text: &str) {
    expand(word, node, text, &Variables::new());
}

/// This stops at substitutions, so it recurses twice at most.
fn expand(word: &mut Word, node: Node, text: &str, variables: &Variables) {
    let written = source(node, text);
    let name = || written.trim_start().trim_start_matches(['$', '{']).trim_end_matches('}');
    if matches!(node.kind(), "simple_expansion" | "expansion")
        && let Some(value) = variables.get(name())
    {
        return if value.is_literal() {
            word.text += &value.text
        } else {
            word.push_expansion(&value.text)
        };
    }
    match node.kind() {
        "command_name" | "concatenation" | "translated_string" => {
            let mut cursor = node.walk();
            let mut parts = node.children(&mut cursor).peekable();
            while let Some(part) = parts.next() {
                if part.kind() != "$" || parts.peek().is_none_or(|next| next.kind() != "string") {
                    expand(word, part, text, variables);
                }
            }
        }
        "string" => {
            // Line ends are in no child, so the text between expansions is taken from the source.
            let mut from = node.start_byte() + usize::from(written.starts_with('"'));
            let between = |from, to| text.get(from..to).unwrap_or_default();
            for part in node.named_children(&mut node.walk()) {
                if part.kind() != "string_content" {
                    let space = source(part, text).len() - source(part, text).trim_start().len();
                    unescape(&mut word.text, between(from, part.start_byte() + space), "$`\"\\");
                    expand(word, part, text, variables);
                    from = part.end_byte();
                }
            }
            unescape(&mut word.text, between(from, node.end_byte().saturating_sub(1)), "$`\"\\");
        }
        "raw_string" => word.text.push_str(inside(written, "'")),
        "ansi_c_string" => unescape_ansi_c(&mut word.text, inside(written, "$'")),
        "simple_expansion" => word.push_expansion(written.trim_start()),
        "expansion" if written.trim_start() == "${HOME}" => word.push_expansion("${HOME}"),
        "expansion" | "command_substitution" | "arithmetic_expansion" | "array" | "``" => {
            word.push_expansion(UNKNOWN);
        }
        "process_substitution" => word.text.push_str(PIPE_FILE),
        _ if is_windows_path(written) && word.text.is_empty() => word.text.push_str(written),
        _ => unescape(&mut word.text, written, ""),
    }
}

pub fn is_windows_path(text: &str) -> bool {
    matches!(text.as_bytes(), [b'.', b'\\', b'A'..=b'z', ..] | [b'A'..=b'Z', b':', b'\\', ..])
}

fn inside<'a>(quoted: &'a str, opening: &str) -> &'a str {
    let rest = quoted.strip_prefix(opening).unwrap_or(quoted);
    rest.strip_suffix('\'').unwrap_or(rest)
}

/// Drops the backslash before any of `special`, or before anything if that is empty.
pub fn unescape(out: &mut String, text: &str, special: &str) {
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        match (c, if c == '\\' { chars.next() } else { None }) {
            (_, Some('\n')) => {}
            (_, Some(next)) if special.is_empty() || special.contains(next) => out.push(next),
            (_, next) => out.extend([c].into_iter().chain(next)),
        }
    }
}

fn unescape_ansi_c(out: &mut String, mut text: &str) {
    while let Some((before, after)) = text.split_once('\\') {
        out.push_str(before);
        let (skip, radix, most) = match after.chars().next() {
            Some('x') => (1, 16, 2),
            Some('u') => (1, 16, 4),
            Some('U') => (1, 16, 8),
            Some('0'..='7') => (0, 8, 3),
            Some(c) => {
                out.push(match c {
                    'n' => '\n',
                    't' => '\t',
                    'a' | 'b' | 'e' | 'f' | 'r' | 'v' => '\u{fffd}',
                    _ => c,
                });
                text = &after[c.len_utf8()..];
                continue;
            }
            None => return,
        };
        let digits = after[skip..].chars().take(most).take_while(|c| c.is_digit(radix)).count();
        let code = u32::from_str_radix(&after[skip..skip + digits], radix);
        out.extend(code.ok().and_then(char::from_u32));
        text = &after[skip + digits..];
    }
    out.push_str(text);
}

/// The code of each substitution in `text`, in a place where quotes are literal, such as a
/// here-document.
///
/// The grammar overlooks some of these, and merges neighbouring backticks.
pub fn substitutions(text: &str) -> Vec<String> {
    let (bytes, mut found, mut index) = (text.as_bytes(), Vec::new(), 0);
    while index < bytes.len() {
        match bytes[index..] {
            [b'\\', ..] => index += 1,
            [b'`', ..] => {
                let (end, mut code) = (closing(bytes, index + 1, b'`'), String::new());
                unescape(&mut code, &text[index + 1..end], "$`\\");
                found.push(code);
                index = end;
            }
            [b'$', b'(', next, ..] if next != b'(' => {
                let end = closing(bytes, index + 2, b')');
                found.push(text[index + 2..end].into());
                index = end;
            }
            _ => {}
        }
        index += 1;
    }
    found
}

/// Where `closer` ends what was opened just before `index`, or else the end.
fn closing(bytes: &[u8], mut index: usize, closer: u8) -> usize {
    let (mut depth, mut quote) = (0, None);
    while let Some(&byte) = bytes.get(index) {
        match (byte, quote) {
            (b'\\', None | Some(b'"')) => index += 1,
            (_, Some(open)) => quote = quote.filter(|_| byte != open),
            _ if byte == closer && depth == 0 => return index,
            _ if closer == b'`' => {}
            (b'\'' | b'"', _) => quote = Some(byte),
            (b'(', _) => depth += 1,
            (b')', _) => depth -= 1,
            _ => {}
        }
        index += 1;
    }
    bytes.len()
}
