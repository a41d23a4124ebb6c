//! What snapshots, and the report on Annals' own health, are drawn from.

use std::collections::{BTreeMap, HashMap};

use annals_domain::{
    Timestamp,
    diagnostics::words::{Category, Language},
};
use annals_eventstore::{Result, Store, sql};
use chrono::TimeDelta;

use super::{
    Turns,
    mark::What,
    recorded::{Recorded, Span},
};
use crate::{Filter, sessions::Status};

/// The use of a store in a span of time. Names of agents and models are still as recorded.
#[derive(Clone, Debug, Default)]
pub struct Profile {
    /// The sessions.
    pub sessions: Vec<Visit>,
    /// Their projects.
    pub projects: u64,
    /// The projects of all time.
    pub projects_known: u64,
    /// Changes to files, by language.
    pub languages: BTreeMap<Language, u64>,
}

/// One session of a [`Profile`].
#[derive(Clone, Debug)]
pub struct Visit {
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
    let recorded = Recorded::load(store, &filter).await?;
    let mut profile = Profile::default();
    let mut turns = HashMap::<_, BTreeMap<String, Turns>>::new();
    for marks in recorded.marks() {
        for mark in marks.within(Span::of(&filter)) {
            match mark.what {
                What::Turn { ending, .. } => {
                    let by_model = turns.entry(marks.session.id).or_default();
                    by_model.entry(marks.model.into()).or_default().add(ending);
                }
                What::Edit { name } => {
                    *profile.languages.entry(Language::named(marks.name(name))).or_default() += 1;
                }
                _ => {}
            }
        }
    }
    profile.sessions.extend(recorded.sessions(&filter).map(|session| Visit {
        agent: session.agent.clone(),
        category: recorded.category(session),
        status: session.status(now),
        length: (session.updated_at - session.started_at.max(since)).max(TimeDelta::zero()),
        turns: turns.remove(&session.id).unwrap_or_default(),
    }));

    let projects =
        "select count(distinct project) filter (where updated_at >= $2), count(distinct project)
        from sessions where tenant = $1";
    for row in sql::query(&store.client().await?, projects, &[&store.tenant(), &since]).await? {
        [profile.projects, profile.projects_known] =
            [0, 1].map(|it| row.get::<_, i64>(it).unsigned_abs());
    }
    Ok(profile)
}

/// The id of the process that answers for the database, if it may be on this machine.
pub async fn local_backend(store: &Store) -> Result<Option<u32>> {
    let query = "select pg_backend_pid() where coalesce(host(inet_server_addr()) in ('127.0.0.1', '::1'), true)";
    let rows = sql::query(&store.client().await?, query, &[]).await?;
    Ok(rows.first().map(|row| row.get::<_, i32>(0).unsigned_abs()))
}
