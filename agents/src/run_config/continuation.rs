//! A session keeps its agent and its folder, so a run that continues it cannot choose others.

use std::path::Path;

use super::{agent::AgentSelector, workspace};
use crate::{
    definitions::Teams,
    error::{Error, Result},
    journal::{RunOptions, RunState},
};

/// Refuses `chosen` options that conflict with the session that the run would continue.
pub(super) fn check(
    selector: &AgentSelector,
    chosen: &RunOptions,
    session: &RunState,
) -> Result<()> {
    let (host, kept, mut conflicts) = (selector.host, &session.options, Vec::new());
    if let Some(name) = &chosen.team {
        let teams = Teams::load(&host.paths, host.environment.home.as_deref());
        let team = teams.find(name).map_err(Error::Invalid)?;
        if session.placement.team.as_ref().is_none_or(|own| own.id != team.id) {
            conflicts.push(format!("be led by the team {}", team.name));
        }
    } else if let Some(name) = chosen.agent.as_ref().filter(|_| chosen.agent != kept.agent)
        && selector.definition_id(name) != kept.agent
    {
        conflicts.push(format!("change to the agent {name}"));
    }
    if let Some(folder) = &chosen.folder {
        let folder = workspace::existing(host, folder)?;
        if kept.folder.as_ref() != Some(&folder) {
            conflicts.push(format!("move to {}", folder.display()));
        }
    }
    if chosen.worktree && !kept.worktree {
        conflicts.push("move to a worktree".into());
    }
    if conflicts.is_empty() {
        return Ok(());
    }
    let agent = kept.agent.as_deref().unwrap_or_default();
    let (whose, otherwise) = match &chosen.org {
        Some(org) => (format!("the org {org}"), "name another org"),
        None => (format!("the singleton agent {agent}"), "choose another agent"),
    };
    Err(Error::Refused(format!(
        "{whose} continues in the session {:.8}, where {agent} works in {}. That session cannot {}. Keep its current options, or {otherwise}",
        session.session.to_string(),
        kept.folder.as_deref().unwrap_or(Path::new("")).display(),
        conflicts.join(" or "),
    )))
}
