//! Finding, listing and marking sessions.

use std::collections::HashMap;

use annals_domain::{SessionId, curation::CurationChange, text};
use annals_projections::{
    audit,
    sessions::{self, LookupError, Selection},
};
use chrono::Utc;
use serde::{Deserialize, Serialize};
use utoipa::IntoParams;

use crate::{
    App, Error, Filters, Result,
    context::Freshness,
    format::ProjectNames,
    paging::{HitKey, Page},
    parse_names, review,
};

pub use annals_projections::sessions::{Facet, Level, Listing, Session, Status};

/// The session that `name` means: Annals' id, the vendor's id, the start of either, or `last`.
pub async fn find(app: &App, name: &str) -> Result<SessionId> {
    find_in(app, Freshness::Recent, name).await
}

pub(crate) async fn find_in(app: &App, freshness: Freshness, name: &str) -> Result<SessionId> {
    // `last` must mean the same session to a report as it would to `forget`.
    let store =
        app.store(if sessions::is_last(name) { Freshness::Complete } else { freshness }).await?;
    match name.parse() {
        Ok(id) if !sessions::cards(store, &[id]).await?.is_empty() => Ok(id),
        _ => Ok(sessions::find(store, &text::one_line(name, 200)).await?),
    }
}

/// The session that `name` means, with its totals.
pub async fn get(app: &App, name: &str) -> Result<Session> {
    get_in(app, Freshness::Recent, name).await
}

pub(crate) async fn get_in(app: &App, freshness: Freshness, name: &str) -> Result<Session> {
    let id = find_in(app, freshness, name).await?;
    app.with_folders_masked(sessions::get(&app.log, id, app.prices()?).await?).await
}

/// The session with this id, without its totals. A sub-agent that was only mentioned has none.
pub async fn summary(app: &App, id: SessionId) -> Result<Option<Session>> {
    let card = sessions::cards(app.store(Freshness::Recent).await?, &[id]).await?.pop();
    app.with_folders_masked(card).await
}

/// The latest session that has been recorded so far, if there is any.
pub async fn latest(app: &App) -> Result<Option<SessionId>> {
    match sessions::find(app.store(Freshness::Recent).await?, "last").await {
        Err(LookupError::Unknown(_)) => Ok(None),
        found => Ok(Some(found?)),
    }
}

/// Filters that only a list of sessions takes.
#[derive(Clone, Default, PartialEq, Deserialize, Serialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ListFilters {
    /// Only sessions with a star, or only those without.
    pub starred: Option<bool>,
    /// Only archived sessions, or only the others.
    pub archived: Option<bool>,
    /// Part of the title.
    pub title: Option<String>,
    /// Any of waiting, running, completed, interrupted, failed and empty, separated by commas.
    pub status: Option<String>,
    /// Only the sessions behind this pull request: its number or its address.
    pub pr: Option<String>,
    /// Only the sessions behind this commit.
    pub commit: Option<String>,
    /// Only those that changed this file, or one in this folder: its path, or some parts of that.
    pub file: Option<String>,
}

impl ListFilters {
    /// The sessions that `pr`, `commit` and `file` leave, if any of them is given.
    async fn among(&self, app: &App, project: Option<&str>) -> Result<Option<Vec<SessionId>>> {
        let [pr, commit, file] = [&self.pr, &self.commit, &self.file]
            .map(|it| it.as_deref().map(str::trim).filter(|it| !it.is_empty()));
        let pr = pr.map(|given| match given.trim_start_matches('#').parse::<u64>() {
            Ok(number) => Ok(format!("#{number}")),
            Err(_) if given.contains("://") => Ok(given.to_owned()),
            Err(_) => Err(Error::invalid("`pr` takes a pull request's number or address")),
        });
        let mut lists = Vec::new();
        for target in [pr.transpose()?, commit.map(Into::into)].into_iter().flatten() {
            lists.push(review::sessions_behind(app, target, project).await?);
        }
        if let Some(file) = file {
            let here = review::current_folder(app).and_then(|it| it.join(file).canonicalize().ok());
            let path = here.map_or(file.to_owned(), |path| path.display().to_string());
            lists.push(audit::changers_of(&app.log, &path).await?);
        }
        Ok(lists
            .into_iter()
            .reduce(|kept, next| kept.into_iter().filter(|it| next.contains(it)).collect()))
    }
}

/// The sessions that match some filters, the most recently active first.
pub struct SessionList<'a> {
    app: &'a App,
    selection: Selection,
}

