//! Decoding text, shortening it, and making it safe for a text column, a terminal or a spreadsheet.

use std::borrow::Cow;

/// The byte order mark, which many Windows programs write at the start of a file.
pub const BOM: &str = "\u{feff}";

/// A file that is not valid text in any encoding that Annals reads.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("this is not UTF-8; save the file in that encoding")]
pub struct DecodeError {
    /// The first line with invalid bytes, counted from 1.
    pub line: usize,
}

/// Decodes the bytes of a file or a pipe: as UTF-16 if they start with its byte order mark, and
/// otherwise as UTF-8. The mark is removed, and invalid bytes become U+FFFD.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// Like [`decode`], but invalid bytes are an error.
pub fn decode_strict(bytes: &[u8]) -> Result<Cow<'_, str>, DecodeError> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) => Ok(text),
        (text, _, true) => {
            let valid = text.lines().take_while(|line| !line.contains('\u{fffd}'));
            Err(DecodeError { line: 1 + valid.count() })
        }
    }
}

/// Removes byte order marks from the start of text that is already decoded, such as one line of a
/// file or a pasted argument.
pub fn without_bom(text: &str) -> &str {
    text.trim_start_matches(BOM)
}

/// The longest start of `text` that has at most `max_bytes` and ends between characters.
pub fn clip(text: &str, max_bytes: usize) -> &str {
    &text[..text.floor_char_boundary(max_bytes)]
}

/// `text` on one line of at most `max_chars`: runs of white space and control characters become
/// one space, and a cut ends in `…`.
pub fn one_line(text: &str, max_chars: usize) -> String {
    // A fast path, since every imported record has several ids that pass through here.
    if text.len() <= max_chars && text.bytes().all(|byte| byte.is_ascii_graphic()) {
        return text.into();
    }
    let words = text.split(|c: char| c.is_whitespace() || c.is_control());
    let mut chars = words
        .filter(|word| !word.is_empty())
        .flat_map(|word| [' '].into_iter().chain(word.chars()))
        .skip(1);
    let mut line: String = chars.by_ref().take(max_chars).collect();
    if chars.next().is_some() {
        line.pop();
        line.truncate(line.trim_end().len());
        line.push('…');
    }
    line
}

/// `text` with NUL, which PostgreSQL's text refuses, replaced by U+FFFD.
pub fn without_nul(text: &str) -> String {
    text.replace('\0', "\u{fffd}")
}

/// Whether `text` has any escape sequence.
pub fn has_escape(text: &str) -> bool {
    memchr::memchr(b'\x1b', text.as_bytes()).is_some()
}

/// `text` without the escape sequences by which programs colour their output.
pub fn without_colour(text: &str) -> Cow<'_, str> {
    if !has_escape(text) {
        return text.into();
    }
    let mut parts = text.split('\x1b');
    let first = parts.next().unwrap_or_default();
    parts.fold(Cow::from(first), |mut plain, part| {
        let parameters = part
            .strip_prefix('[')
            .map(|rest| rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';'));
        match parameters.and_then(|rest| rest.strip_prefix(['m', 'K'])) {
            Some(rest) => plain.to_mut().push_str(rest),
            None => plain.to_mut().extend(["\x1b", part]),
        }
        plain
    })
}

/// Whether `c` could move the cursor, start an escape sequence or reorder the line.
pub fn acts_on_terminal(c: char) -> bool {
    c.is_control() && !matches!(c, '\n' | '\t')
        || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text` with colour codes dropped, and every other control made visible, so that it can
/// neither act nor hide anything.
pub fn safe(text: &str) -> Cow<'_, str> {
    if !text.contains(acts_on_terminal) {
        return text.into();
    }
    let text = without_colour(text);
    let (mut shown, mut rest) = (String::with_capacity(text.len()), &*text);
    while let Some((index, control)) = rest.char_indices().find(|(_, c)| acts_on_terminal(*c)) {
        shown.push_str(&rest[..index]);
        rest = &rest[index + control.len_utf8()..];
        match control {
            '\r' if rest.is_empty() || rest.starts_with('\n') => {}
            '\0'..'\x20' => shown.extend(char::from_u32(0x2400 + u32::from(control))),
            _ => shown.push('\u{fffd}'),
        }
    }
    shown.push_str(rest);
    shown.into()
}

/// `text` as a cell that a spreadsheet will not take for a formula.
pub fn spreadsheet_safe(text: &str) -> String {
    let text = safe(text);
    let is_formula = text.starts_with(['\t', '\n'])
        || text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    format!("{}{text}", if is_formula { "'" } else { "" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn utf_16_is_decoded_without_losing_a_character() {
        let text = "{\"name\": \"Zoë 購物 🛒\"}\r\n";
        let marked = format!("{BOM}{text}");
        let utf_16 =
            |order: fn(u16) -> [u8; 2]| Vec::from_iter(marked.encode_utf16().flat_map(order));
        for bytes in
            [text.into(), marked.clone().into(), utf_16(u16::to_le_bytes), utf_16(u16::to_be_bytes)]
        {
            assert_eq!(decode(&bytes), text);
            assert_eq!(decode_strict(&bytes).unwrap(), text);
        }
    }

    #[test]
    fn invalid_bytes_are_replaced_or_reported_with_their_line() {
        assert_eq!(decode(b"a\ncaf\xe9"), "a\ncaf\u{fffd}");
        assert_eq!(decode_strict(b"a\ncaf\xe9"), Err(DecodeError { line: 2 }));
    }

    #[test]
    fn only_colour_codes_are_dropped() {
        assert_eq!(without_colour("\x1b[1;31merror\x1b[m: \x1b[2J"), "error: \x1b[2J");
    }

    #[test]
    fn clip_never_splits_a_character() {
        assert_eq!(clip("a購物", 5), "a購");
        assert_eq!(clip("abc", 9), "abc");
    }

    #[test]
    fn one_line_folds_space_and_marks_a_cut() {
        assert_eq!(one_line("  fix\r\n\tthe\0cart ", 40), "fix the cart");
        assert_eq!(one_line("fix the cart", 12), "fix the cart");
        assert_eq!(one_line("fix the cart", 9), "fix the…");
        assert_eq!([7, 6].map(|max| one_line("call_12", max)), ["call_12", "call_…"]);
    }

    #[test]
    fn colour_is_dropped_and_other_controls_are_shown() {
        assert_eq!(safe("\x1b[1;31mred\x1b[0m\r\nnext\tcell"), "red\nnext\tcell");
        assert_eq!(safe("\x1b]0;title\x07\x1b[2J"), "␛]0;title␇␛[2J");
        assert_eq!(
            safe("shown\rhidden\0\x7f\u{9b}\u{202e}"),
            "shown␍hidden␀\u{fffd}\u{fffd}\u{fffd}"
        );
    }

    #[test]
    fn no_cell_starts_a_formula() {
        for text in ["=1+1", "+1", "-1", "@SUM(A1)", "  =1", "\t1"] {
            assert_eq!(spreadsheet_safe(text), format!("'{text}"));
        }
        assert_eq!(spreadsheet_safe("\x1b[0m=1"), "'=1");
        assert_eq!(spreadsheet_safe("a=1"), "a=1");
    }
}
