//! The erasable part of an event: anything that a user, model or tool wrote, paths included.

use std::borrow::Cow;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

/// What was written. [`Fact`](crate::Fact) says what the fields mean for each kind of event.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Content {
    /// What the event is about: a command, a path, a name.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub subject: String,
    /// The body: a prompt, a reply, an output, a diff.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub text: String,
    /// A tool's input as the vendor gave it.
    #[serde(skip_serializing_if = "Value::is_null", deserialize_with = "plain_json")]
    pub input: Value,
    /// Pictures that came with it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
    /// The blob that holds the full subject, text and input. If set, those fields are only a
    /// preview.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub whole: Option<BlobRef>,
    /// Set, with every other field empty, on a copy of content that had already been erased.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub withheld: bool,
}

/// A picture in a prompt or a tool's output.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Image {
    /// The type that the vendor gave, such as `image/png`. It is not trusted.
    pub media_type: String,
    /// The image's bytes before it is appended. The log moves them to a blob.
    #[serde(skip)]
    pub bytes: Vec<u8>,
    /// Where the log keeps it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub blob: Option<BlobRef>,
}

/// Bytes kept beside an event.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BlobRef {
    /// Their digest in hex, keyed with the event's salt.
    pub name: String,
    /// How many there are.
    pub size: u64,
    /// Unlike the name, this does not depend on the event, so copies can be compared.
    pub checksum: u64,
}

impl Image {
    /// Its length in bytes, wherever they are.
    pub fn size(&self) -> u64 {
        self.blob.as_ref().map_or(self.bytes.len() as u64, |blob| blob.size)
    }
}

impl Content {
    /// Content with only a body.
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// Content with only a subject.
    pub fn subject(subject: impl Into<String>) -> Self {
        Self { subject: subject.into(), ..Self::default() }
    }

    /// Every string in the content, without JSON escapes.
    pub fn strings(&self) -> Vec<&str> {
        self.named_strings().into_iter().map(|(_, string)| string).collect()
    }

    /// Like [`Self::strings`], each paired with the name of its argument, or with an empty name.
    pub(crate) fn named_strings(&self) -> Vec<(&str, &str)> {
        let mut strings = Vec::new();
        collect_strings("", &self.input, &mut strings);
        // A tool call's subject is usually one of its arguments.
        if !strings.iter().any(|(_, string)| *string == self.subject) {
            strings.insert(0, ("", &self.subject));
        }
        strings.push(("", &self.text));
        strings.retain(|(_, string)| !string.is_empty());
        strings
    }

    /// Drops the codes by which programs colour their output.
    pub fn drop_colour(&mut self) {
        self.rewrite(&|_, text| crate::text::without_colour(text));
    }

    /// Passes every string through `change`, and returns whether any changed.
    pub(crate) fn rewrite(&mut self, change: &Rewrite) -> bool {
        rewrite_string("", &mut self.subject, change)
            | rewrite_string("", &mut self.text, change)
            | rewrite_value("", &mut self.input, change)
    }

    /// The blobs that this content names.
    pub fn blobs(&self) -> impl Iterator<Item = &BlobRef> {
        self.images.iter().filter_map(|image| image.blob.as_ref()).chain(&self.whole)
    }
}

/// `serde_json` gives certain keys a private meaning, and fails on recorded input that has one.
fn plain_json<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Value, D::Error> {
    serde_json_borrow::Value::deserialize(deserializer).map(Into::into)
}

fn collect_strings<'a>(name: &'a str, value: &'a Value, strings: &mut Vec<(&'a str, &'a str)>) {
    match value {
        Value::String(string) => strings.push((name, string)),
        Value::Array(items) => items.iter().for_each(|item| collect_strings(name, item, strings)),
        Value::Object(fields) => {
            fields.iter().for_each(|(name, item)| collect_strings(name, item, strings));
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

/// Maps an argument's name and a string to its replacement. A borrowed result means no change.
type Rewrite<'f> = dyn for<'a> Fn(&str, &'a str) -> Cow<'a, str> + 'f;

fn rewrite_string(name: &str, string: &mut String, change: &Rewrite) -> bool {
    let Cow::Owned(changed) = change(name, string) else { return false };
    *string = changed;
    true
}

fn rewrite_value(name: &str, value: &mut Value, change: &Rewrite) -> bool {
    let mut changed = false;
    match value {
        Value::String(string) => changed = rewrite_string(name, string, change),
        Value::Array(items) => {
            items.iter_mut().for_each(|item| changed |= rewrite_value(name, item, change));
        }
        Value::Object(fields) => {
            for (mut name, mut item) in std::mem::take(fields) {
                changed |= rewrite_value(&name, &mut item, change);
                changed |= rewrite_string("", &mut name, change);
                fields.insert(name, item);
            }
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
    changed
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_input_reads_back() {
        let input = serde_json::json!({"$serde_json::private::RawValue": "oops", "n": [-1, 0.5]});
        let content = Content { input, ..Content::default() };
        let stored = serde_json::to_string(&content).unwrap();
        assert_eq!(serde_json::from_str::<Content>(&stored).unwrap(), content);
    }

    #[test]
    fn strings_reach_into_input_and_name_the_subject_once() {
        let input = serde_json::json!({"command": "ls \"a\"", "edits": [{"new": "x"}], "n": 1});
        let content = Content { input, ..Content::subject("ls \"a\"") };
        assert_eq!(content.strings(), ["ls \"a\"", "x"]);
    }
}
