//! `settings.jsonc`.

mod catalogue;
mod diagnostics;
mod edit;
mod protective;

use std::path::{Path, PathBuf};

use annals_domain::pasted;

pub use self::{
    catalogue::{Setting, SettingKind},
    diagnostics::{DiagnosticsSettings, MemorySettings},
    edit::{ChangeError, Written, change_settings, no_such_setting, written_settings},
};
use crate::{
    Error, Paths,
    agents::AgentSettings,
    jsonc::{self, Document, Field},
};

const OFFLINE_MODE: &str = "privacy.offlineMode";
const IDLE_MINUTES: &str = "database.idleMinutes";
const TIMEZONE: &str = "report.timezone";
const EXTRA_FOLDERS: &str = "import.extraFolders";
const EXCLUDED_PROJECTS: &str = "import.excludedProjects";

/// What the person has chosen, with defaults for the rest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings {
    /// `privacy.offlineMode`: send, sync and download nothing.
    pub offline_mode: bool,
    /// `database.idleMinutes`: how long the private PostgreSQL may stay idle; 0 is for ever.
    pub idle_minutes: u64,
    /// `report.timezone`: the zone of reports, as written; `None` for the system's.
    pub timezone: Option<String>,
    /// `import.extraFolders`: where else to look for history. A leading `~` is left as written.
    pub extra_folders: Vec<PathBuf>,
    /// `import.excludedProjects`: folders whose sessions are not imported, written likewise.
    pub excluded_projects: Vec<PathBuf>,
    /// `agents.*`.
    pub agents: AgentSettings,
    /// `privacy.diagnosticsLevel` and `diagnostics.*`.
    pub diagnostics: DiagnosticsSettings,
    /// `memory.*`.
    pub memory: MemorySettings,
    /// Those of the last two groups that are wrong, and have their defaults, and misspelt privacy
    /// settings. They stop no command.
    pub faults: Vec<SettingFault>,
    /// Keys that mean nothing to this version. They are no error, as a newer one may know them.
    pub unknown_keys: Vec<String>,
}

/// A setting that cannot be used.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SettingFault {
    /// Its key.
    pub key: String,
    /// Its place, what is wrong, and how to put it right.
    pub message: String,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            offline_mode: false,
            idle_minutes: 60,
            timezone: None,
            extra_folders: Vec::new(),
            excluded_projects: Vec::new(),
            agents: Default::default(),
            diagnostics: DiagnosticsSettings::default(),
            memory: MemorySettings::default(),
            faults: Vec::new(),
            unknown_keys: Vec::new(),
        }
    }
}

impl Settings {
    /// Reads [`Paths::settings_file`]. A missing or empty file gives the defaults.
    pub fn load(paths: &Paths) -> Result<Self, Error> {
        let file = paths.settings_file();
        Self::parse(&file, &jsonc::read_protective(&file)?)
    }

    /// The same, with whatever is wrong among the faults, for a command that is to list it all.
    pub fn load_with_all_faults(paths: &Paths) -> Result<Self, Error> {
        let file = paths.settings_file();
        Self::read(&file, &jsonc::read_protective(&file)?, |_| true)
    }

    /// A fault that leaves in doubt what the person wants sent. Until it is mended, nothing is.
    pub fn diagnostics_fault(&self) -> Option<&SettingFault> {
        let matters = |key| key == OFFLINE_MODE || DiagnosticsSettings::KEYS.contains(&key);
        self.faults.iter().find(|fault| matters(fault.key.as_str()))
    }

    fn parse(file: &Path, text: &str) -> Result<Self, Error> {
        Self::read(file, text, |key| {
            DiagnosticsSettings::KEYS.contains(&key)
                || MemorySettings::KEYS.contains(&key)
                || protective::privacy_key_meant_by(key).is_some()
        })
    }

    fn read(file: &Path, text: &str, may_be_wrong: fn(&str) -> bool) -> Result<Self, Error> {
        let mut settings = Self::default();
        for field in Document::parse(file, text)?.fields()? {
            let key = protective::privacy_key_meant_by(field.name).unwrap_or(field.name).to_owned();
            match settings.take(field) {
                Ok(true) => {}
                Ok(false) => settings.unknown_keys.push(key),
                Err(error) if may_be_wrong(field.name) => {
                    settings.faults.push(SettingFault { key, message: error.to_string() });
                }
                Err(error) => return Err(error),
            }
        }
        settings.offline_mode |= settings.faults.iter().any(|fault| fault.key == OFFLINE_MODE);
        Ok(settings)
    }

