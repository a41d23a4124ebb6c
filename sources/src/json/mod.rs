//! Lenient access to the fields of vendors' records.

mod records;

use annals_domain::{Image, Timestamp, text};
use base64::Engine;
use chrono::{DateTime, Datelike, FixedOffset, SubsecRound};
pub use records::{damage, is_complete};
pub(crate) use records::{embedded, for_each_record};
use serde_json::Value;
pub(crate) use serde_json_borrow::Value as Json;

/// No model call comes near this, and sums of it fit the database's integers.
const MAX_TOKENS: u64 = 1_000_000_000_000;
const MAX_IDENT_CHARS: usize = 200;
/// The log and bundles wrap a call's input, and are read by a parser that stops at 128 levels.
const MAX_INPUT_DEPTH: usize = 100;

/// Reading a field that is missing or has another type gives an empty value. Vendors change their
/// formats without notice, and one odd field must not lose the whole record.
pub(crate) trait Fields<'a> {
    fn str(&'a self, field: &'static str) -> &'a str;
    fn flag(&'a self, field: &'static str) -> bool;
    fn items(&'a self) -> &'a [Json<'a>];

    /// The field, unless it is empty.
    fn non_empty(&'a self, field: &'static str) -> Option<&'a str> {
        Some(self.str(field)).filter(|value| !value.is_empty())
    }
}

impl<'a> Fields<'a> for Json<'a> {
    fn str(&'a self, field: &'static str) -> &'a str {
        self.get(field).as_str().unwrap_or_default()
    }

    fn flag(&'a self, field: &'static str) -> bool {
        self.get(field).as_bool() == Some(true)
    }

    fn items(&'a self) -> &'a [Json<'a>] {
        self.as_array().unwrap_or_default()
    }
}

/// The first of `fields` that is not empty.
pub(crate) fn any_of<'a>(object: &'a Json<'a>, fields: &[&'static str]) -> Option<&'a str> {
    fields.iter().find_map(|field| object.non_empty(field))
}

/// Like [`any_of`], but gives an empty string if all are empty.
pub(crate) fn first_of<'a>(object: &'a Json<'a>, fields: &[&'static str]) -> &'a str {
    any_of(object, fields).unwrap_or_default()
}

/// The text of a string, of a block that has one, or of a list of such blocks.
pub(crate) fn text_of(content: &Json) -> String {
    let blocks = if content.is_array() { content.items() } else { std::slice::from_ref(content) };
    let texts = blocks.iter().filter_map(|block| block.as_str().or(block.non_empty("text")));
    Vec::from_iter(texts).join("\n")
}

/// A string as it is, and any other value as JSON.
pub(crate) fn to_text(value: &Json) -> String {
    match value {
        Json::Null => String::new(),
        Json::Str(text) => text.to_string(),
        other => sorted(other.into()).to_string(),
    }
}

#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not a token count, so this call's usage is left out")]
pub(crate) struct BadCount(&'static str);

/// A token count; a missing one is 0.
pub(crate) fn count(usage: &Json, field: &'static str) -> Result<u64, BadCount> {
    let count = match usage.get(field) {
        Json::Null => Some(0),
        Json::Str(digits) => digits.trim().parse().ok(),
        number => number.as_u64().or_else(|| {
            number.as_f64().filter(|n| *n >= 0.0 && n.fract() == 0.0).map(|n| n as u64)
        }),
    };
    count.filter(|&count| count <= MAX_TOKENS).ok_or(BadCount(field))
}

/// A number, which may be in quotes.
pub(crate) fn number(value: &Json) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.trim().parse().ok())
}

/// An RFC 3339 time (UTC if it names no zone), or seconds or milliseconds since 1970.
pub(crate) fn time(value: &Json) -> Option<Timestamp> {
    const FIRST_MILLIS: f64 = 1e11;
    let time = match value.as_str().map(str::trim) {
        Some(text) => DateTime::parse_from_rfc3339(text)
            .ok()
            .or_else(|| {
                let lenient = |text: &str| text.parse::<DateTime<FixedOffset>>().ok();
                lenient(text).or_else(|| lenient(&format!("{text}Z")))
            })
            .map(|time| time.to_utc()),
        None => {
            let number = value.as_f64()?;
            let millis = if number < FIRST_MILLIS { number * 1000.0 } else { number };
            DateTime::from_timestamp_millis(millis as i64)
        }
    };
    time.filter(is_plausible).map(|time| time.trunc_subsecs(6))
}

/// No agent kept history before 2023. A time outside these years is a placeholder, a duration or
/// the work of a wrong clock.
pub fn is_plausible(time: &Timestamp) -> bool {
    (2023..2100).contains(&time.year())
}

/// Makes an id or name safe to store permanently: one line of limited length.
pub(crate) fn ident(name: &str) -> String {
    text::one_line(name, MAX_IDENT_CHARS)
}

pub(crate) fn image(media_type: &str, base64: &str) -> Option<Image> {
    let bytes = base64::engine::general_purpose::STANDARD.decode(base64).ok()?;
    Some(Image { media_type: ident(media_type), bytes, blob: None })
}

/// The picture in a `data:` URL.
pub(crate) fn image_in_url(url: &str) -> Option<Image> {
    let (media_type, data) = url.strip_prefix("data:")?.split_once(";base64,")?;
    image(media_type, data)
}

/// The text between `<tag>` and `</tag>`.
pub(crate) fn tagged<'a>(text: &'a str, tag: &str) -> Option<&'a str> {
    let (_, rest) = text.split_once(&format!("<{tag}>"))?;
    Some(rest.split_once(&format!("</{tag}>")).map_or(rest, |(inside, _)| inside))
}

/// Sorts the keys of every object in `value`, so that equal values serialise equally.
pub(crate) fn sorted(mut value: Value) -> Value {
    value.sort_all_objects();
    value
}

/// Prepares a call's input for the log: [`sorted`], or as text if it is too deep to be parsed
/// again.
pub(crate) fn storable_input(input: Value) -> Value {
    fn fits(value: &Value, room: usize) -> bool {
        match value {
            Value::Array(items) => room > 0 && items.iter().all(|it| fits(it, room - 1)),
            Value::Object(fields) => room > 0 && fields.values().all(|it| fits(it, room - 1)),
            _ => true,
        }
    }
    let input = sorted(input);
    if fits(&input, MAX_INPUT_DEPTH) { input } else { input.to_string().into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_read_in_their_usual_spellings() {
        let expected = DateTime::from_timestamp(1_772_359_200, 0);
        for json in [
            r#""2026-03-01T10:00:00Z""#,
            r#""2026-03-01T11:00:00.0000001+01:00""#,
            r#""2026-03-01 10:00:00""#,
            r#""2026-03-01T11:00:00+0100""#,
            "1772359200",
            "1772359200000",
        ] {
            assert_eq!(time(&serde_json::from_str(json).unwrap()), expected, "{json}");
        }
        for json in ["1e300", "0", "78249.5", "2e10", r#""0001-01-01T00:00:00Z""#] {
            assert_eq!(time(&serde_json::from_str(json).unwrap()), None, "{json}");
        }
    }

    #[test]
    fn a_count_is_a_whole_number_of_plausible_size() {
        let read = |json| count(&serde_json::from_str(json).unwrap(), "n").ok();
        assert_eq!([r#"{"n":7}"#, r#"{"n":7.0}"#, r#"{"n":"7"}"#].map(read), [Some(7); 3]);
        assert_eq!(read("{}"), Some(0));
        assert_eq!([r#"{"n":-1}"#, r#"{"n":1e18}"#, r#"{"n":[]}"#].map(read), [None; 3]);
    }
}
