//! The types of a snapshot. They act as an allowlist: data that has no field here cannot be sent.

use std::{collections::BTreeMap, str::FromStr};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::allowlist::{
    AppRamBucket, Arch, Category, CoreBucket, CpuBucket, DurationBucket, Ending, KeySource,
    Language, LatencyBucket, ModelType, OperationName, OsFamily, Tool, TotalRamBucket,
};
use crate::{Timestamp, pricing::PriceTable};

/// The version of the snapshot's schema.
pub const SCHEMA_VERSION: u32 = 1;
/// A snapshot counts the sessions of this many days before it was made.
pub const PERIOD_DAYS: i64 = 30;
/// The most entries in any list.
pub const MAX_LIST: usize = 25;

/// How much a snapshot holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Level {
    /// Everything.
    #[default]
    Default,
    /// How Annals and the machine are doing, and nothing about sessions.
    PerformanceOnly,
    /// A heartbeat: how many sessions there were, and of which agents.
    Off,
}

impl Level {
    /// All of them.
    pub const ALL: [Self; 3] = [Self::Default, Self::PerformanceOnly, Self::Off];

    /// Its name in settings and snapshots.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Default => "default",
            Self::PerformanceOnly => "performance-only",
            Self::Off => "off",
        }
    }
}

impl FromStr for Level {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        Self::ALL.into_iter().find(|level| level.name().eq_ignore_ascii_case(text.trim())).ok_or(())
    }
}

