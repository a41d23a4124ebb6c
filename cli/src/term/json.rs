//! JSON that is safe to print: the controls that JSON lets through are escaped as well.

use std::io::{self, Write};

use annals_domain::text::acts_on_terminal;
use serde::Serialize;
use serde_json::{Serializer, ser::Formatter};

struct Escaping;

impl Formatter for Escaping {
    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        writer: &mut W,
        fragment: &str,
    ) -> io::Result<()> {
        if fragment.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
            return writer.write_all(fragment.as_bytes());
        }
        let mut start = 0;
        for (index, control) in fragment.match_indices(acts_on_terminal) {
            writer.write_all(&fragment.as_bytes()[start..index])?;
            control.encode_utf16().try_for_each(|unit| write!(writer, "\\u{unit:04x}"))?;
            start = index + control.len();
        }
        writer.write_all(&fragment.as_bytes()[start..])
    }
}

pub(super) fn write(writer: impl Write, value: &impl Serialize) -> io::Result<()> {
    Ok(value.serialize(&mut Serializer::with_formatter(writer, Escaping))?)
}

#[cfg(test)]
mod tests {
    #[test]
    fn controls_are_escaped_and_read_back_as_they_were() {
        let (text, mut json) = ("é\x1b[2J\u{9b}2J\x7f", Vec::new());
        super::write(&mut json, &text).unwrap();
        assert_eq!(str::from_utf8(&json).unwrap(), r#""é\u001b[2J\u009b2J\u007f""#);
        assert_eq!(serde_json::from_slice::<String>(&json).unwrap(), text);
    }
}
