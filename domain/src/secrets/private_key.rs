//! Private keys in PEM armour, also where their lines are numbered, quoted or part of a diff.

use std::ops::Range;

use super::{Secret, names, run_end};

const MIN_LINE_BYTES: usize = 32;
/// Room for the headers of an encrypted key, or for what a tool puts before each line.
const MAX_GAP_BYTES: usize = 120;

pub(super) fn after_armour(text: &str, begin: Range<usize>) -> Option<Secret> {
    let mut at = run_end(text, begin.end, 40, |byte| byte.is_ascii_alphanumeric() || byte == b' ');
    if !text[begin.end..at].contains("PRIVATE KEY") {
        return None;
    }
    let bytes = text.as_bytes();
    let (mut pieces, mut last_line, mut short) = (Vec::new(), at, None);
    while at < bytes.len() && at - last_line <= MAX_GAP_BYTES {
        if bytes[at..].starts_with(b"-----END") {
            pieces.extend(short.filter(|_| !pieces.is_empty()));
            break;
        }
        match bytes[at] {
            b'\\' if matches!(bytes.get(at + 1), Some(b'n' | b'r' | b't')) => at += 2,
            // A leading `+` may be a diff's, and a key must read the same with it and without.
            byte if byte == b'+' || !in_base64(byte) => at += 1,
            _ => {
                let run = at..run_end(text, at, usize::MAX, in_base64);
                at = run.end;
                if run.len() >= MIN_LINE_BYTES {
                    (last_line, short) = (run.end, None);
                    pieces.push(run);
                } else if !bytes[run.clone()].iter().all(u8::is_ascii_digit) {
                    short = short.or(Some(run));
                }
            }
        }
    }
    (!pieces.is_empty()).then(|| private_key(pieces).named(names::before(text, begin.start)))
}

/// The last lines of a key, as in the context of a diff.
pub(super) fn before_armour(text: &str, end: Range<usize>) -> Option<Secret> {
    let label = run_end(text, end.end, 40, |byte| byte.is_ascii_alphanumeric() || byte == b' ');
    if !text[end.end..label].contains("PRIVATE KEY") {
        return None;
    }
    let (mut pieces, mut stop) = (Vec::new(), end.start);
    let line_end = |before: usize| {
        let from = before.saturating_sub(MAX_GAP_BYTES);
        text.as_bytes()[from..before].iter().rposition(|byte| *byte == b'\n').map(|at| from + at)
    };
    while let Some(newline) = line_end(stop) {
        let line = text[..newline].trim_end_matches('\r');
        let start = line.len()
            - line.bytes().rev().take(MAX_GAP_BYTES).take_while(|byte| in_base64(*byte)).count();
        let start = line.len() - line[start..].trim_start_matches('+').len();
        let least = if pieces.is_empty() { 4 } else { MIN_LINE_BYTES };
        // Beyond another key's armour, every end would walk back over all that came before.
        if line.len() - start < least || text[newline..stop].contains("-----END ") {
            break;
        }
        pieces.push(start..line.len());
        stop = start;
    }
    pieces.reverse();
    let is_key = pieces.iter().any(|piece| piece.len() >= MIN_LINE_BYTES);
    is_key.then(|| private_key(pieces))
}

fn private_key(pieces: Vec<Range<usize>>) -> Secret {
    Secret { kind: "private key", pieces, name: None, public: 0 }
}

fn in_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"+/=".contains(&byte)
}
