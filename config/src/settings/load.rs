//! Loads `settings.jsonc`.

use std::path::Path;

use super::{
    catalogue::{Consequence, OFFLINE_MODE, Setting},
    near_miss,
    values::{SettingFault, Settings},
};
use crate::{
    Error, Paths,
    jsonc::{self, Document, Field},
};

impl Settings {
    /// Reads [`Paths::settings_file`]. A missing or empty file gives the defaults.
    pub fn load(paths: &Paths) -> Result<Self, Error> {
        let file = paths.settings_file();
        Self::parse(&file, &jsonc::read_protective(&file)?)
    }

    /// Like [`Self::load`], but every invalid setting becomes a fault, so that all can be listed.
    pub fn load_with_all_faults(paths: &Paths) -> Result<Self, Error> {
        let file = paths.settings_file();
        Self::read(&file, &jsonc::read_protective(&file)?, |_| true)
    }

    /// A fault that makes it unclear what the user wants sent. Nothing is sent while there is one.
    pub fn diagnostics_fault(&self) -> Option<&SettingFault> {
        let stops_sending =
            |it: &Setting| [it.if_invalid, it.if_misspelt].contains(&Consequence::StopsSending);
        self.faults.iter().find(|fault| Setting::named(&fault.key).is_some_and(stops_sending))
    }

    pub(super) fn parse(file: &Path, text: &str) -> Result<Self, Error> {
        Self::read(file, text, |key| match Setting::named(key) {
            Some(setting) => setting.if_invalid != Consequence::StopsCommands,
            None => near_miss::privacy_key_meant_by(key).is_some(),
        })
    }

    fn read(file: &Path, text: &str, may_be_invalid: fn(&str) -> bool) -> Result<Self, Error> {
        let mut settings = Self::default();
        for field in Document::parse(file, text)?.fields()? {
            let key = || near_miss::privacy_key_meant_by(field.name).unwrap_or(field.name).into();
            match settings.apply(field) {
                Ok(true) => {}
                Ok(false) => settings.unknown_keys.push(key()),
                Err(error) if may_be_invalid(field.name) => {
                    settings.faults.push(SettingFault { key: key(), message: error.to_string() });
                }
                Err(error) => return Err(error),
            }
        }
        settings.offline_mode |= settings.faults.iter().any(|fault| fault.key == OFFLINE_MODE);
        Ok(settings)
    }

    /// Stores the value of `field`, and returns whether it is a setting.
    pub(super) fn apply(&mut self, field: Field) -> Result<bool, Error> {
        match Setting::named(field.name) {
            _ if field.is_null() => Ok(true),
            Some(setting) => (setting.load)(self, field).map(|()| true),
            None => near_miss::check(field).map(|()| false),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::path::PathBuf;

    use super::*;

    const EXCLUDED_PROJECTS: &str = "import.excludedProjects";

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
