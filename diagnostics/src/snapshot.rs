//! Builds a snapshot field by field, from counts, buckets and allowlisted words.

use std::{cmp::Reverse, collections::BTreeMap, env::consts, sync::LazyLock};

use annals_domain::{
    Timestamp,
    diagnostics::{
        Calls, Envelope, ExternalTool, InvalidSnapshot, LanguageUse, Level, LongSession, MAX_LIST,
        ModelName, ModelRuns, ModelUse, Operation, ResourceUse, SCHEMA_VERSION, Sessions, Snapshot,
        SystemProfile, Version, Workspaces,
        allowlist::{
            AppRamBucket, Arch, CoreBucket, CpuBucket, DurationBucket, Ending, LatencyBucket,
            OperationName, OsFamily, Tool, TotalRamBucket,
        },
    },
    pricing::PriceTable,
};
use annals_projections::{
    diagnostics::{Profile, SessionProfile},
    sessions::Status,
};
use chrono::{DurationRound, TimeDelta};
use sysinfo::System;

use crate::{
    operations::{OperationStats, Operations},
    state::{ResourceTotals, SavedState},
};

const GIGABYTE: f64 = (1_u64 << 30) as f64;
const TOP_MODELS: usize = 10;

/// The user's own prices may name private models, so only the shipped prices make a name public.
static PUBLIC_MODELS: LazyLock<PriceTable> =
    LazyLock::new(|| annals_config::shipped_prices().unwrap_or_default());

/// Reads the body of an upload, if all of it is on the allowlist.
pub fn accept(body: &[u8]) -> Result<Envelope, InvalidSnapshot> {
    Envelope::accept(body, &PUBLIC_MODELS)
}

pub(crate) fn make(
    state: &SavedState,
    profile: &Profile,
    level: Level,
    now: Timestamp,
) -> Envelope {
    let (resources, visits) = (state.unreported.resources, &profile.sessions);
    let (rpc, http) = calls(&state.unreported.operations);
    let models = models(visits);
    let languages = profile.languages.iter().map(|(language, changes)| LanguageUse {
        language: *language,
        change_count: count(*changes),
    });
    let snapshot = Snapshot {
        schema_version: SCHEMA_VERSION,
        diagnostics_level: level,
        captured_at: now.duration_trunc(TimeDelta::hours(1)).unwrap_or(now),
        app_version: Version::of(env!("CARGO_PKG_VERSION"), 3),
        app_launch_count: state.launches,
        app_usage_duration_bucket: DurationBucket::of(resources.seconds),
        sessions: Some(sessions(visits)),
        workspaces: Some(Workspaces {
            distinct_used_in_period: count(profile.projects),
            total_known: count(profile.projects_known),
        }),
        external_tools: Some(external_tools(visits)),
        system_profile: Some(system_profile()),
        app_resource_usage: Some(resource_use(resources)),
        rpc: Some(rpc),
        http: Some(http),
        top_models_by_run_count: Some(top_models(&models)),
        model_usage: Some(top(models, MAX_LIST, |used| used.run_count)),
        rust_agent_top_sessions_by_duration: Some(longest_built_in(visits)),
        top_languages: Some(top(languages, MAX_LIST, |changed| changed.change_count)),
    };
    Envelope { id: state.next_id, install_id: state.install_id, snapshot: snapshot.at_level(level) }
}

fn count(number: impl TryInto<u32>) -> u32 {
    number.try_into().unwrap_or(u32::MAX)
}

/// The `most` largest items, largest first.
fn top<T, K: Ord>(all: impl IntoIterator<Item = T>, most: usize, size: fn(&T) -> K) -> Vec<T> {
    let mut all = Vec::from_iter(all);
    all.sort_by_key(|one| Reverse(size(one)));
    all.truncate(most);
    all
}

