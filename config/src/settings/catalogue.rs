//! The catalogue of settings. Loading, `annals settings`, the detection of misspelt keys and the
//! settings page all read it.

use annals_domain::{
    agent::{Presence, PresenceLimits},
    diagnostics::Level,
};
use serde_json::{Value, json};
use url::Url;

use super::{
    budgets::{self, BUDGETS, Budget},
    parse,
    values::Settings,
};
use crate::{Error, jsonc::Field};

pub(super) const OFFLINE_MODE: &str = "privacy.offlineMode";
pub(super) const DIAGNOSTICS_LEVEL: &str = "privacy.diagnosticsLevel";

const WHOLE_NUMBER: &str = "a whole number";
const HOST: &str = r#"a host, such as "*.example.com" or "10.0.0.5:5432""#;
const VARIABLE: &str = r#"a variable's name, such as "PGPASSWORD""#;

/// The type of a setting's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SettingKind {
    /// True or false.
    Flag,
    /// A number.
    Number,
    /// A string such as this one.
    Text(&'static str),
    /// One of these strings.
    Choice(&'static [&'static str]),
    /// A list of folders.
    Folders,
    /// A list of strings such as this one.
    List(&'static str),
    /// A JSON object such as this one.
    Object(&'static str),
}

/// What a mistake in a setting leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Consequence {
    /// The default is used, and `annals doctor` reports the mistake.
    Warns,
    /// No snapshot is sent until the mistake is corrected.
    StopsSending,
    /// Every command fails, except those that help to correct it.
    StopsCommands,
}

/// One key of `settings.jsonc`.
#[derive(Clone, Copy, Debug)]
pub struct Setting {
    /// The dotted key.
    pub key: &'static str,
    /// Its label on the settings page.
    pub title: &'static str,
    /// What it does.
    pub about: &'static str,
    /// The type of its value.
    pub kind: SettingKind,
    /// Picks its default out of [`Settings::default`], in the form that the file would have.
    default: fn(&Settings) -> Value,
    /// Checks a value from the file, and stores it.
    pub(super) load: fn(&mut Settings, Field) -> Result<(), Error>,
    /// What happens if its value is invalid.
    pub(super) if_invalid: Consequence,
    /// What happens if the file has a key that looks like a misspelling of this one.
    pub(super) if_misspelt: Consequence,
    /// Other names that count as misspellings of it, separated by spaces.
    pub(super) synonyms: &'static str,
}

