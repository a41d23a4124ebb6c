//! Checks an envelope against the allowlist. The sender does this before each upload, and the
//! collector after it.

use chrono::Datelike;

use super::{Envelope, Level, MAX_LIST, ModelName, SCHEMA_VERSION, Snapshot, Version};
use crate::{pricing::PriceTable, text};

/// Several times the size of the fullest snapshot.
pub const MAX_ENVELOPE_BYTES: usize = 64 << 10;

/// Why a text is not a snapshot.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidSnapshot {
    /// It is too long to be one.
    #[error("it is over {} kB", MAX_ENVELOPE_BYTES >> 10)]
    TooLarge,
    /// It is not JSON, or has a field or a word that is not on the list.
    #[error("{0}")]
    Malformed(String),
    /// It has a schema version that this release does not know.
    #[error("its schemaVersion is {0}, and this release of Annals knows only {SCHEMA_VERSION}")]
    Schema(u32),
    /// Its fields do not match its level.
    #[error("its fields are not those of the level `{}`", .0.name())]
    NotOfLevel(Level),
    /// A field has a value that is not allowed.
    #[error("`{0}` is not {1}")]
    Value(&'static str, &'static str),
}

impl Envelope {
    /// Parses `json`, if all of it is on the allowlist. `public` holds the models that may be
    /// named.
    pub fn accept(json: &[u8], public: &PriceTable) -> Result<Self, InvalidSnapshot> {
        if json.len() > MAX_ENVELOPE_BYTES {
            return Err(InvalidSnapshot::TooLarge);
        }
        let envelope: Self = serde_json::from_str(&text::decode(json))
            .map_err(|error| InvalidSnapshot::Malformed(text::one_line(&error.to_string(), 160)))?;
        envelope.snapshot.check(public).map(|()| envelope)
    }
}

impl Snapshot {
    /// Checks what the types alone do not ensure.
    fn check(&self, public: &PriceTable) -> Result<(), InvalidSnapshot> {
        if self.schema_version != SCHEMA_VERSION {
            return Err(InvalidSnapshot::Schema(self.schema_version));
        }
        if !self.has_the_parts_of_its_level() {
            return Err(InvalidSnapshot::NotOfLevel(self.diagnostics_level));
        }
        let require = |holds: bool, field, wanted| {
            holds.then_some(()).ok_or(InvalidSnapshot::Value(field, wanted))
        };
        let is_version = |version: &Version, parts| Version::of(version.name(), parts) == *version;
        let is_public = |model: &ModelName| ModelName::of(model.name(), public) == *model;
        let models = self.model_usage.iter().flatten().map(|used| &used.model);
        let top = self.top_models_by_run_count.iter().flatten().map(|runs| &runs.model);

        require((2020..2200).contains(&self.captured_at.year()), "capturedAt", "a likely time")?;
        require(is_version(&self.app_version, 3), "appVersion", "a version such as 1.2.3")?;
        let is_os_version =
            self.system_profile.iter().all(|it| is_version(&it.os_version_bucket, 2));
        require(is_os_version, "osVersionBucket", "a version such as 1.2")?;
        require(models.chain(top).all(is_public), "model", "a publicly known model, or `other`")?;
        let lists = [
            ("externalTools", self.external_tools.as_ref().map(Vec::len)),
            ("modelUsage", self.model_usage.as_ref().map(Vec::len)),
            ("topModelsByRunCount", self.top_models_by_run_count.as_ref().map(Vec::len)),
            ("topLanguages", self.top_languages.as_ref().map(Vec::len)),
            (
                "rustAgentTopSessionsByDuration",
                self.rust_agent_top_sessions_by_duration.as_ref().map(Vec::len),
            ),
        ];
        lists.into_iter().try_for_each(|(field, length)| {
            require(length <= Some(MAX_LIST), field, "a list of at most 25")
        })
    }

    fn has_the_parts_of_its_level(&self) -> bool {
        let level = self.diagnostics_level;
        let activity =
            [self.sessions.is_some(), self.workspaces.is_some(), self.external_tools.is_some()];
        let performance = [
            self.system_profile.is_some(),
            self.app_resource_usage.is_some(),
            self.rpc.is_some(),
            self.http.is_some(),
        ];
        let detail = [
            self.model_usage.is_some(),
            self.top_models_by_run_count.is_some(),
            self.rust_agent_top_sessions_by_duration.is_some(),
            self.top_languages.is_some(),
        ];
        activity == [level != Level::PerformanceOnly; 3]
            && performance == [level != Level::Off; 4]
            && detail == [level == Level::Default; 4]
    }
}
