//! Many installs' snapshots, added up.

use std::collections::{BTreeMap, HashSet};

use chrono::NaiveDate;
use serde::Serialize;

use super::{
    Envelope, Level, ModelName, Snapshot, Version,
    allowlist::{AppRamBucket, Category, CpuBucket, Language, LatencyBucket, OperationName, Tool},
};
use crate::Timestamp;

/// Totals over the snapshots of many installs.
///
/// A snapshot's sessions overlap those of the previous one, so sessions and the install's
/// description come from each install's latest snapshot only. Operations do not overlap, and are
/// summed over all snapshots. Memory and processor use come from the latest snapshot that measured
/// them, which needs a running `annals serve`.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Fleet {
    /// The installs that reported.
    pub installs: u64,
    /// Their snapshots.
    pub snapshots: u64,
    /// When the newest was made.
    pub latest_at: Option<Timestamp>,
    /// The installs that reported on each day, in UTC.
    pub installs_by_day: BTreeMap<NaiveDate, u64>,
    /// Installs by their level.
    pub levels: BTreeMap<Level, u64>,
    /// Installs by their version of Annals.
    pub versions: BTreeMap<Version, u64>,
    /// Installs by operating system and architecture.
    pub systems: BTreeMap<String, u64>,
    /// Installs by the most memory that Annals took.
    pub peak_memory: BTreeMap<AppRamBucket, u64>,
    /// Installs by their average use of the processor.
    pub cpu: BTreeMap<CpuBucket, u64>,
    /// Sessions.
    pub sessions: u64,
    /// Those whose last turn was finished.
    pub sessions_completed: u64,
    /// Those whose last turn ended in an error.
    pub sessions_failed: u64,
    /// Sessions by where they ran.
    pub categories: BTreeMap<Category, u64>,
    /// Sessions by agent.
    pub tools: BTreeMap<Tool, u64>,
    /// Turns by model.
    pub models: BTreeMap<ModelName, FleetModel>,
    /// Changes to files by language.
    pub languages: BTreeMap<Language, u64>,
    /// Annals' operations and the requests that it served.
    pub operations: BTreeMap<OperationName, FleetOperation>,
}

/// The use of one model across a fleet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct FleetModel {
    /// The sessions in which it took a turn.
    pub sessions: u64,
    /// Its turns.
    pub turns: u64,
    /// Those that ended in an error.
    pub failed: u64,
}

/// One operation across a fleet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct FleetOperation {
    /// How often it was done.
    pub total: u64,
    /// How often it failed.
    pub failed: u64,
    /// The worst 95th percentile in any snapshot.
    pub slowest: Option<LatencyBucket>,
}

impl Fleet {
    /// Adds up `envelopes`, ignoring duplicates. If an install has several snapshots from the same
    /// hour, the last one given counts as its latest.
    pub fn of(envelopes: &[Envelope]) -> Self {
        let mut fleet = Self::default();
        let (mut seen, mut days, mut latest) = (HashSet::new(), HashSet::new(), BTreeMap::new());
        let mut measured = BTreeMap::new();
        for Envelope { id, install_id, snapshot } in envelopes {
            if !seen.insert((install_id, id)) {
                continue;
            }
            fleet.add_snapshot(snapshot);
            let day = snapshot.captured_at.date_naive();
            if days.insert((install_id, day)) {
                add(&mut fleet.installs_by_day, day, 1);
            }
            let known = latest.entry(install_id).or_insert(snapshot);
            if known.captured_at <= snapshot.captured_at {
                *known = snapshot;
            }
            if let Some(used) = &snapshot.app_resource_usage {
                let (peak, cpu) = (used.app_peak_ram_bucket, used.app_avg_cpu_bucket);
                let rank = (peak != AppRamBucket::UNLISTED, snapshot.captured_at);
                if measured.get(install_id).is_none_or(|(known, _, _)| *known <= rank) {
                    measured.insert(install_id, (rank, peak, cpu));
                }
            }
        }
        for (_, peak, cpu) in measured.into_values() {
            add(&mut fleet.peak_memory, peak, 1);
            add(&mut fleet.cpu, cpu, 1);
        }
        latest.into_values().for_each(|snapshot| fleet.add_install(snapshot));
        fleet
    }

    fn add_snapshot(&mut self, snapshot: &Snapshot) {
        self.snapshots += 1;
        self.latest_at = self.latest_at.max(Some(snapshot.captured_at));
        let calls = snapshot.rpc.iter().chain(&snapshot.http);
        for (name, operation) in calls.flat_map(|calls| &calls.by_operation) {
            let sum = self.operations.entry(*name).or_default();
            sum.total += u64::from(operation.total);
            sum.failed += u64::from(operation.failure);
            let p95 = Some(operation.p95_bucket).filter(|p95| *p95 != LatencyBucket::UNLISTED);
            sum.slowest = sum.slowest.max(p95);
        }
    }

    fn add_install(&mut self, latest: &Snapshot) {
        self.installs += 1;
        add(&mut self.levels, latest.diagnostics_level, 1);
        add(&mut self.versions, latest.app_version.clone(), 1);
        if let Some(system) = &latest.system_profile {
            let name = format!("{} {}", system.os_family.name(), system.arch.name());
            add(&mut self.systems, name, 1);
        }
        if let Some(sessions) = &latest.sessions {
            self.sessions += u64::from(sessions.total);
            self.sessions_completed += u64::from(sessions.completed);
            self.sessions_failed += u64::from(sessions.failed);
            for (category, count) in &sessions.by_dispatch_category {
                add(&mut self.categories, *category, *count);
            }
        }
        for tool in latest.external_tools.iter().flatten() {
            add(&mut self.tools, tool.source_id, tool.session_count);
        }
        for changed in latest.top_languages.iter().flatten() {
            add(&mut self.languages, changed.language, changed.change_count);
        }
        for used in latest.model_usage.iter().flatten() {
            let sum = self.models.entry(used.model.clone()).or_default();
            sum.sessions += u64::from(used.session_count);
            sum.turns += u64::from(used.run_count);
            sum.failed += u64::from(used.failure_count);
        }
    }
}

fn add<K: Ord>(counts: &mut BTreeMap<K, u64>, key: K, count: u32) {
    *counts.entry(key).or_default() += u64::from(count);
}
