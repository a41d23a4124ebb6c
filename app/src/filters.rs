//! The filters that every report takes, from the command line, the API, the pages and MCP.

use std::{fmt::Display, path::Path, str::FromStr};

use annals_config::spelling::nearest;
use annals_domain::text;
use annals_eventstore::Store;
use annals_projections::{
    Filter,
    calendar::When,
    sessions::{self, Facet, Selection},
};
use annals_sources::vendors;
use chrono::Utc;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use utoipa::IntoParams;

use crate::{App, Error, Result, Zone, context::Freshness, format, library};

/// Narrows a report. The comments below are the help of every front end, except where MCP has
/// shorter words, since it repeats them in a model's context for each tool.
#[derive(
    Clone, Debug, Default, PartialEq, Deserialize, Serialize, clap::Args, IntoParams, JsonSchema,
)]
#[command(next_help_heading = "Filters", about = None, long_about = None)]
#[into_params(parameter_in = Query)]
pub struct Filters {
    /// Only this agent, such as claude-code or codex
    #[arg(long)]
    #[schemars(description = "Such as claude-code or codex")]
    pub agent: Option<String>,
    /// Only this project: its name or a folder that holds it; `=FOLDER` for that folder alone
    #[arg(long)]
    #[schemars(description = "A name or a folder")]
    pub project: Option<String>,
    /// Only this git branch
    #[arg(long)]
    pub branch: Option<String>,
    /// Only models whose name contains this; `=NAME` for that model alone
    #[arg(long)]
    #[schemars(description = "Part of a name")]
    pub model: Option<String>,
    /// From this time on: 7d, yesterday, monday, last week, 2026-03 or 2026-03-01T14:30
    #[arg(long, value_name = "WHEN")]
    pub since: Option<String>,
    /// Up to this time, or through the end of this day or month
    #[arg(long, value_name = "WHEN")]
    pub until: Option<String>,
    /// The time zone in which days begin, such as Europe/Paris
    // The command line has this as an option of every command.
    #[arg(skip)]
    #[schemars(description = "Such as Europe/Paris")]
    pub timezone: Option<String>,
}

impl Filters {
    /// The time zone that they name, or else the home's.
    pub fn zone(&self, app: &App) -> Result<Zone> {
        Ok(parse("timezone", &self.timezone)?.unwrap_or(app.zone()))
    }

    /// What to say of an empty report, if these filters may be the reason.
    pub fn explain_empty(&self) -> Option<&'static str> {
        (*self != Self::default()).then_some("Nothing matches these filters.")
    }

    /// The same as [`Self::resolve`], narrowed to `session` if that names one.
    pub(crate) async fn resolve_within(
        &self,
        app: &App,
        freshness: Freshness,
        session: Option<&str>,
    ) -> Result<Filter> {
        let session = match session {
            Some(name) => Some(crate::sessions::find_in(app, freshness, name).await?),
            None => None,
        };
        Ok(Filter { session, ..self.resolve(app, freshness).await? })
    }

    /// Checks the filters, and puts them as the read models take them.
    pub(crate) async fn resolve(&self, app: &App, freshness: Freshness) -> Result<Filter> {
        let (zone, now) = (self.zone(app)?, Utc::now());
        let until = parse::<When>("until", &self.until)?.map(|when| when.bounds(zone, now).1);
        let since = parse::<When>("since", &self.since)?.map(|when| match (when, until) {
            // From Friday until Monday is the Friday before that Monday.
            (When::Weekday { .. }, Some(until)) if until <= now => {
                when.bounds(zone, until - chrono::TimeDelta::seconds(1)).0
            }
            _ => when.bounds(zone, now).0,
        });
        if since.zip(until).is_some_and(|(since, until)| since >= until) {
            return Err(Error::invalid(
                "`since` is not before `until`, so nothing could match. Swap them",
            ));
        }
        let store = app.store(freshness).await?;
        let (branch, model) =
            (given(&self.branch).map(Into::into), given(&self.model).map(Into::into));
        if let Some(typed) = given(&self.model) {
            check_model(store, typed).await?;
        }
        let mut filter = Filter { branch, model, since, until, ..Filter::default() };
        if let Some(typed) = given(&self.agent) {
            filter.agent = Some(resolve_agent(app, store, typed).await?);
        }
        if let Some(typed) = given(&self.project) {
            filter.project = Some(resolve_project(app, store, typed).await?);
        }
        Ok(filter)
    }
}

fn given(value: &Option<String>) -> Option<&str> {
    value.as_deref().map(str::trim).filter(|value| !value.is_empty())
}

