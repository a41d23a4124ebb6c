//! The result of an import, and the notes that it stores about each source.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    path::Path,
};

use annals_domain::{Fact, SessionId, Timestamp};
use annals_sources::{Context, ReadOutput, count_unknown};
use serde::{Deserialize, Serialize};

use crate::HistoryFile;

/// A file that is not history at all would otherwise have a problem on every line.
const MAX_LINES_NAMED: usize = 100;

/// The result of an import.
#[derive(Default, Serialize)]
pub struct Report {
    /// The history files found.
    pub files: usize,
    /// How many of those were new or had changed.
    pub files_read: usize,
    /// The events added.
    pub events: usize,
    /// What could not be read.
    pub problems: Vec<Problem>,
    /// Records of types that no reader knows, counted by type. The originals keep them.
    pub unknown: BTreeMap<String, u64>,
    /// Files that were shortened or edited since they were last read.
    pub rewritten: Vec<String>,
    /// Files that end in an unfinished record, which is read once it is complete.
    pub unfinished: Vec<String>,
    /// Files that were left out as renamed copies of forgotten sessions.
    #[serde(skip)]
    pub forgotten_copies: Vec<String>,
    /// Files that are put off until it is known whether their project is excluded.
    #[serde(skip)]
    pub held: Vec<HistoryFile>,
}

/// Something that could not be read.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Problem {
    /// The file or folder.
    pub path: String,
    /// The line, from 1, unless the problem is with the whole file.
    pub line: Option<i64>,
    /// What is wrong.
    pub reason: String,
}

impl Problem {
    pub(crate) fn unreadable(path: &Path, cause: &io::Error) -> Self {
        let reason = match cause.kind() {
            io::ErrorKind::FileTooLarge | io::ErrorKind::Unsupported => cause.to_string(),
            io::ErrorKind::PermissionDenied => {
                format!("{cause}; make it readable and import again")
            }
            _ if cause.raw_os_error().is_some() => cause.to_string(),
            _ => format!("cut short or damaged ({cause}); it is read again when it changes"),
        };
        Self { path: path.display().to_string(), line: None, reason }
    }
}

impl Report {
    pub(crate) fn add_notes(&mut self, path: &str, notes: &SourceNotes) {
        self.problems.extend(notes.problems(path));
        notes
            .unknown
            .iter()
            .for_each(|(name, count)| count_unknown(&mut self.unknown, name, *count));
    }

    /// Adds the result of importing other files.
    pub fn merge(&mut self, other: Self) {
        self.files += other.files;
        self.files_read += other.files_read;
        self.events += other.events;
        self.held.extend(other.held);
        self.forgotten_copies.extend(other.forgotten_copies);
        self.problems.extend(other.problems);
        other
            .unknown
            .iter()
            .for_each(|(name, count)| count_unknown(&mut self.unknown, name, *count));
        self.rewritten.extend(other.rewritten);
        self.unfinished.extend(other.unfinished);
    }
}

/// The problems found in one source, and other facts about it. Stored with its cursor.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct SourceNotes {
    bad_lines: Vec<(i64, String)>,
    more_bad_lines: u64,
    unknown: BTreeMap<String, u64>,
    /// When this revision was found to have replaced another.
    pub rewritten_at: Option<Timestamp>,
    /// The sessions that it started.
    pub sessions: BTreeSet<SessionId>,
    pub context: Context,
    /// The digest of the exclusions under which part of it was skipped.
    #[serde(rename = "screened_by")]
    pub excluded_by: Option<String>,
}

impl SourceNotes {
    pub fn parse(stored: &str) -> Self {
        serde_json::from_str(stored).unwrap_or_default()
    }

    /// Forgets earlier problems, for a file that is read in full each time.
    pub fn clear_faults(&mut self) {
        (self.bad_lines, self.more_bad_lines, self.unknown) = Default::default();
    }

    pub fn add(&mut self, reading: &ReadOutput) {
        let starts =
            reading.events.iter().filter(|it| matches!(it.fact, Fact::SessionStarted { .. }));
        self.sessions.extend(starts.map(|event| event.session));
        let room = MAX_LINES_NAMED.saturating_sub(self.bad_lines.len()).min(reading.problems.len());
        self.bad_lines.extend_from_slice(&reading.problems[..room]);
        self.more_bad_lines += (reading.problems.len() - room) as u64;
        reading
            .unknown
            .iter()
            .for_each(|(name, count)| count_unknown(&mut self.unknown, name, *count));
    }

    fn problems(&self, path: &str) -> impl Iterator<Item = Problem> {
        let named = self
            .bad_lines
            .iter()
            .map(|(line, reason)| (Some(*line).filter(|line| *line > 0), reason.clone()));
        let rest = (self.more_bad_lines > 0)
            .then(|| (None, format!("{} more lines could not be read", self.more_bad_lines)));
        named.chain(rest).map(move |(line, reason)| Problem { path: path.into(), line, reason })
    }
}