impl Setting {
    /// Every setting, with related ones next to each other.
    pub const ALL: &[Self] = &[
        Self {
            key: OFFLINE_MODE,
            title: "Offline mode",
            about: "Send no diagnostics, sync nothing and download nothing.",
            kind: SettingKind::Flag,
            default: |defaults| json!(defaults.offline_mode),
            load: |settings, field| set(&mut settings.offline_mode, field.boolean()),
            if_misspelt: Consequence::StopsSending,
            synonyms: "offline",
            ..Self::DEFAULT
        },
        Self {
            key: DIAGNOSTICS_LEVEL,
            title: "Diagnostics level",
            about: "What a diagnostic snapshot holds. `performance-only` leaves out sessions and models. `off` sends only a count of sessions.",
            kind: SettingKind::Choice(&[
                Level::Default.name(),
                Level::PerformanceOnly.name(),
                Level::Off.name(),
            ]),
            default: |defaults| json!(defaults.diagnostics.level),
            load: |settings, field| {
                set(
                    &mut settings.diagnostics.level,
                    field.string(r#""default", "performance-only" or "off""#),
                )
            },
            if_invalid: Consequence::StopsSending,
            if_misspelt: Consequence::StopsSending,
            synonyms: "diagnostics telemetry telemetryLevel",
        },
        Self {
            key: "diagnostics.collector",
            title: "Collector",
            about: "Where snapshots go, such as your team server. Without one, nothing is sent.",
            kind: SettingKind::Text("https://annals.example.com"),
            default: |defaults| json!(defaults.diagnostics.collector.as_ref().map(Url::as_str)),
            load: |settings, field| {
                set(&mut settings.diagnostics.collector, parse::collector(field))
            },
            if_invalid: Consequence::StopsSending,
            ..Self::DEFAULT
        },
        Self {
            key: "diagnostics.intervalHours",
            title: "Hours between snapshots",
            about: "The hours between diagnostic snapshots, from 1 to 24.",
            kind: SettingKind::Number,
            default: |defaults| json!(defaults.diagnostics.interval_hours),
            load: |settings, field| {
                set(
                    &mut settings.diagnostics.interval_hours,
                    parse::number_in(field, 1..=24, "a whole number from 1 to 24"),
                )
            },
            if_invalid: Consequence::StopsSending,
            ..Self::DEFAULT
        },
        Self {
            key: "memory.softLimitMb",
            title: "Soft limit, in MB",
            about: "While Annals uses more than this, it starts no import, sync or upload. 0 is no limit.",
            kind: SettingKind::Number,
            default: |defaults| json!(defaults.memory.soft_limit_mb),
            load: |settings, field| {
                set(&mut settings.memory.soft_limit_mb, parse::megabytes(field))
            },
            if_invalid: Consequence::Warns,
            ..Self::DEFAULT
        },
        Self {
            key: "memory.hardLimitMb",
            title: "Hard limit, in MB",
            about: "Above this, Annals also stops a running import and indexing. 0 is no limit.",
            kind: SettingKind::Number,
            default: |defaults| json!(defaults.memory.hard_limit_mb),
            load: |settings, field| {
                set(&mut settings.memory.hard_limit_mb, parse::megabytes(field))
            },
            if_invalid: Consequence::Warns,
            ..Self::DEFAULT
        },
        Self {
            key: "memory.systemReserveMb",
            title: "Left for the system, in MB",
            about: "If the system has less than this available, Annals acts as if above the hard limit.",
            kind: SettingKind::Number,
            default: |defaults| json!(defaults.memory.system_reserve_mb),
            load: |settings, field| {
                set(&mut settings.memory.system_reserve_mb, parse::megabytes(field))
            },
            if_invalid: Consequence::Warns,
            ..Self::DEFAULT
        },
        Self {
            key: "import.extraFolders",
            title: "Extra folders",
            about: "More folders to read history from.",
            kind: SettingKind::Folders,
            default: |defaults| json!(defaults.extra_folders),
            load: |settings, field| set(&mut settings.extra_folders, parse::recorded_paths(field)),
            ..Self::DEFAULT
        },
        Self {
            key: "import.excludedProjects",
            title: "Excluded projects",
            about: "Folders whose sessions are not imported.",
            kind: SettingKind::Folders,
            default: |defaults| json!(defaults.excluded_projects),
            load: |settings, field| {
                set(
                    &mut settings.excluded_projects,
                    parse::recorded_paths(field).map(parse::with_plain_spellings),
                )
            },
            if_misspelt: Consequence::StopsCommands,
            synonyms: "exclude exclusions excludedFolders excludedPaths excludedDirs \
                excludedDirectories excludedRepos ignoredProjects ignoredFolders ignore \
                skipProjects projectsExcluded",
            ..Self::DEFAULT
        },
        Self {
            key: "report.timezone",
            title: "Time zone",
            about: "The zone in which days begin; by default the system's. The pages use it from the next start.",
            kind: SettingKind::Text("Europe/Paris"),
            default: |defaults| json!(defaults.timezone),
            load: |settings, field| {
                set(
                    &mut settings.timezone,
                    field.string(r#"a zone such as "Europe/Paris""#).map(Some),
                )
            },
            ..Self::DEFAULT
        },
        Self {
            key: "database.idleMinutes",
            title: "Idle minutes",
            about: "How long the private PostgreSQL runs while unused. 0 never stops it.",
            kind: SettingKind::Number,
            default: |defaults| json!(defaults.idle_minutes),
            load: |settings, field| {
                set(&mut settings.idle_minutes, field.number("a whole number, 0 or more"))
            },
            ..Self::DEFAULT
        },
        Self {
            key: "agents.default",
            title: "Default agent",
            about: "The agent to run when none is named.",
            kind: SettingKind::Text("claude-code"),
            default: |defaults| json!(defaults.agents.default),
            load: |settings, field| {
                set(
                    &mut settings.agents.default,
                    field.string("an agent's name, in quotes").map(Some),
                )
            },
            ..Self::DEFAULT
        },
        Self {
            key: "agents.custom",
            title: "Custom agents",
            about: "More CLIs that can be launched, by name.",
            kind: SettingKind::Object(r#"{"goose":["goose","acp"]}"#),
            default: |_| json!({}),
            load: |settings, field| {
                set(&mut settings.agents.custom, parse::by_name(field, parse::custom_agent))
            },
            ..Self::DEFAULT
        },
        Self {
            key: "agents.folders",
            title: "Agent folders",
            about: "More folders to read agents' definitions from.",
            kind: SettingKind::Folders,
            default: |defaults| json!(defaults.agents.folders),
            load: |settings, field| set(&mut settings.agents.folders, parse::local_paths(field)),
            ..Self::DEFAULT
        },
        Self {
            key: "agents.answerSeconds",
            title: "Seconds to answer",
            about: "How long a request for permission waits for your answer.",
            kind: SettingKind::Number,
            default: |defaults| json!(defaults.agents.answer_within.as_secs()),
            load: |settings, field| set(&mut settings.agents.answer_within, parse::seconds(field)),
            ..Self::DEFAULT
        },
        Self {
            key: "agents.silenceSeconds",
            title: "Seconds of silence",
            about: "How long an agent may report nothing before its run fails.",
            kind: SettingKind::Number,
            default: |defaults| json!(defaults.agents.max_silence.as_secs()),
            load: |settings, field| set(&mut settings.agents.max_silence, parse::seconds(field)),
            ..Self::DEFAULT
        },
        Self {
            key: "agents.workspaceOnly",
            title: "Workspace only",
            about: "Deny access to files outside the project and its added folders.",
            kind: SettingKind::Flag,
            default: |defaults| json!(defaults.agents.workspace_only),
            load: |settings, field| set(&mut settings.agents.workspace_only, field.boolean()),
            if_misspelt: Consequence::StopsCommands,
            synonyms: "onlyWorkspace restrictToWorkspace",
            ..Self::DEFAULT
        },
        Self {
            key: "agents.forbiddenPaths",
            title: "Forbidden paths",
            about: "Paths that agents may not read or write, besides `~/.ssh`, `~/.aws` and the Annals home.",
            kind: SettingKind::Folders,
            default: |_| json!([]),
            load: |settings, field| {
                let paths = parse::local_paths(field)?;
                settings.agents.forbidden_paths.extend(parse::with_plain_spellings(paths));
                Ok(())
            },
            if_misspelt: Consequence::StopsCommands,
            synonyms: "forbidden forbiddenFolders forbiddenDirs deniedPaths denyPaths blockedPaths",
            ..Self::DEFAULT
        },
        Self {
            key: "agents.model",
            title: "Model",
            about: "The model of a built-in agent whose definition names none.",
            kind: SettingKind::Text("claude-sonnet-4-5"),
            default: |defaults| json!(defaults.agents.engine.model),
            load: |settings, field| {
                set(
                    &mut settings.agents.engine.model,
                    field.string("a model's name, in quotes").map(Some),
                )
            },
            ..Self::DEFAULT
        },
        Self {
            key: "agents.contextWindow",
            title: "Context window, in tokens",
            about: "The size of the model's context, unless the agent's definition gives it.",
            kind: SettingKind::Number,
            default: |defaults| json!(defaults.agents.engine.context_window),
            load: |settings, field| {
                set(
                    &mut settings.agents.engine.context_window,
                    field.number(WHOLE_NUMBER).map(Some),
                )
            },
            ..Self::DEFAULT
        },
        Self {
            key: "agents.maxCost",
            title: "Cost limit, in dollars",
            about: "The most that one run and its workers may spend, in dollars.",
            kind: SettingKind::Number,
            default: |defaults| {
                json!(defaults.agents.engine.max_cost_cents.map(|it| it as f64 / 100.0))
            },
            load: |settings, field| {
                set(
                    &mut settings.agents.engine.max_cost_cents,
                    parse::dollars_as_cents(field).map(Some),
                )
            },
            if_misspelt: Consequence::StopsCommands,
            synonyms: "maxCostUsd maximumCost costLimit budget maxBudget maxSpend",
            ..Self::DEFAULT
        },
        Self {
            key: "agents.sandbox",
            title: "Sandbox",
            about: "Run the built-in agent's commands in a sandbox, where the system has one.",
            kind: SettingKind::Flag,
            default: |defaults| json!(defaults.agents.engine.sandbox),
            load: |settings, field| set(&mut settings.agents.engine.sandbox, field.boolean()),
            if_misspelt: Consequence::StopsCommands,
            ..Self::DEFAULT
        },
        Self {
            key: "agents.sandboxWritable",
            title: "Writable folders",
            about: "More folders that sandboxed commands can write to.",
            kind: SettingKind::Folders,
            default: |defaults| json!(defaults.agents.engine.sandbox_writable),
            load: |settings, field| {
                set(&mut settings.agents.engine.sandbox_writable, parse::local_paths(field))
            },
            ..Self::DEFAULT
        },
        Self {
            key: "agents.sandboxHosts",
            title: "Reachable hosts",
            about: "More hosts that sandboxed commands can reach.",
            kind: SettingKind::List("*.example.com"),
            default: |defaults| json!(defaults.agents.engine.sandbox_hosts),
            load: |settings, field| {
                set(&mut settings.agents.engine.sandbox_hosts, parse::words(field, "-._:*[]", HOST))
            },
            ..Self::DEFAULT
        },
        Self {
            key: "agents.sandboxVariables",
            title: "Passed variables",
            about: "Environment variables that sandboxed commands get even though they are credentials.",
            kind: SettingKind::List("PGPASSWORD"),
            default: |defaults| json!(defaults.agents.engine.sandbox_variables),
            load: |settings, field| {
                set(
                    &mut settings.agents.engine.sandbox_variables,
                    parse::words(field, "_", VARIABLE),
                )
            },
            ..Self::DEFAULT
        },
        Self {
            key: "agents.projects",
            title: "Project workers",
            about: "Agents that a supervisor can put to work in other projects, by name.",
            kind: SettingKind::Object(r#"{"site":{"folder":"~/src/site","agent":"codex"}}"#),
            default: |_| json!({}),
            load: |settings, field| {
                set(
                    &mut settings.agents.engine.projects,
                    parse::by_name(field, parse::project_worker),
                )
            },
            ..Self::DEFAULT
        },
        Self {
            key: "agents.maxDepth",
            title: "Delegation depth",
            about: "A worker at this depth cannot start others.",
            kind: SettingKind::Number,
            default: |defaults| json!(defaults.agents.engine.max_depth),
            load: |settings, field| {
                set(&mut settings.agents.engine.max_depth, field.number(WHOLE_NUMBER))
            },
            if_misspelt: Consequence::StopsCommands,
            ..Self::DEFAULT
        },
        Self {
            key: "agents.maxWorkers",
            title: "Workers in a run",
            about: "How many workers one run may start.",
            kind: SettingKind::Number,
            default: |defaults| json!(defaults.agents.engine.max_workers),
            load: |settings, field| {
                set(&mut settings.agents.engine.max_workers, field.number(WHOLE_NUMBER))
            },
            if_misspelt: Consequence::StopsCommands,
            ..Self::DEFAULT
        },
        Self {
            key: "agents.maxMessages",
            title: "Messages in a run",
            about: "How many messages the agents of one run may exchange.",
            kind: SettingKind::Number,
            default: |defaults| json!(defaults.agents.engine.max_messages),
            load: |settings, field| {
                set(&mut settings.agents.engine.max_messages, field.number(WHOLE_NUMBER))
            },
            if_misspelt: Consequence::StopsCommands,
            ..Self::DEFAULT
        },
        Self {
            key: "agents.keepAwake",
            title: "Keep awake",
            about: "Keep the machine from sleeping during a run.",
            kind: SettingKind::Flag,
            default: |defaults| json!(defaults.agents.engine.keep_awake),
            load: |settings, field| set(&mut settings.agents.engine.keep_awake, field.boolean()),
            ..Self::DEFAULT
        },
        Self {
            key: "agent.sde.questionAutoSkipTimeoutByPresence",
            title: "Seconds before a question is skipped",
            about: "For each presence, the seconds before a question is skipped, up to 300. 0 waits for an answer.",
            kind: SettingKind::Object(r#"{"away":60}"#),
            default: |defaults| by_presence(defaults, |it| it.question_seconds),
            load: |settings, field| {
                parse::by_presence(settings, field, 300, |it| &mut it.question_seconds)
            },
            ..Self::DEFAULT
        },
        Self {
            key: "agent.sde.planAutoApproveTimeoutByPresence",
            title: "Seconds before a plan is approved",
            about: "For each presence, the seconds before a plan is approved, up to 3600. 0 waits for an answer.",
            kind: SettingKind::Object(r#"{"away":60}"#),
            default: |defaults| by_presence(defaults, |it| it.plan_seconds),
            load: |settings, field| {
                parse::by_presence(settings, field, 3600, |it| &mut it.plan_seconds)
            },
            if_misspelt: Consequence::StopsCommands,
            synonyms: "planAutoApproveTimeout",
            ..Self::DEFAULT
        },
        Self {
            key: "agent.sde.goalMaxTurnsByPresence",
            title: "Reminders to finish the task",
            about: "For each presence, how often an agent that stops is told to finish, up to 100.",
            kind: SettingKind::Object(r#"{"away":60}"#),
            default: |defaults| by_presence(defaults, |it| it.goal_turns),
            load: |settings, field| {
                parse::by_presence(settings, field, 100, |it| &mut it.goal_turns)
            },
            ..Self::DEFAULT
        },
        Self {
            key: "hooks.builtInQuestions",
            title: "Built-in questions in your own sessions",
            about: "In sessions that you start yourself, also ask about the built-in ask list and sensitive files.",
            kind: SettingKind::Flag,
            default: |defaults| json!(defaults.hooks_ask_built_in),
            load: |settings, field| set(&mut settings.hooks_ask_built_in, field.boolean()),
            ..Self::DEFAULT
        },
        Self {
            key: BUDGETS,
            title: "Budgets",
            about: "Thresholds for spending per session, day, week or month. `annals budget` edits them too.",
            kind: SettingKind::Object(budgets::EXAMPLE),
            default: |_| json!([]),
            load: |settings, field| {
                set(
                    &mut settings.budgets,
                    field.one_or_many().into_iter().map(Budget::parse).collect(),
                )
            },
            ..Self::DEFAULT
        },
        Self {
            key: "alerts.kinds",
            title: "Kinds of alert",
            about: "What you are alerted to: any of waiting, finished, failed, budget, limit, denied and secret.",
            kind: SettingKind::List("waiting"),
            default: |defaults| json!(defaults.alerts.kinds),
            load: |settings, field| set(&mut settings.alerts.kinds, parse::alert_kinds(field)),
            if_invalid: Consequence::Warns,
            ..Self::DEFAULT
        },
        Self {
            key: "alerts.finishedAfterSeconds",
            title: "Shortest turn to alert to, in seconds",
            about: "A turn that is completed sooner raises no alert.",
            kind: SettingKind::Number,
            default: |defaults| json!(defaults.alerts.finished_after_seconds),
            load: |settings, field| {
                set(&mut settings.alerts.finished_after_seconds, field.number(WHOLE_NUMBER))
            },
            if_invalid: Consequence::Warns,
            ..Self::DEFAULT
        },
        Self {
            key: "alerts.desktop",
            title: "Alerts on the desktop",
            about: "Show alerts as the system's notifications while you are online.",
            kind: SettingKind::Flag,
            default: |defaults| json!(defaults.alerts.desktop),
            load: |settings, field| set(&mut settings.alerts.desktop, field.boolean()),
            if_invalid: Consequence::Warns,
            ..Self::DEFAULT
        },
        Self {
            key: "alerts.webhook",
            title: "Webhook for alerts",
            about: "An address to which each alert is posted as JSON.",
            kind: SettingKind::Text("https://hooks.example.com/annals"),
            load: |settings, field| set(&mut settings.alerts.webhook, parse::web_address(field)),
            if_invalid: Consequence::Warns,
            ..Self::DEFAULT
        },
        Self {
            key: "alerts.command",
            title: "Command for alerts",
            about: "A shell command that is run for each alert, with its JSON on standard input.",
            kind: SettingKind::Text("~/bin/on-alert"),
            load: |settings, field| {
                let command = field.string::<String>("a command, in quotes");
                set(
                    &mut settings.alerts.command,
                    command.map(|it| (!it.trim().is_empty()).then_some(it)),
                )
            },
            if_invalid: Consequence::Warns,
            ..Self::DEFAULT
        },
    ];

    const DEFAULT: Self = Self {
        key: "",
        title: "",
        about: "",
        kind: SettingKind::Flag,
        default: |_| Value::Null,
        load: |_, _| Ok(()),
        if_invalid: Consequence::StopsCommands,
        if_misspelt: Consequence::Warns,
        synonyms: "",
    };

    /// The setting that a user means by `key`, in any case.
    pub fn find(key: &str) -> Option<&'static Self> {
        Self::ALL.iter().find(|setting| setting.key.eq_ignore_ascii_case(key.trim()))
    }

    /// The setting with exactly this key.
    pub(super) fn named(key: &str) -> Option<&'static Self> {
        Self::ALL.iter().find(|setting| setting.key == key)
    }

    /// Its value when the file does not set it.
    pub fn default_value(&self) -> Value {
        (self.default)(&Settings::default())
    }

    /// Converts `words` from a command line to a value. Anything that does not fit `kind` becomes a
    /// string, so that it is refused with the same message as in the file.
    pub fn value_of(kind: Option<SettingKind>, words: &[String]) -> Value {
        let text = words.join(" ");
        let text = text.trim();
        let as_json = || serde_json::from_str(text).ok();
        match (kind, text.to_lowercase().as_str()) {
            (Some(SettingKind::Flag), "true" | "on" | "yes" | "1") => true.into(),
            (Some(SettingKind::Flag), "false" | "off" | "no" | "0") => false.into(),
            (Some(SettingKind::Choice(_)), word) => word.trim_matches('"').into(),
            (Some(SettingKind::Folders | SettingKind::List(_)), _) => {
                as_json().unwrap_or_else(|| json!(words))
            }
            _ => as_json().unwrap_or_else(|| text.into()),
        }
    }
}

fn set<T>(place: &mut T, parsed: Result<T, Error>) -> Result<(), Error> {
    parsed.map(|value| *place = value)
}

fn by_presence(settings: &Settings, limit: fn(PresenceLimits) -> u32) -> Value {
    let entry =
        |presence: Presence| (presence.name(), limit(settings.agents.engine.patience(presence)));
    Presence::ALL.into_iter().map(entry).collect()
}
