//! The filters that reports share.

use std::path::Path;

use annals_domain::Timestamp;
use annals_projections::{
    Filter,
    calendar::{When, Zone},
};
use annals_sources::vendors;
use clap::Args;

use crate::error::{Error, Result};

#[derive(Debug, Default, Args)]
#[command(next_help_heading = "Filters")]
pub struct Filters {
    /// Only this agent, such as claude-code or codex
    #[arg(long)]
    agent: Option<String>,
    /// Only this project: its name, or a folder that holds it (`.` for the current one)
    #[arg(long)]
    project: Option<String>,
    /// Only this git branch
    #[arg(long)]
    branch: Option<String>,
    /// Only models whose name contains this
    #[arg(long)]
    model: Option<String>,
    /// From this time on: 7d, 12h, yesterday, 2026-03, 2026-03-01 or 2026-03-01T14:30
    #[arg(long, value_name = "WHEN")]
    since: Option<When>,
    /// Up to this time, or through the end of this day or month
    #[arg(long, value_name = "WHEN")]
    until: Option<When>,
}

impl Filters {
    pub fn resolve(&self, zone: Zone, now: Timestamp) -> Result<Filter> {
        let since = self.since.map(|when| when.bounds(zone, now).0);
        let until = self.until.map(|when| when.bounds(zone, now).1);
        if since.zip(until).is_some_and(|(since, until)| since >= until) {
            return Err(Error::Usage(
                "--since is not before --until, so nothing could match. Swap them".into(),
            ));
        }
        Ok(Filter {
            session: None,
            agent: self.agent.as_ref().map(|agent| agent.trim().to_lowercase()),
            project: self.project.as_deref().map(absolute_if_relative),
            branch: self.branch.clone(),
            model: self.model.clone(),
            since,
            until,
        })
    }

    /// What to tell someone whose report came out empty, if these filters may be why.
    pub fn explain_empty(&self) -> Option<String> {
        let Self { agent, project, branch, model, since, until } = self;
        let is_any = [agent, project, branch, model].iter().any(|name| name.is_some())
            || since.or(*until).is_some();
        let mut said = is_any.then(|| "Nothing passes these filters.".to_owned())?;
        // Any other name may be that of a defined agent, or of a program that records its own.
        let known = Vec::from_iter(vendors::ALL.iter().map(|vendor| vendor.name));
        if agent.as_ref().is_some_and(|it| !known.contains(&it.trim().to_lowercase().as_str())) {
            said += &format!(" Besides its own agents, Annals reads {}.", known.join(", "));
        }
        Some(said)
    }
}

fn absolute_if_relative(project: &str) -> String {
    let path = Path::new(project);
    let resolved = (path.starts_with(".") || path.starts_with(".."))
        .then(|| path.canonicalize().ok())
        .flatten();
    resolved.map_or_else(|| project.into(), |path| path.display().to_string())
}
