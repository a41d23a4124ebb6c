//! `serving.json`: what `annals serve` publishes about its use of resources.

use std::collections::VecDeque;

use annals_domain::Timestamp;
use chrono::{SubsecRound, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Pressure, Result, folder::LockedFolder, state::ResourceTotals};

/// Where other processes read how this one is doing.
pub(crate) const FILE: &str = "serving.json";

/// The state of the `annals serve` process.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[schema(as = Serving)]
pub struct ServeProcess {
    /// Its id.
    pub pid: u32,
    /// When it started.
    #[schema(value_type = String, format = DateTime)]
    pub started_at: Timestamp,
    /// Whether its background work is paused.
    pub pressure: Pressure,
    /// Samples of the last hour, oldest first.
    #[schema(value_type = Vec<Sample>)]
    pub history: VecDeque<Sample>,
}

/// A process's use of resources over ten seconds.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
pub struct Sample {
    /// When the interval ended.
    #[schema(value_type = String, format = DateTime)]
    pub at: Timestamp,
    /// The most resident memory that was seen.
    pub memory_bytes: u64,
    /// Processor use, as a percentage of one core.
    pub cpu_percent: f32,
}

impl ServeProcess {
    /// Loads the last saved state. The process that saved it may have ended since.
    pub(crate) fn saved(folder: &LockedFolder) -> Result<Option<Self>> {
        Ok(folder.read(FILE)?.and_then(|bytes| serde_json::from_slice(&bytes).ok()))
    }
}

impl Sample {
    pub(crate) fn of(
        ResourceTotals { seconds, cpu_seconds, peak_bytes, .. }: ResourceTotals,
    ) -> Self {
        let cpu_percent = (1000.0 * cpu_seconds / seconds.max(f64::EPSILON)).round() as f32 / 10.0;
        Self { at: Utc::now().trunc_subsecs(0), memory_bytes: peak_bytes, cpu_percent }
    }
}