    /// Says whether `field` is a setting.
    fn take(&mut self, field: Field) -> Result<bool, Error> {
        match field.name {
            _ if field.is_null() => {}
            OFFLINE_MODE => self.offline_mode = field.boolean()?,
            IDLE_MINUTES => self.idle_minutes = field.number("a whole number, 0 or more")?,
            TIMEZONE => self.timezone = Some(field.string(r#"a zone such as "Europe/Paris""#)?),
            EXTRA_FOLDERS => self.extra_folders = folders(field)?,
            EXCLUDED_PROJECTS => {
                self.excluded_projects = with_plain_spellings(folders(field)?);
            }
            key if DiagnosticsSettings::KEYS.contains(&key) => self.diagnostics.take(field)?,
            key if MemorySettings::KEYS.contains(&key) => self.memory.take(field)?,
            _ if self.agents.take(field)? => {}
            _ => return refuse_nesting(field).and(protective::check(field)).map(|()| false),
        }
        Ok(true)
    }
}

/// A relative path or a pattern would exclude nothing, and nobody would notice.
fn folders(list: Field) -> Result<Vec<PathBuf>, Error> {
    const EXPECTED: &str = r#"whole paths without patterns, such as ["~/work/client"]"#;
    let folder = |field: Field| {
        let path: String = field.string(EXPECTED)?;
        let path = path.trim_matches(|c: char| c.is_whitespace() || pasted::is_invisible(c));
        let is_whole = path.starts_with(['/', '\\']) || Path::new(path).starts_with("~");
        match (is_whole || path.get(1..2) == Some(":")) && !path.contains('*') {
            true => Ok(path.into()),
            false => Err(field.error(format_args!("write {EXPECTED}"))),
        }
    };
    list.one_or_many().into_iter().filter(|field| !field.is_null()).map(folder).collect()
}

/// A path that was pasted from a document protects the folder that it looks like, too.
pub(crate) fn with_plain_spellings(paths: Vec<PathBuf>) -> Vec<PathBuf> {
    paths
        .iter()
        .flat_map(|path| pasted::readings(&path.to_string_lossy()))
        .map(Into::into)
        .collect()
}

/// Whoever writes `"privacy": { "offlineMode": true }` believes they are offline.
fn refuse_nesting(group: Field) -> Result<(), Error> {
    for field in group.fields().unwrap_or_default() {
        let key = format!("{}.{}", group.name, field.name);
        if Setting::find(&key).is_some() {
            return Err(field.error(format_args!("settings are not nested; write {key:?}")));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Settings, String> {
        Settings::parse(Path::new("f"), text).map_err(|error| error.to_string())
    }

    #[test]
    fn saying_nothing_gives_the_defaults() {
        let dir = tempfile::tempdir().unwrap();
        assert_eq!(Settings::load(&Paths::at(dir.path())).unwrap(), Settings::default());
        for text in ["", " \n", "\u{feff}", "// later", "{}", r#"{"report.timezone": null}"#] {
            assert_eq!(parse(text), Ok(Settings::default()), "{text:?}");
        }
    }

    #[test]
    fn a_file_saved_on_windows_is_read() {
        let text = r#"{
            // On the train.
            "privacy.offlineMode": true,
            "database.idleMinutes": /* never */ 0,
            "report.timezone": "Asia/Kolkata",
            "report.timeZone": "UTC",
            "import.extraFolders": "/mnt/laptop",
            "import.excludedProjects": ["~/client", "C:\\Client"],
        }"#;
        let dir = tempfile::tempdir().unwrap();
        let paths = Paths::at(dir.path());
        let saved = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        std::fs::write(paths.settings_file(), saved).unwrap();
        let expected = Settings {
            offline_mode: true,
            idle_minutes: 0,
            timezone: Some("Asia/Kolkata".into()),
            extra_folders: vec!["/mnt/laptop".into()],
            excluded_projects: vec!["~/client".into(), r"C:\Client".into()],
            unknown_keys: vec!["report.timeZone".into()],
            ..Settings::default()
        };
        assert_eq!(Settings::load(&paths).unwrap(), expected);
    }

    #[test]
    fn a_wrong_setting_of_diagnostics_stops_only_the_sending() {
        let settings =
            parse(r#"{"privacy.diagnosticsLevel": "none", "database.idleMinutes": 1}"#).unwrap();
        let said =
            r#"f:1: "privacy.diagnosticsLevel": write "default", "performance-only" or "off""#;
        assert_eq!(settings.diagnostics_fault().unwrap().message, said);
        assert_eq!(settings.idle_minutes, 1);

        let settings = parse(r#"{"memory.softLimitMb": "1 GB"}"#).unwrap();
        assert_eq!((settings.faults.len(), settings.diagnostics_fault()), (1, None));
    }

    #[test]
    fn a_misspelt_privacy_setting_holds_back_what_it_was_meant_to() {
        for (key, is_offline) in [
            ("privacy.offlinemode", true),
            ("offline_mode", true),
            ("privacy.offline", true),
            ("privacy.oflineMode", true),
            ("diagnostics.level", false),
            ("privacy.diagnosticLevel", false),
        ] {
            let settings = parse(&format!(r#"{{"{key}": true, "privacy.offlineMode": false}}"#));
            let settings = settings.unwrap();
            assert!(settings.diagnostics_fault().unwrap().message.contains("Did you mean `priv"));
            assert_eq!(settings.offline_mode, is_offline, "{key}");
        }
    }

    #[test]
    fn a_near_miss_of_a_protective_setting_is_an_error_that_names_it() {
        for (line, meant) in [
            (r#""import.excludeProjects": ["/a"]"#, EXCLUDED_PROJECTS),
            (r#""import.excludedProject": "/a""#, EXCLUDED_PROJECTS),
            (r#""Import.ExcludedProjects": ["/a"]"#, EXCLUDED_PROJECTS),
            (r#""import.excluded_projects": ["/a"]"#, EXCLUDED_PROJECTS),
            (r#""privacy.excludedProjects": ["/a"]"#, EXCLUDED_PROJECTS),
            (r#""import.exclude": ["/a"]"#, EXCLUDED_PROJECTS),
            (r#""import.excludedProjects\u200b ": ["/a"]"#, EXCLUDED_PROJECTS),
            (r#""import": {"excludeProjects": ["/a"]}"#, EXCLUDED_PROJECTS),
            (r#""agent.forbiddenPath": "/a""#, "agents.forbiddenPaths"),
            (r#""agents": {"workspaceOnly": true}"#, "agents.workspaceOnly"),
            (r#""agents.max_cost": 1"#, "agents.maxCost"),
            (r#""deny": ["make"]"#, "annals policy"),
        ] {
            let message = parse(&format!("{{{line}}}")).unwrap_err();
            assert!(message.contains(&format!("`{meant}`")), "{line}: {message}");
        }
        let others =
            r#"{"import.extraFolder": "/a", "agents.maxTokens": 1, "later.key": {"a": 1}}"#;
        assert_eq!(parse(others).unwrap().unknown_keys.len(), 3);
    }

    #[test]
    fn forbidden_paths_add_to_the_usual_ones_however_they_were_pasted() {
        let settings = parse("{\"agents.forbiddenPaths\": \"\u{202a}~/My\u{a0}Vault\"}").unwrap();
        let expected = ["~/.ssh", "~/.aws", "~/My Vault", "~/My\u{a0}Vault"].map(PathBuf::from);
        assert_eq!(settings.agents.forbidden_paths, expected);
    }

    #[test]
    fn errors_name_the_place_and_the_fix() {
        for (line, expected) in [
            (r#""privacy.offlineMode": "yes""#, r#""privacy.offlineMode": write true or false"#),
            (r#""database.idleMinutes": -1"#, r#""database.idleMinutes": write a whole number"#),
            (r#""database.idleMinutes": 1.5"#, r#""database.idleMinutes": write a whole number"#),
            (r#""report.timezone": 2"#, r#""report.timezone": write a zone such as"#),
            (r#""privacy": {"offlineMode": true}"#, r#"write "privacy.offlineMode""#),
            (r#""import.excludedProjects": ["client"]"#, "write whole paths"),
            (r#""import.excludedProjects": ["/work/*"]"#, "write whole paths without patterns"),
            (r#""import.extraFolders": [1]"#, "write whole paths"),
            (r#""a": 1, "a": 2"#, r#""a": given twice"#),
            (r#""a": 1 "b": 2"#, "write JSON"),
        ] {
            let message = parse(&format!("{{\n{line}\n}}")).unwrap_err();
            assert!(message.starts_with("f:2: ") && message.contains(expected), "{message}");
        }
        assert_eq!(parse("[]").unwrap_err(), r#"f:1: write an object: { "key": value }"#);
    }
}
