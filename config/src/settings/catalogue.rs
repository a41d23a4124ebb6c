//! The settings that a person is offered, in the terminal and on the page.

use annals_domain::diagnostics::Level;
use serde_json::{Value, json};

use super::{
    EXCLUDED_PROJECTS, EXTRA_FOLDERS, IDLE_MINUTES, OFFLINE_MODE, Settings, TIMEZONE,
    diagnostics::{COLLECTOR, HARD_LIMIT, INTERVAL_HOURS, LEVEL, RESERVE, SOFT_LIMIT},
};

/// What sort of value a setting takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SettingKind {
    /// True or false.
    Flag,
    /// A whole number.
    Number,
    /// A string such as this one.
    Text(&'static str),
    /// One of these strings.
    Choice(&'static [&'static str]),
    /// A list of folders.
    Folders,
}

/// One key of `settings.jsonc`.
#[derive(Clone, Copy, Debug)]
pub struct Setting {
    /// The key.
    pub key: &'static str,
    /// Its name on the page.
    pub title: &'static str,
    /// What it does.
    pub about: &'static str,
    /// What it takes.
    pub kind: SettingKind,
    read: fn(&Settings) -> Value,
}

impl Setting {
    /// All of them, those that belong together side by side.
    pub const ALL: &[Self] = &[
        Self {
            key: OFFLINE_MODE,
            title: "Offline mode",
            about: "Send no snapshots, sync nothing and download nothing.",
            kind: SettingKind::Flag,
            read: |settings| json!(settings.offline_mode),
        },
        Self {
            key: LEVEL,
            title: "Diagnostics level",
            about: "What a snapshot holds. `performance-only` leaves out sessions and models; `off` is a heartbeat that counts sessions.",
            kind: SettingKind::Choice(&[
                Level::Default.name(),
                Level::PerformanceOnly.name(),
                Level::Off.name(),
            ]),
            read: |settings| json!(settings.diagnostics.level),
        },
        Self {
            key: COLLECTOR,
            title: "Collector",
            about: "Where snapshots go, such as your team server. Without one, nothing is sent.",
            kind: SettingKind::Text("https://annals.example.com"),
            read: |settings| json!(settings.diagnostics.collector.as_ref().map(url::Url::as_str)),
        },
        Self {
            key: INTERVAL_HOURS,
            title: "Hours between snapshots",
            about: "From 1 to 24.",
            kind: SettingKind::Number,
            read: |settings| json!(settings.diagnostics.interval_hours),
        },
        Self {
            key: SOFT_LIMIT,
            title: "Soft limit, in MB",
            about: "While Annals takes more, it starts no import, sync or upload. 0 is no limit.",
            kind: SettingKind::Number,
            read: |settings| json!(settings.memory.soft_limit_mb),
        },
        Self {
            key: HARD_LIMIT,
            title: "Hard limit, in MB",
            about: "Above this it also breaks off an import, and stops indexing. 0 is no limit.",
            kind: SettingKind::Number,
            read: |settings| json!(settings.memory.hard_limit_mb),
        },
        Self {
            key: RESERVE,
            title: "Left for the system, in MB",
            about: "With less than this available, Annals acts as above the hard limit.",
            kind: SettingKind::Number,
            read: |settings| json!(settings.memory.system_reserve_mb),
        },
        Self {
            key: EXTRA_FOLDERS,
            title: "Extra folders",
            about: "More folders to read history from.",
            kind: SettingKind::Folders,
            read: |settings| json!(settings.extra_folders),
        },
        Self {
            key: EXCLUDED_PROJECTS,
            title: "Excluded projects",
            about: "Folders whose sessions are not imported.",
            kind: SettingKind::Folders,
            read: |settings| json!(settings.excluded_projects),
        },
        Self {
            key: "agents.folders",
            title: "Agent folders",
            about: "More folders to read agents' definitions from.",
            kind: SettingKind::Folders,
            read: |settings| json!(settings.agents.folders),
        },
        Self {
            key: TIMEZONE,
            title: "Time zone",
            about: "In which days begin; by default the system's. The pages take it up when Annals next starts.",
            kind: SettingKind::Text("Europe/Paris"),
            read: |settings| json!(settings.timezone),
        },
        Self {
            key: IDLE_MINUTES,
            title: "Idle minutes",
            about: "After which the private PostgreSQL stops. 0 never stops it.",
            kind: SettingKind::Number,
            read: |settings| json!(settings.idle_minutes),
        },
    ];

    /// The one with this key, in any case.
    pub fn find(key: &str) -> Option<&'static Self> {
        Self::ALL.iter().find(|setting| setting.key.eq_ignore_ascii_case(key.trim()))
    }

    /// What it is unless the person says otherwise.
    pub fn default_value(&self) -> Value {
        (self.read)(&Settings::default())
    }

    /// The value that `words` on a command line mean. What fits no kind is passed on as a string,
    /// to be refused in the same words as in the file.
    pub fn value_of(kind: Option<SettingKind>, words: &[String]) -> Value {
        let text = words.join(" ");
        let text = text.trim();
        let as_json = || serde_json::from_str(text).ok();
        match (kind, text.to_lowercase().as_str()) {
            (Some(SettingKind::Flag), "true" | "on" | "yes" | "1") => true.into(),
            (Some(SettingKind::Flag), "false" | "off" | "no" | "0") => false.into(),
            (Some(SettingKind::Choice(_)), word) => word.trim_matches('"').into(),
            (Some(SettingKind::Folders), _) => as_json().unwrap_or_else(|| json!(words)),
            _ => as_json().unwrap_or_else(|| text.into()),
        }
    }
}
