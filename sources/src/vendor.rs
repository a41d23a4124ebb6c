//! Everything that Annals knows about one coding agent's history.

use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::{Environment, Files, Format, Source};

/// A coding agent from another maker.
pub struct Vendor {
    /// The name under which its sessions are recorded, such as `claude-code`.
    pub name: &'static str,
    /// Other names that users may type for it, such as that of its program.
    pub aliases: &'static [&'static str],
    /// The name to display, such as `Claude Code`.
    pub title: &'static str,
    /// The CSS colour that marks its sessions on the pages. `None` is the colour of text.
    pub colour: Option<&'static str>,
    /// The kinds of file that it writes. The first that matches a file reads it.
    pub formats: &'static [&'static Format],
    /// The names of the history files that it writes into a project's own folder.
    pub workspace_files: &'static [&'static str],
    /// Whether to search a folder, given its path below one of the vendor's locations.
    pub enters: fn(&Path) -> bool,
    pub(crate) locations: fn(&Environment) -> Vec<PathBuf>,
    /// The rule by which it deletes the history in one of its locations, if it does.
    pub(crate) retention: fn(&Location, &dyn Files) -> Option<Retention>,
    /// The command that resumes a session, with `{id}` for the session's id. Empty if there is none.
    pub(crate) resume_command: &'static str,
    /// Whether that command can resume a session written by this version of the program.
    pub(crate) can_resume: fn(&str) -> bool,
}

/// A file or folder in which a vendor keeps history.
#[derive(Clone)]
pub struct Location {
    /// The vendor that writes there.
    pub vendor: &'static Vendor,
    /// Its path, which need not exist.
    pub path: PathBuf,
}

impl Vendor {
    /// The defaults, for struct update syntax.
    pub(crate) const DEFAULT: Self = Self {
        name: "",
        aliases: &[],
        title: "",
        colour: None,
        formats: &[],
        workspace_files: &[],
        enters: |_| true,
        locations: |_| Vec::new(),
        retention: |_, _| None,
        resume_command: "",
        can_resume: |_| true,
    };

    /// Identifies a file in one of this vendor's locations by its path.
    pub fn identify(&self, path: &Path) -> Option<Source> {
        self.formats.iter().find_map(|format| format.source(path))
    }

    /// The command that resumes a session in the vendor's program, if there is one.
    pub fn resume_command(&self, source_id: &str, version: Option<&str>) -> Option<String> {
        // The id comes from a file, and people paste this into a shell.
        let plain = source_id.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'));
        let is_safe = plain && !source_id.starts_with('-') || !self.resume_command.contains("{id}");
        (is_safe && !self.resume_command.is_empty() && version.is_none_or(self.can_resume))
            .then(|| self.resume_command.replace("{id}", source_id))
    }
}

/// A vendor's rule for deleting the history in one location.
#[derive(Debug, PartialEq, Serialize)]
pub struct Retention {
    /// The vendor's name.
    pub agent: &'static str,
    /// The name to display.
    #[serde(skip)]
    pub title: &'static str,
    /// Sessions older than this are deleted.
    pub max_days: Option<f64>,
    /// Only this many of the newest sessions are kept.
    pub max_sessions: Option<u64>,
    /// Whether the user has left the vendor's default.
    pub is_default: bool,
    /// The file in which the rule can be changed, if there is one.
    pub settings_file: Option<String>,
    /// What to put there to keep everything.
    pub remedy: Option<&'static str>,
}