fn parse<T: FromStr<Err: Display>>(name: &str, value: &Option<String>) -> Result<Option<T>> {
    let parsed = given(value).map(str::parse).transpose();
    parsed.map_err(|problem| Error::invalid(format!("`{name}`: {problem}")))
}

/// A vendor by any of its names, an agent that has sessions, or one that could be started.
async fn resolve_agent(app: &App, store: &Store, typed: &str) -> Result<String> {
    if let Some(vendor) = vendors::find(typed) {
        return Ok(vendor.name.into());
    }
    let recorded = sessions::facet(store, &Selection::default(), Facet::Agent).await?;
    let mut known = Vec::from_iter(recorded.into_iter().map(|(agent, _)| agent));
    known.extend(app.is_local().then(|| library::agent_names(&app.home)).into_iter().flatten());
    // `builtin:sde` is also called `sde`.
    let names = || known.iter().flat_map(|name| [name, name.rsplit(':').next().unwrap_or(name)]);
    if let Some(name) = names().find(|name| name.eq_ignore_ascii_case(typed)) {
        return Ok(name.into());
    }
    let vendors = Vec::from_iter(vendors::ALL.iter().map(|vendor| vendor.name));
    let aliases = vendors::ALL.iter().flat_map(|vendor| vendor.aliases.iter().copied());
    let near = nearest(typed, vendors.iter().copied().chain(aliases).chain(names()));
    let near = near.map(|name| vendors::find(name).map_or(name, |vendor| vendor.name));
    let advice = near.map(|name| format!(" Did you mean `{name}`?")).unwrap_or_default();
    Err(Error::invalid(format!(
        "no agent is named `{}`.{advice} The known agents are {}, and the built-in ones",
        text::one_line(typed, 100),
        vendors.join(", ")
    )))
}

/// A project may have no sessions yet, so only a name that looks like a slip is refused.
async fn resolve_project(app: &App, store: &Store, typed: &str) -> Result<String> {
    let path = Path::new(typed);
    if app.is_local() && (path.starts_with(".") || path.starts_with("..")) {
        return Ok(path.canonicalize().map_or(typed.into(), |path| path.display().to_string()));
    }
    if typed.contains('•') {
        let (masker, shown) = (app.masker(false).await?, typed.trim_start_matches('='));
        let projects = sessions::project_paths(store).await?;
        let meant = projects.iter().filter(|it| masker.text(it).ends_with(shown)).min();
        return Ok(meant.map_or(typed.into(), |project| format!("={project}")));
    }
    let filter = Filter { project: Some(typed.into()), ..Filter::default() };
    let is_name = !typed.contains(['/', '\\', '=']);
    if is_name && sessions::count(store, &Selection { filter, ..Selection::default() }).await? == 0
    {
        let projects = sessions::facet(store, &Selection::default(), Facet::Project).await?;
        if let Some(near) = nearest(typed, projects.iter().map(|(it, _)| format::folder_name(it))) {
            let near = app.masker(false).await?.text(near);
            return Err(Error::invalid(format!(
                "no project is named `{typed}`. Did you mean `{near}`?"
            )));
        }
    }
    Ok(typed.into())
}

/// A model may have no sessions yet, so only a slip in the letters of a recorded one is refused.
async fn check_model(store: &Store, typed: &str) -> Result {
    let (models, wanted) = (sessions::models(store).await?, typed.to_lowercase());
    if typed.starts_with('=') || models.iter().any(|it| it.to_lowercase().contains(&wanted)) {
        return Ok(());
    }
    let digits = |name: &str| name.replace(|c: char| !c.is_ascii_digit(), "");
    let names = models.iter().flat_map(|model| model.split(['-', '/']).chain([model.as_str()]));
    match nearest(typed, names.filter(|it| it.len() > 3 && digits(it) == digits(typed))) {
        Some(near) => {
            Err(Error::invalid(format!("no model is named `{typed}`. Did you mean `{near}`?")))
        }
        None => Ok(()),
    }
}

/// Those of `all` that a comma-separated `list` names. `what` is the name of the list.
pub fn parse_names<T: Copy>(
    what: &str,
    list: Option<&str>,
    all: &[T],
    name: fn(T) -> &'static str,
) -> Result<Vec<T>> {
    let find = |typed: &str| {
        let found = all.iter().copied().find(|one| name(*one).eq_ignore_ascii_case(typed.trim()));
        found.ok_or_else(|| {
            let known = Vec::from_iter(all.iter().copied().map(name)).join(", ");
            Error::invalid(format!("`{what}` takes {known}, not `{typed}`"))
        })
    };
    list.into_iter().flat_map(|list| list.split(',')).map(find).collect()
}
