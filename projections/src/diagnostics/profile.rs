//! The usage profile from which diagnostic snapshots and the health report are made.

use std::collections::{BTreeMap, HashMap};

use annals_domain::{
    Timestamp,
    diagnostics::allowlist::{Category, Language},
};
use annals_eventstore::{Result, Store};
use chrono::TimeDelta;

use super::{
    Turns,
    data::{DiagnosticData, QuarterSpan},
    sample::SampleKind,
};
use crate::{Filter, sessions::Status};

/// The use of a store in a span of time. Names of agents and models are still as recorded.
#[derive(Clone, Debug, Default)]
pub struct Profile {
    /// The sessions.
    pub sessions: Vec<SessionProfile>,
    /// Their projects.
    pub projects: u64,
    /// The projects of all time.
    pub projects_known: u64,
    /// Changes to files, by language.
    pub languages: BTreeMap<Language, u64>,
}

/// One session of a [`Profile`].
#[derive(Clone, Debug)]
pub struct SessionProfile {
    /// Its agent.
    pub agent: String,
    /// Where it ran.
    pub category: Category,
    /// How it stands.
    pub status: Status,
    /// From its first step in the span to its last.
    pub length: TimeDelta,
    /// Its turns, by model.
    pub turns: BTreeMap<String, Turns>,
}

/// The profile from `since` on.
pub async fn profile(store: &Store, since: Timestamp, now: Timestamp) -> Result<Profile> {
    let filter = Filter { since: Some(since), ..Filter::default() };
    let data = DiagnosticData::load(store, &filter).await?;
    let mut profile = Profile::default();
    let mut turns = HashMap::<_, BTreeMap<String, Turns>>::new();
    for samples in data.samples() {
        for sample in samples.within(QuarterSpan::of(&filter)) {
            match sample.kind {
                SampleKind::Turn { ending, .. } => {
                    let by_model = turns.entry(samples.session.id).or_default();
                    by_model.entry(samples.model.into()).or_default().add(ending);
                }
                SampleKind::Edit { name } => {
                    *profile.languages.entry(Language::named(samples.name(name))).or_default() += 1;
                }
                _ => {}
            }
        }
    }
    profile.sessions.extend(data.sessions(&filter).map(|session| SessionProfile {
        agent: session.agent.clone(),
        category: data.category(session),
        status: session.status(now),
        length: (session.updated_at - session.started_at.max(since)).max(TimeDelta::zero()),
        turns: turns.remove(&session.id).unwrap_or_default(),
    }));

    let projects =
        "select count(distinct project) filter (where updated_at >= $2), count(distinct project)
        from sessions where tenant = $1";
    let (recent, known): (i64, i64) =
        store.query(projects, &[&store.tenant(), &since]).await?.one()?;
    (profile.projects, profile.projects_known) = (recent.unsigned_abs(), known.unsigned_abs());
    Ok(profile)
}

/// The process id of the database backend, if it may be on this machine.
pub async fn local_backend(store: &Store) -> Result<Option<u32>> {
    let query = "select pg_backend_pid() where coalesce(host(inet_server_addr()) in ('127.0.0.1', '::1'), true)";
    Ok(store.query(query, &[]).await?.first_value()?.map(i32::unsigned_abs))
}
