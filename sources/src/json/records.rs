//! Parses JSON as vendors really write it: cut short, padded, or with several records on a line.

use std::borrow::Cow;

use super::Json;

#[derive(Debug, thiserror::Error)]
pub(crate) enum JsonError {
    #[error("nested more than 128 levels deep")]
    TooDeep,
    #[error("the JSON record stops short of its end")]
    CutShort,
    #[error("not valid JSON (column {0})")]
    Syntax(usize),
    #[error("valid JSON, but not an object")]
    NotAnObject,
}

/// Whether `bytes` are whole records, so that a last line can be read without its newline.
pub fn is_complete(bytes: &[u8]) -> bool {
    let mut any = false;
    for_each_record(bytes, |_| any = true).is_ok() && any
}

/// Describes what is wrong with a document, unless it is merely unfinished.
pub fn damage(bytes: &[u8]) -> Option<String> {
    let fault = for_each_record(bytes, |_| {}).err();
    fault.filter(|fault| !matches!(fault, JsonError::CutShort)).map(|fault| fault.to_string())
}

/// Parses JSON that is embedded in a string, such as a database cell or a call's arguments. Text
/// that is not an object stays a string.
pub(crate) fn embedded(text: &str) -> serde_json::Value {
    let mut object = None;
    let read = for_each_record(text.as_bytes(), |record| object = Some(record.into()));
    object.filter(|_| read.is_ok()).unwrap_or_else(|| text.into())
}

/// Calls `each` for the objects on a line, usually one, up to the first fault.
pub(crate) fn for_each_record(line: &[u8], mut each: impl FnMut(&Json)) -> Result<(), JsonError> {
    let line = match str::from_utf8(line) {
        Ok(line) => Cow::Borrowed(line),
        Err(_) => String::from_utf8_lossy(line),
    };
    let line = annals_domain::text::without_bom(&line);
    let Err((done, fault)) = parse(line, &mut each) else { return Ok(()) };
    if matches!(fault, JsonError::Syntax(_)) && parse(&repair(&line[done..]), &mut each).is_ok() {
        return Ok(());
    }
    // A writer that crashed in mid-line, and was resumed, puts its next record on the same line.
    if let Some(record) = last_object(&line[done..]) {
        let _ = parse(&repair(record), &mut each);
    }
    Err(fault)
}

/// The object at the end of `text`, if it follows a broken record and is not nested in one.
fn last_object(text: &str) -> Option<&str> {
    let text = text.trim_end();
    let (bytes, mut depth, mut in_string) = (text.as_bytes(), 0_usize, false);
    for (index, byte) in bytes.iter().enumerate().rev() {
        let is_escaped =
            || bytes[..index].iter().rev().take_while(|byte| **byte == b'\\').count() % 2 == 1;
        match byte {
            b'"' if !is_escaped() => in_string = !in_string,
            b'}' if !in_string => depth += 1,
            b'{' if !in_string => depth = depth.checked_sub(1)?,
            _ => {}
        }
        if depth == 0 {
            let before = text.get(..index)?.trim_end();
            return (*byte == b'{' && !before.is_empty() && !before.ends_with([':', ',', '[']))
                .then(|| &text[index..]);
        }
    }
    None
}

/// On failure, also returns how many bytes were read.
fn parse(text: &str, each: &mut impl FnMut(&Json)) -> Result<(), (usize, JsonError)> {
    let mut records = serde_json::Deserializer::from_str(text).into_iter::<Json>();
    loop {
        let done = records.byte_offset();
        let fault = match records.next() {
            None => return Ok(()),
            Some(Ok(record)) if record.is_object() => {
                each(&record);
                continue;
            }
            Some(Ok(_)) => JsonError::NotAnObject,
            Some(Err(error)) if error.is_eof() => JsonError::CutShort,
            Some(Err(error)) if error.to_string().starts_with("recursion limit") => {
                JsonError::TooDeep
            }
            Some(Err(error)) => JsonError::Syntax(error.column()),
        };
        return Err((done, fault));
    }
}

