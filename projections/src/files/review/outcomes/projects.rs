//! Sorts sessions by the repositories that they worked in.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    path::Path,
};

use annals_domain::{SessionId, Timestamp};
use annals_eventstore::{Result, Store};
use annals_workspace::{Repository, is_personal_root};

use crate::{
    files::{blame, blocking, review::families::Families},
    sessions::Session,
};

/// A repository, or a project that has none on this machine.
pub(super) struct Project {
    pub path: Option<String>,
    pub repository: Option<Repository>,
    /// The recorded projects that are in it.
    pub recorded_as: BTreeSet<Option<String>>,
    /// The sessions that began in it or changed its files, without their sub-agents.
    pub sessions: BTreeSet<SessionId>,
    /// When the first of them began.
    pub since: Timestamp,
}

/// The recorded projects in which `sessions` worked.
pub(super) async fn of(
    store: &Store,
    sessions: &[Session],
    families: &Families,
) -> Result<Vec<Project>> {
    let mut workers = BTreeMap::<_, BTreeSet<_>>::new();
    for session in sessions {
        workers.entry(session.project.clone()).or_default().insert(session.id);
    }
    let starts = HashMap::<_, _>::from_iter(sessions.iter().map(|it| (it.id, it.started_at)));
    let known = blame::projects(store).await?;
    let folders = known
        .iter()
        .flat_map(|it| [&it.root, &it.repository].map(|top| (Path::new(top), &it.repository)));
    let folders = HashMap::<_, _>::from_iter(folders);
    let query = "select distinct session, path from file_touches where tenant = $1 and session = any($2) and is_change";
    let members = families.members(&starts.keys().copied().collect());
    for (session, file) in
        store.query(query, &[&store.tenant(), &members]).await?.all::<(SessionId, &str)>()?
    {
        if let Some(project) = Path::new(file).ancestors().find_map(|folder| folders.get(folder)) {
            workers.entry(Some(project.to_string())).or_default().insert(families.top(session));
        }
    }

    // A recorded path must not make a server look into its own folders.
    let is_local = !store.is_on_server();
    Ok(blocking(move || {
        let mut projects = BTreeMap::new();
        for (recorded, sessions) in workers {
            let repository = recorded
                .as_ref()
                .filter(|_| is_local)
                .and_then(|it| Repository::around(Path::new(it)));
            let repository = repository.filter(|it| !is_personal_root(&it.root));
            let path =
                repository.as_ref().map(|it| it.root.display().to_string()).or(recorded.clone());
            let project = projects.entry(path.clone()).or_insert(Project {
                path,
                repository,
                recorded_as: BTreeSet::new(),
                sessions: BTreeSet::new(),
                since: Timestamp::MAX_UTC,
            });
            project.recorded_as.insert(recorded);
            project.since = sessions
                .iter()
                .filter_map(|it| starts.get(it))
                .copied()
                .fold(project.since, Ord::min);
            project.sessions.extend(sessions);
        }
        projects.into_values().collect()
    })
    .await)
}
