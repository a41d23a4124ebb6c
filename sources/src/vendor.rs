//! Who the vendors are, and where they keep their history.

use std::{
    collections::HashMap,
    ffi::OsString,
    path::{Path, PathBuf},
};

use crate::{Format, Source};

/// The folders of a home in which only one system keeps things, and whether it is this one.
const SYSTEM_FOLDERS: [(&str, bool); 2] =
    [("Library/Application Support", cfg!(target_os = "macos")), ("AppData", cfg!(windows))];

/// The maker of a coding agent.
pub struct Vendor {
    /// The agent's name in Annals.
    pub agent: &'static str,
    /// What people call it.
    pub title: &'static str,
    /// The kinds of file it writes. The first that fits a file reads it.
    pub formats: &'static [&'static Format],
    /// The names of the files that it writes into a project's own folder.
    pub workspace_files: &'static [&'static str],
    /// Whether to look into a folder, given its path below one of the vendor's locations.
    pub enters: fn(&Path) -> bool,
    pub(crate) locations: fn(&Environment) -> Vec<PathBuf>,
    /// With `{id}` for the session's id. Empty if there is none.
    pub(crate) resume_command: &'static str,
    /// Whether that command can take up a session that this version of the program wrote.
    pub(crate) can_resume: fn(&str) -> bool,
}

/// What decides where history is kept.
#[derive(Clone, Debug, Default)]
pub struct Environment {
    /// The person's home folder.
    pub home: Option<PathBuf>,
    /// The environment variables.
    pub variables: HashMap<String, OsString>,
}

/// A file or folder in which a vendor keeps history.
#[derive(Clone)]
pub struct Location {
    /// Whose it is.
    pub vendor: &'static Vendor,
    /// Where it would be.
    pub path: PathBuf,
}

impl Environment {
    /// The path in a variable. An empty variable is unset.
    pub(crate) fn path(&self, variable: &str) -> Option<PathBuf> {
        self.expand(self.variables.get(variable)?)
    }

    /// `path` with a leading `~` expanded, unless it is empty.
    pub fn expand(&self, path: impl AsRef<Path>) -> Option<PathBuf> {
        let path = path.as_ref();
        match (path.strip_prefix("~"), &self.home) {
            (Ok(rest), Some(home)) => Some(home.join(rest)),
            _ => (!path.as_os_str().is_empty()).then(|| path.into()),
        }
    }

    pub(crate) fn in_home(&self, path: &str) -> Option<PathBuf> {
        Some(self.home.as_ref()?.join(path))
    }

    /// `path` under the folder for programs' settings, as Linux, macOS and Windows each have it:
    /// a home may be a copy from any of them.
    pub(crate) fn in_config(&self, path: &str) -> Vec<PathBuf> {
        let roots = [
            self.path("XDG_CONFIG_HOME").or(self.in_home(".config")),
            self.in_home("Library/Application Support"),
            self.path("APPDATA").or(self.in_home("AppData/Roaming")),
        ];
        roots.into_iter().flatten().map(|root| root.join(path)).collect()
    }

    /// The same under the folder for programs' data.
    pub(crate) fn in_data(&self, path: &str) -> Vec<PathBuf> {
        let roots = [
            self.path("XDG_DATA_HOME").or(self.in_home(".local/share")),
            self.in_home("Library/Application Support"),
            self.path("LOCALAPPDATA").or(self.in_home("AppData/Local")),
            self.path("APPDATA").or(self.in_home("AppData/Roaming")),
        ];
        roots.into_iter().flatten().map(|root| root.join(path)).collect()
    }

    /// Everywhere that any vendor would keep history, on any system.
    pub fn locations(&self) -> Vec<Location> {
        let of = |&vendor: &&'static Vendor| {
            (vendor.locations)(self).into_iter().map(move |path| Location { vendor, path })
        };
        crate::VENDORS.iter().flat_map(of).collect()
    }

    /// Whether `location` is where only another operating system would keep history.
    pub fn is_foreign(&self, location: &Location) -> bool {
        SYSTEM_FOLDERS.iter().any(|(folder, is_ours)| {
            !is_ours && self.in_home(folder).is_some_and(|root| location.path.starts_with(root))
        })
    }
}

impl Vendor {
    /// What a vendor is unless it says otherwise.
    pub(crate) const USUAL: Self = Self {
        agent: "",
        title: "",
        formats: &[],
        workspace_files: &[],
        enters: |_| true,
        locations: |_| Vec::new(),
        resume_command: "",
        can_resume: |_| true,
    };

    /// What a file in one of this vendor's own locations is.
    pub fn identify(&self, path: &Path) -> Option<Source> {
        self.formats.iter().find_map(|format| format.source(path))
    }

    /// The command with which the vendor's program takes a session up again, if it has one.
    pub fn resume_command(&self, source_id: &str, version: Option<&str>) -> Option<String> {
        // The id comes from a file, and people paste this into a shell.
        let plain = source_id.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'));
        let is_safe = plain && !source_id.starts_with('-') || !self.resume_command.contains("{id}");
        (is_safe && !self.resume_command.is_empty() && version.is_none_or(self.can_resume))
            .then(|| self.resume_command.replace("{id}", source_id))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn environment(variables: &[(&str, &str)]) -> Environment {
        let variables = variables.iter().map(|&(name, value)| (name.into(), value.into()));
        Environment { home: Some("/h".into()), variables: variables.collect() }
    }

    fn locations(variables: &[(&str, &str)]) -> Vec<String> {
        let locations = environment(variables).locations();
        locations.iter().map(|found| found.path.display().to_string()).collect()
    }

    #[test]
    fn vendors_variables_move_their_locations() {
        assert_eq!(
            locations(&[("CODEX_HOME", "")])[..3],
            ["/h/.claude/projects", "/h/.config/claude/projects", "/h/.codex/sessions"]
        );
        assert_eq!(
            locations(&[("CLAUDE_CONFIG_DIR", "/a, ~/b"), ("CODEX_HOME", "~/c")])[..5],
            [
                "/a/projects",
                "/h/b/projects",
                "/h/c/sessions",
                "/h/c/archived_sessions",
                "/h/c/session_index.jsonl"
            ]
        );
    }

    #[test]
    fn settings_are_looked_for_where_each_system_has_them() {
        assert_eq!(
            environment(&[("XDG_CONFIG_HOME", "/x")]).in_config("A"),
            ["/x/A", "/h/Library/Application Support/A", "/h/AppData/Roaming/A"].map(PathBuf::from)
        );
    }

    #[test]
    fn an_id_that_a_shell_would_interpret_gets_no_resume_command() {
        let vendor = &crate::codex::VENDOR;
        assert_eq!(vendor.resume_command("a-1", None).as_deref(), Some("codex resume a-1"));
        assert_eq!(vendor.resume_command("a; reboot", None), None);
        assert_eq!(vendor.resume_command("--yolo", None), None);
        assert_eq!(Vendor::USUAL.resume_command("a-1", None), None);
    }
}