/// Declares structs whose fields are public and in camel case, and which refuse unknown fields.
macro_rules! records {
    ($($(#[$doc:meta])* $name:ident { $($(#[$about:meta])* $field:ident: $type:ty,)+ })+) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        #[serde(rename_all = "camelCase", deny_unknown_fields)]
        pub struct $name { $($(#[$about])* pub $field: $type,)+ }
    )+};
}

records! {
    /// The body of one upload.
    Envelope {
        /// Random, and the same in every attempt, so that a collector can ignore duplicates.
        id: Uuid,
        /// Random, and unrelated to the device's id and key.
        install_id: Uuid,
        /// The figures.
        snapshot: Snapshot,
    }

    /// Aggregates and buckets. [`Snapshot::at_level`] says which parts each level has.
    Snapshot {
        /// [`SCHEMA_VERSION`].
        schema_version: u32,
        /// How much it holds.
        diagnostics_level: Level,
        /// The hour in which it was made.
        captured_at: Timestamp,
        /// The version of Annals.
        app_version: Version,
        /// How often `annals serve` has been started.
        app_launch_count: u32,
        /// How long it has run since the snapshot before.
        app_usage_duration_bucket: DurationBucket,
        /// The sessions of the last [`PERIOD_DAYS`].
        #[serde(skip_serializing_if = "Option::is_none")]
        sessions: Option<Sessions>,
        /// Their projects.
        #[serde(skip_serializing_if = "Option::is_none")]
        workspaces: Option<Workspaces>,
        /// Their agents.
        #[serde(skip_serializing_if = "Option::is_none")]
        external_tools: Option<Vec<ExternalTool>>,
        /// The machine.
        #[serde(skip_serializing_if = "Option::is_none")]
        system_profile: Option<SystemProfile>,
        /// The resources that Annals used since the previous snapshot.
        #[serde(skip_serializing_if = "Option::is_none")]
        app_resource_usage: Option<ResourceUse>,
        /// Annals' internal operations since then.
        #[serde(skip_serializing_if = "Option::is_none")]
        rpc: Option<Calls>,
        /// The requests that it served since then.
        #[serde(skip_serializing_if = "Option::is_none")]
        http: Option<Calls>,
        /// The sessions' models.
        #[serde(skip_serializing_if = "Option::is_none")]
        model_usage: Option<Vec<ModelUse>>,
        /// Those with the most turns.
        #[serde(skip_serializing_if = "Option::is_none")]
        top_models_by_run_count: Option<Vec<ModelRuns>>,
        /// The longest sessions of the built-in agent.
        #[serde(skip_serializing_if = "Option::is_none")]
        rust_agent_top_sessions_by_duration: Option<Vec<LongSession>>,
        /// The languages of the files that were changed most.
        #[serde(skip_serializing_if = "Option::is_none")]
        top_languages: Option<Vec<LanguageUse>>,
    }

    /// A count of sessions.
    Sessions {
        /// All of them.
        total: u32,
        /// Those whose last turn was finished.
        completed: u32,
        /// Those whose last turn ended in an error.
        failed: u32,
        /// By where they ran.
        by_dispatch_category: BTreeMap<Category, u32>,
    }

    /// A count of projects.
    Workspaces {
        /// The projects used in the period.
        distinct_used_in_period: u32,
        /// All projects ever recorded.
        total_known: u32,
    }

    /// The use of one vendor's agent.
    ExternalTool {
        /// The agent.
        source_id: Tool,
        /// Its sessions.
        session_count: u32,
        /// Their total length.
        duration_bucket: DurationBucket,
    }

    /// A kind of machine.
    SystemProfile {
        /// Its operating system.
        os_family: OsFamily,
        /// That system's major and minor version.
        os_version_bucket: Version,
        /// Its architecture.
        arch: Arch,
        /// Its cores.
        cpu_core_bucket: CoreBucket,
        /// Its memory.
        total_ram_bucket: TotalRamBucket,
    }

    /// The resources that `annals serve` used.
    ResourceUse {
        /// Memory, on average.
        app_avg_ram_bucket: AppRamBucket,
        /// Memory, at most.
        app_peak_ram_bucket: AppRamBucket,
        /// Average processor use, as a share of one core.
        app_avg_cpu_bucket: CpuBucket,
        /// The longest that it had been running.
        uptime_bucket: DurationBucket,
    }

    /// A count of operations.
    Calls {
        /// All of them.
        total: u32,
        /// Those that succeeded.
        success: u32,
        /// Those that failed.
        failure: u32,
        /// The same counts for each operation.
        by_operation: BTreeMap<OperationName, Operation>,
    }

    /// A count of one operation.
    Operation {
        /// All of them.
        total: u32,
        /// Those that succeeded.
        success: u32,
        /// Those that failed.
        failure: u32,
        /// The time within which 95% ended.
        p95_bucket: LatencyBucket,
    }

    /// The use of one model.
    ModelUse {
        /// The model.
        model: ModelName,
        /// Its maker.
        model_type: ModelType,
        /// Whose credentials were used.
        key_source: KeySource,
        /// The sessions in which it took a turn.
        session_count: u32,
        /// Its turns.
        run_count: u32,
        /// Those that it finished.
        success_count: u32,
        /// Those that ended in an error.
        failure_count: u32,
    }

    /// A model's turns.
    ModelRuns {
        /// The model.
        model: ModelName,
        /// Its turns.
        run_count: u32,
    }

    /// One session, without its name.
    LongSession {
        /// Its length.
        duration_bucket: DurationBucket,
        /// Its status.
        status: Ending,
    }

    /// The changes to files in one language.
    LanguageUse {
        /// The language.
        language: Language,
        /// The changes.
        change_count: u32,
    }
}

impl Snapshot {
    /// Removes the parts that `level` does not include.
    #[must_use]
    pub fn at_level(mut self, level: Level) -> Self {
        self.diagnostics_level = level;
        if level == Level::PerformanceOnly {
            (self.sessions, self.workspaces, self.external_tools) = (None, None, None);
        }
        if level == Level::Off {
            (self.system_profile, self.app_resource_usage) = (None, None);
            (self.rpc, self.http) = (None, None);
        }
        if level != Level::Default {
            (self.model_usage, self.top_models_by_run_count) = (None, None);
            (self.rust_agent_top_sessions_by_duration, self.top_languages) = (None, None);
        }
        self
    }

    /// The part that may be sent now that the user has chosen `level`. The two lower levels have no
    /// part in common, so switching between them leaves nothing.
    pub fn allowed_by(self, level: Level) -> Option<Self> {
        match (self.diagnostics_level, level) {
            (_, Level::Default) => Some(self),
            (had, _) => (had == Level::Default || had == level).then(|| self.at_level(level)),
        }
    }
}

/// Up to three small numbers with dots between them, or `unknown`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Version(pub(super) String);

impl Version {
    /// The first `parts` numbers at the start of `text`.
    pub fn of(text: &str, parts: usize) -> Self {
        let start = text.split(|c: char| !c.is_ascii_digit() && c != '.').next();
        let numbers = start.unwrap_or_default().split('.').take(parts);
        let numbers = Vec::from_iter(numbers.take_while(|number| (1..=4).contains(&number.len())));
        Self(if numbers.is_empty() { "unknown".into() } else { numbers.join(".") })
    }

    /// The version.
    pub fn name(&self) -> &str {
        &self.0
    }
}

/// The name of a publicly known model, or `other`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ModelName(pub(super) String);

impl ModelName {
    /// What the `public` table calls `model`. A provider, region or date in the name is dropped.
    pub fn of(model: &str, public: &PriceTable) -> Self {
        Self(public.name_of(model).unwrap_or("other").into())
    }

    /// The name.
    pub fn name(&self) -> &str {
        &self.0
    }

    /// Who makes it.
    pub fn maker(&self) -> ModelType {
        ModelType::named(match self.0.split(['-', '/']).next().unwrap_or_default() {
            "claude" => "anthropic",
            "gemini" => "google",
            "gpt" | "codex" | "o1" | "o3" | "o4" => "openai",
            _ => "other",
        })
    }
}