fn sessions(visits: &[SessionProfile]) -> Sessions {
    let with = |status| count(visits.iter().filter(|visit| visit.status == status).count());
    let mut by_dispatch_category = BTreeMap::new();
    visits.iter().for_each(|visit| *by_dispatch_category.entry(visit.category).or_default() += 1);
    Sessions {
        total: count(visits.len()),
        completed: with(Status::Completed),
        failed: with(Status::Failed),
        by_dispatch_category,
    }
}

fn external_tools(visits: &[SessionProfile]) -> Vec<ExternalTool> {
    let mut tools = BTreeMap::<Tool, (u32, f64)>::new();
    for visit in visits.iter().filter(|visit| !visit.category.is_built_in()) {
        let (sessions, seconds) = tools.entry(Tool::named(&visit.agent)).or_default();
        (*sessions, *seconds) = (*sessions + 1, *seconds + visit.length.as_seconds_f64());
    }
    let tools = tools.into_iter().map(|(source_id, (session_count, seconds))| ExternalTool {
        source_id,
        session_count,
        duration_bucket: DurationBucket::of(seconds),
    });
    top(tools, MAX_LIST, |tool| tool.session_count)
}

fn models(visits: &[SessionProfile]) -> Vec<ModelUse> {
    // Each entry remembers the last session counted, since several model names in a session can map
    // to one.
    let mut models = BTreeMap::new();
    for (index, visit) in visits.iter().enumerate() {
        for (name, turns) in &visit.turns {
            let (model, key_source) =
                (ModelName::of(name, &PUBLIC_MODELS), visit.category.key_source());
            let unused = ModelUse {
                model_type: model.maker(),
                model: model.clone(),
                key_source,
                session_count: 0,
                run_count: 0,
                success_count: 0,
                failure_count: 0,
            };
            let (used, counted) = models.entry((model, key_source)).or_insert((unused, None));
            used.session_count += u32::from(counted.replace(index) != Some(index));
            used.run_count = used.run_count.saturating_add(count(turns.total));
            used.success_count = used.success_count.saturating_add(count(turns.completed));
            used.failure_count = used.failure_count.saturating_add(count(turns.failed));
        }
    }
    models.into_values().map(|(used, _)| used).collect()
}

/// `models` are in the order of their names.
fn top_models(models: &[ModelUse]) -> Vec<ModelRuns> {
    let runs = models.chunk_by(|a, b| a.model == b.model).map(|same| ModelRuns {
        model: same[0].model.clone(),
        run_count: same.iter().map(|used| used.run_count).fold(0, u32::saturating_add),
    });
    top(runs, TOP_MODELS, |runs| runs.run_count)
}

fn longest_built_in(visits: &[SessionProfile]) -> Vec<LongSession> {
    let built_in = visits.iter().filter(|visit| visit.category.is_built_in());
    let anonymous = |visit: &SessionProfile| LongSession {
        duration_bucket: DurationBucket::of(visit.length.as_seconds_f64()),
        status: Ending::named(match visit.status {
            Status::Completed => "completed",
            Status::Failed => "failed",
            Status::Interrupted => "interrupted",
            Status::Running | Status::Waiting => "running",
            Status::Empty => "empty",
        }),
    };
    top(built_in.map(anonymous), MAX_LIST, |session| (session.duration_bucket, session.status))
}

fn system_profile() -> SystemProfile {
    let mut system = System::new();
    system.refresh_memory();
    // The system keeps a little for itself, so that 16 GB would fall short of its bucket.
    let gigabytes = Some(system.total_memory() as f64 / GIGABYTE * 1.07).filter(|size| *size > 0.0);
    let cores = std::thread::available_parallelism().ok().map(|cores| cores.get() as f64);
    SystemProfile {
        os_family: OsFamily::named(consts::OS),
        os_version_bucket: Version::of(&System::os_version().unwrap_or_default(), 2),
        arch: Arch::named(consts::ARCH),
        cpu_core_bucket: CoreBucket::of(cores),
        total_ram_bucket: TotalRamBucket::of(gigabytes),
    }
}

