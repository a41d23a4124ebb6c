//! The loaded settings as typed values, and their defaults.

use std::path::PathBuf;

use annals_domain::{AlertKind, diagnostics::Level};
use url::Url;

use super::Budget;
use crate::agents::AgentSettings;

/// The user's settings, with defaults for those that are not set.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings {
    /// `privacy.offlineMode`: send, sync and download nothing.
    pub offline_mode: bool,
    /// `database.idleMinutes`: how long the private PostgreSQL may stay idle. 0 never stops it.
    pub idle_minutes: u64,
    /// `report.timezone`: the zone of reports, as written; `None` for the system's.
    pub timezone: Option<String>,
    /// `import.extraFolders`: where else to look for history. A leading `~` is left as written.
    pub extra_folders: Vec<PathBuf>,
    /// `import.excludedProjects`: folders whose sessions are not imported. A leading `~` is kept
    /// too.
    pub excluded_projects: Vec<PathBuf>,
    /// `agents.*`.
    pub agents: AgentSettings,
    /// `privacy.diagnosticsLevel` and `diagnostics.*`.
    pub diagnostics: DiagnosticsSettings,
    /// `memory.*`.
    pub memory: MemorySettings,
    /// `hooks.builtInQuestions`: whether hooks also ask about what the built-in rules ask about.
    pub hooks_ask_built_in: bool,
    /// `budgets`.
    pub budgets: Vec<Budget>,
    /// `alerts.*`.
    pub alerts: AlertSettings,
    /// Mistakes that do not stop commands: invalid diagnostics and memory settings, which keep
    /// their defaults, and misspelt privacy settings.
    pub faults: Vec<SettingFault>,
    /// Keys that this version does not know. They are not errors, because a newer one may know
    /// them.
    pub unknown_keys: Vec<String>,
}

/// A setting that cannot be used.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SettingFault {
    /// Its key.
    pub key: String,
    /// Where it is, what is wrong, and how to correct it.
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
            hooks_ask_built_in: false,
            budgets: Vec::new(),
            alerts: AlertSettings::default(),
            faults: Vec::new(),
            unknown_keys: Vec::new(),
        }
    }
}

/// What snapshots hold, where they are sent, and how often.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DiagnosticsSettings {
    /// `privacy.diagnosticsLevel`.
    pub level: Level,
    /// `diagnostics.collector`. There is none unless the user names one.
    pub collector: Option<Url>,
    /// `diagnostics.intervalHours`.
    pub interval_hours: u32,
}

/// When background work pauses, in megabytes. 0 turns a limit off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemorySettings {
    /// `memory.softLimitMb`: above this, no background work starts.
    pub soft_limit_mb: u32,
    /// `memory.hardLimitMb`: above this, running work stops too.
    pub hard_limit_mb: u32,
    /// `memory.systemReserveMb`: acts like the hard limit when the system has less than this free.
    pub system_reserve_mb: u32,
}

impl Default for DiagnosticsSettings {
    fn default() -> Self {
        Self { level: Level::Default, collector: None, interval_hours: 12 }
    }
}

impl Default for MemorySettings {
    fn default() -> Self {
        Self { soft_limit_mb: 1024, hard_limit_mb: 2048, system_reserve_mb: 200 }
    }
}

/// Which alerts are raised, and where they go.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AlertSettings {
    /// `alerts.kinds`.
    pub kinds: Vec<AlertKind>,
    /// `alerts.finishedAfterSeconds`: a shorter turn ends without an alert.
    pub finished_after_seconds: u32,
    /// `alerts.desktop`.
    pub desktop: bool,
    /// `alerts.webhook`.
    pub webhook: Option<Url>,
    /// `alerts.command`.
    pub command: Option<String>,
}

impl Default for AlertSettings {
    fn default() -> Self {
        let kinds = AlertKind::ALL.into();
        Self { kinds, finished_after_seconds: 60, desktop: true, webhook: None, command: None }
    }
}