impl<'a> SessionList<'a> {
    /// Checks the filters. No session is read yet.
    pub async fn new(app: &'a App, filters: &Filters, own: ListFilters) -> Result<Self> {
        let statuses = parse_names("status", own.status.as_deref(), &Status::ALL, Status::name)?;
        let filter = filters.resolve(app, Freshness::Recent).await?;
        let among = Box::pin(own.among(app, filters.project.as_deref())).await?;
        let ListFilters { starred, archived, title, .. } = own;
        Ok(Self {
            app,
            selection: Selection {
                filter,
                starred,
                archived,
                title,
                statuses,
                among,
                ..Selection::default()
            },
        })
    }

    /// Only those at one level of the tree in which sub-agents and forks nest.
    #[must_use]
    pub fn at(mut self, level: Level) -> Self {
        self.selection.level = level;
        self
    }

    /// One page of them, with their totals.
    pub async fn page(&self, page: Page) -> Result<Listing> {
        let (after, limit) =
            (page.after.map(|(at, id, _)| (at, id)), page.limit.map(|it| it as i64));
        let selection = Selection { after, limit, ..self.selection.clone() };
        let listing = sessions::list(&self.app.log, &selection, self.app.prices()?).await?;
        self.app.with_folders_masked(listing).await
    }

    /// How many there are.
    pub async fn count(&self) -> Result<i64> {
        Ok(sessions::count(&self.app.log, &self.selection).await?)
    }

    /// Each of their agents or projects, with its number of sessions.
    pub async fn groups(&self, facet: Facet) -> Result<Vec<(String, i64)>> {
        let groups = sessions::facet(&self.app.log, &self.selection, facet).await?;
        self.app.with_folders_masked(groups).await
    }

    /// The entry for `session`. If the list `is_nested`, that may be a session above it.
    pub async fn entry_for(&self, session: SessionId, is_nested: bool) -> Result<Option<Session>> {
        let store = &self.app.log;
        let ancestry =
            if is_nested { sessions::nesting(store, session).await? } else { vec![session] };
        let mut selection = self.selection.clone();
        for session in ancestry.into_iter().rev() {
            selection.filter.session = Some(session);
            if let Some(listed) =
                sessions::list(store, &selection, self.app.prices()?).await?.sessions.pop()
            {
                return self.app.with_folders_masked(Some(listed)).await;
            }
        }
        Ok(None)
    }

    /// Where a page starts that has `lead` sessions before `session`; `None` for the first page.
    pub async fn start_before(&self, session: &Session, lead: u32) -> Result<Option<HitKey>> {
        let start =
            sessions::start_before(&self.app.log, &self.selection, session, lead.into()).await?;
        Ok(start.map(|(at, id)| (at, id, Default::default())))
    }

    /// How many sessions nest directly under each of `parents` that has any.
    pub async fn nested_counts(&self, parents: &[SessionId]) -> Result<HashMap<SessionId, i64>> {
        Ok(sessions::nested_counts(&self.app.log, parents).await?)
    }
}

/// The projects that have sessions, the most recently active first. One with a secret in its name
/// is left out, since a masked path leads nowhere.
pub async fn project_folders(app: &App) -> Result<Vec<String>> {
    let store = app.store(Freshness::Recorded).await?;
    let projects = sessions::facet(store, &Selection::default(), Facet::Project).await?;
    let masker = app.masker(false).await?;
    Ok(projects
        .into_iter()
        .map(|(project, _)| project)
        .filter(|it| masker.text(it) == *it)
        .collect())
}

/// The names that tell all projects apart, for labelling what has just been read.
pub async fn project_names(app: &App) -> Result<ProjectNames> {
    let projects = app.with_folders_masked(sessions::project_paths(&app.log).await?).await?;
    Ok(ProjectNames::among(projects.iter().map(String::as_str)))
}

/// Stars, archives or renames a session. Returns it, and whether anything changed.
pub async fn mark(app: &App, name: &str, changes: &[CurationChange]) -> Result<(Session, bool)> {
    let id = find_in(app, Freshness::Complete, name).await?;
    let log = app.visitor.as_ref().map_or(&app.log, |visitor| &visitor.own_log);
    let mut has_changed = false;
    for change in changes {
        has_changed |= crate::curation::apply(log, app.device, id, change, Utc::now()).await?;
    }
    let session = sessions::get(&app.log, id, app.prices()?).await?;
    Ok((app.with_folders_masked(session).await?, has_changed))
}
