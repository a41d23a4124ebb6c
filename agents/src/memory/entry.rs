//! One memory, as a line of Markdown.

use std::fmt;

use annals_domain::{SessionId, StreamId, StreamVersion, text};
use serde::Serialize;

const MAX_CHARS: usize = 600;
const LINK: &str = "[step](/steps/";

/// One memory.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct MemoryEntry {
    /// What is remembered.
    pub text: String,
    /// The steps that it came from. Empty if the user wrote it.
    pub sources: Vec<MemorySource>,
}

/// A permanent reference to a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct MemorySource {
    /// Its session.
    pub session: SessionId,
    /// Its stream.
    pub stream: StreamId,
    /// Its version in that stream.
    pub version: StreamVersion,
}

impl MemoryEntry {
    pub(crate) fn new(text: &str, sources: Vec<MemorySource>) -> Option<Self> {
        // Replaced by a space, since removing it could join the text on either side into a new
        // link.
        let text = text::one_line(&text.replace(LINK, " "), MAX_CHARS);
        (!text.is_empty()).then_some(Self { text, sources })
    }

    pub(super) fn parse(line: &str) -> Option<Self> {
        let rest = line.trim().strip_prefix(['-', '*', '+'])?.strip_prefix([' ', '\t'])?;
        Some(Self {
            text: rest.split(LINK).next()?.trim().into(),
            sources: MemorySource::all_in(rest),
        })
    }
}

/// The entry that an agent makes of `text`, and what is read back from its line.
#[cfg(fuzzing)]
pub fn written_and_read(text: &str) -> Option<(MemoryEntry, Option<MemoryEntry>)> {
    let sources = MemoryEntry::parse(text).map(|entry| entry.sources).unwrap_or_default();
    let written = MemoryEntry::new(text, sources)?;
    let read = MemoryEntry::parse(&written.to_string());
    Some((written, read))
}

impl MemorySource {
    pub(super) fn all_in(line: &str) -> Vec<Self> {
        let source = |link: &str| {
            let mut parts = link.split(['/', ' ', '"']).filter(|part| !part.is_empty());
            Some(Self {
                stream: parts.next()?.parse().ok()?,
                version: parts.next()?.parse().ok()?,
                session: parts.next()?.parse().ok()?,
            })
        };
        line.split(LINK).skip(1).filter_map(source).collect()
    }
}

impl fmt::Display for MemoryEntry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "- {}", self.text)?;
        self.sources
            .iter()
            .try_for_each(|it| write!(f, " {LINK}{}/{} \"{}\")", it.stream, it.version, it.session))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_cannot_pass_for_a_link() {
        let written = MemoryEntry::new("a [step](/st[step](/steps/eps/ b", Vec::new()).unwrap();
        assert_eq!(MemoryEntry::parse(&written.to_string()), Some(written));
    }
}
