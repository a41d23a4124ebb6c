//! Private keys in PEM armour, also where their lines are numbered, quoted or part of a diff.

use std::ops::Range;

use super::{Secret, run_end};

const MIN_LINE_BYTES: usize = 32;
/// Room for the headers of an encrypted key, or for what a tool puts before each line.
const MAX_GAP_BYTES: usize = 120;

pub(super) fn after_armour(text: &str, begin: Range<usize>) -> Option<Secret> {
    let mut at = run_end(text, begin.end, 40, |byte| byte.is_ascii_alphanumeric() || byte == b' ');
    if !text[begin.end..at].contains("PRIVATE KEY") {
        return None;
    }
    let bytes = text.as_bytes();
    let in_base64 = |byte: u8| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte);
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
    (!pieces.is_empty()).then_some(Secret { kind: "private key", pieces, public: 0 })
}