fn resource_use(resources: ResourceTotals) -> ResourceUse {
    let ResourceTotals { seconds, cpu_seconds, byte_seconds, peak_bytes, uptime_seconds } =
        resources;
    let if_served = |amount: f64| (seconds > 0.0).then_some(amount);
    ResourceUse {
        app_avg_ram_bucket: AppRamBucket::of(if_served(byte_seconds / seconds / GIGABYTE)),
        app_peak_ram_bucket: AppRamBucket::of(if_served(peak_bytes as f64 / GIGABYTE)),
        app_avg_cpu_bucket: CpuBucket::of(if_served(100.0 * cpu_seconds / seconds)),
        uptime_bucket: DurationBucket::of(if_served(uptime_seconds)),
    }
}

/// Sums Annals' internal operations, and separately the requests that it served.
fn calls(operations: &Operations) -> (Calls, Calls) {
    let [mut own, mut served] = [(); 2].map(|()| BTreeMap::<OperationName, OperationStats>::new());
    for (name, timing) in &operations.0 {
        match name.split_once(' ') {
            Some((_method, route)) => served.entry(OperationName::of_route(route)),
            None => own.entry(OperationName::named(name)),
        }
        .or_default()
        .merge(timing);
    }
    let operation = |timing: &OperationStats| Operation {
        total: count(timing.total()),
        success: count(timing.succeeded),
        failure: count(timing.failed),
        p95_bucket: LatencyBucket::of(timing.percentile(0.95)),
    };
    let summed = |timings: BTreeMap<OperationName, OperationStats>| {
        let mut all = OperationStats::default();
        timings.values().for_each(|timing| all.merge(timing));
        let Operation { total, success, failure, .. } = operation(&all);
        let by_operation =
            timings.iter().map(|(name, timing)| (*name, operation(timing))).collect();
        Calls { total, success, failure, by_operation }
    };
    (summed(own), summed(served))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use annals_domain::diagnostics::{
        MAX_ENVELOPE_BYTES,
        allowlist::{Category, Language},
    };
    use annals_projections::diagnostics::Turns;

    use super::*;
    use crate::folder::json;

    #[test]
    fn the_fullest_snapshot_is_cut_to_what_a_collector_accepts() {
        let versions = ["3-5", "3-7", "4", "4-1", "4-5", "4-6", "4-7", "4-8", "5", "5-5", "5-6"];
        let names =
            ["opus", "sonnet", "haiku"].map(|it| versions.map(|n| format!("claude-{it}-{n}")));
        let turns = Turns { total: u64::MAX, completed: 1, failed: 1, interrupted: 0 };
        let visit = |agent: &str| SessionProfile {
            agent: agent.into(),
            category: Category::of(agent, false),
            status: Status::Failed,
            length: TimeDelta::hours(3),
            turns: names.as_flattened().iter().map(|name| (name.clone(), turns)).collect(),
        };
        let profile = Profile {
            sessions: Tool::WORDS.iter().copied().chain(["builtin:sde"; 30]).map(visit).collect(),
            languages: Language::WORDS.iter().map(|it| (Language::named(it), 1)).collect(),
            ..Profile::default()
        };
        let mut state = SavedState::new();
        for name in OperationName::WORDS {
            let name = name.replace("api.", "GET /api/v1/").replace("page.", "GET /");
            state.unreported.operations.0.insert(name, OperationStats::once(Duration::MAX, true));
        }

        let now = Timestamp::from_timestamp(1_800_000_000, 0).unwrap();
        let body = json(&make(&state, &profile, Level::Default, now));
        assert!(body.len() < MAX_ENVELOPE_BYTES / 4);
        let snapshot = accept(&body).unwrap().snapshot;
        assert_eq!(snapshot.model_usage.unwrap().len(), MAX_LIST);
        assert_eq!(snapshot.top_languages.unwrap().len(), MAX_LIST);
        assert_eq!(snapshot.rust_agent_top_sessions_by_duration.unwrap().len(), MAX_LIST);
        assert_eq!(snapshot.external_tools.unwrap().len(), Tool::WORDS.len());
    }
}