/// Repairs what JavaScript strings and crashed writers leave behind: half a surrogate pair becomes
/// U+FFFD, a raw control character in a string is escaped, and NUL padding is dropped.
fn repair(line: &str) -> String {
    let code_unit = |text: &str| {
        let digits = text.strip_prefix("\\u")?.get(..4)?;
        u16::from_str_radix(digits, 16).ok()
    };
    let mut mended = String::with_capacity(line.len());
    let (mut rest, mut in_string) = (line, false);
    while let Some(next) = rest.chars().next() {
        let mut length = next.len_utf8();
        let replacement = match (next, in_string) {
            ('\\', true) => match code_unit(rest) {
                Some(0xd800..=0xdbff) if matches!(code_unit(&rest[6..]), Some(0xdc00..=0xdfff)) => {
                    length = 12;
                    None
                }
                Some(0xd800..=0xdfff) => {
                    length = 6;
                    Some(Cow::from("\u{fffd}"))
                }
                _ => {
                    length += rest[1..].chars().next().map_or(0, char::len_utf8);
                    None
                }
            },
            ('"', _) => {
                in_string = !in_string;
                None
            }
            ('\0'..'\x20', true) => Some(format!("\\u{:04x}", u32::from(next)).into()),
            ('\0', false) => Some("".into()),
            _ => None,
        };
        mended.push_str(replacement.as_deref().unwrap_or(&rest[..length]));
        rest = &rest[length..];
    }
    mended
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::json::Fields;

    fn texts(line: &[u8]) -> Result<Vec<String>, String> {
        let mut texts = Vec::new();
        let read = for_each_record(line, |record| texts.push(record.str("t").to_owned()));
        read.map(|()| texts).map_err(|fault| fault.to_string())
    }

    #[test]
    fn odd_bytes_are_read() {
        let cases: [(&[u8], &str); 7] = [
            (b"\xef\xbb\xbf{\"t\":\"bom\"}\r", "bom"),
            (br#"{"t":"a\ud83d b\ude00 \ud83d\ude00"}"#, "a\u{fffd} b\u{fffd} \u{1f600}"),
            (br#"{"k\ud83d":1,"t":"\\ud83d\ud83d"}"#, "\\ud83d\u{fffd}"),
            (b"{\"t\":\"a\xff\xfeb\"}", "a\u{fffd}\u{fffd}b"),
            (br#"{"t":"a\u0000b"}"#, "a\0b"),
            (b"{\"t\":\"a\0\tb\"}", "a\0\tb"),
            (b"\0\0\0{\"t\":\"after padding\"}", "after padding"),
        ];
        for (line, expected) in cases {
            assert_eq!(texts(line), Ok(vec![expected.to_owned()]));
        }
    }

    #[test]
    fn records_that_share_a_line_are_each_read_once() {
        assert_eq!(texts(br#"{"t":"a"}{"t":"\ud83d"}"#), Ok(vec!["a".into(), "\u{fffd}".into()]));
        assert_eq!(texts(b" \r"), Ok(vec![]));
    }

    #[test]
    fn a_whole_record_after_a_torn_one_is_read_and_a_nested_one_is_not() {
        for (line, expected) in
            [(r#"{"t":"to{"t":"{whole\"}"}"#, &["{whole\"}"][..]), (r#"{"a":{"t":"in"}"#, &[])]
        {
            let mut texts = Vec::new();
            assert!(
                for_each_record(line.as_bytes(), |record| texts.push(record.str("t").to_owned()))
                    .is_err()
            );
            assert_eq!(texts, expected);
        }
    }

    #[test]
    fn faults_are_named() {
        let deep = format!(r#"{{"t":{}"#, "[".repeat(1_000_000));
        assert_eq!(texts(deep.as_bytes()).unwrap_err(), "nested more than 128 levels deep");
        assert_eq!(texts(br#"{"t":"a"#).unwrap_err(), "the JSON record stops short of its end");
        assert_eq!(texts(br#"{"t":oops}"#).unwrap_err(), "not valid JSON (column 6)");
        assert_eq!(texts(b"[1]").unwrap_err(), "valid JSON, but not an object");
    }

    #[test]
    fn no_proper_prefix_of_a_record_is_complete() {
        let line = "{\"a\":{\"t\":\"購}\\ud83d\\\"}\"},\"n\":12}".as_bytes();
        assert!(is_complete(line));
        assert!((0..line.len()).all(|cut| !is_complete(&line[..cut])));
    }
}
