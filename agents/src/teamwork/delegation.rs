//! Starts workers and sends them messages, within the limits of a run.

use std::sync::Arc;

use annals_domain::{RecordKey, SessionId, gate::Mode};
use serde::Deserialize;
use uuid::Uuid;

use super::{
    candidates::{WorkerCandidate, candidate, worker_candidates},
    group::AgentGroup,
    message::{AgentMessage, WorkerSpec},
    state::GroupState,
};
use crate::{
    definitions::{COORDINATOR, TeamMember},
    error::Result,
    journal::{Placement, RunOptions},
    run_config::RunConfig,
    util::slug,
};

/// The arguments of the tool `agent`.
#[derive(Debug, Default, Deserialize)]
pub(crate) struct DelegateArgs {
    pub agent: String,
    pub task: String,
    #[serde(default)]
    pub background: bool,
    #[serde(default)]
    worktree: bool,
    #[serde(default)]
    review: bool,
    #[serde(default)]
    pub in_org: bool,
    #[serde(default)]
    reset: bool,
}

/// The agent that delegates a task.
pub(crate) struct Delegator {
    pub name: String,
    pub session: SessionId,
    pub config: Arc<RunConfig>,
    pub mode: Mode,
    pub org: Option<(Uuid, String)>,
}

/// Gives a task to a new worker, or to an idle member of the org, and returns that worker's name.
pub(crate) async fn delegate(
    group: &Arc<AgentGroup>,
    id: RecordKey,
    call: &str,
    from: &Delegator,
    args: DelegateArgs,
) -> Result<String, String> {
    let (host, limits) = (&group.runtime.host, &group.config.settings.engine);
    let mut all = worker_candidates(host, &from.config);
    let wanted = from
        .config
        .built_in
        .as_ref()
        .and_then(|it| it.catalogue.get(&args.agent))
        .map_or(args.agent.trim(), |it| &it.id);
    let Some(index) = all.iter().position(|it| it.name.eq_ignore_ascii_case(wanted)) else {
        let names = Vec::from_iter(all.iter().map(|it| it.name.as_str())).join(", ");
        return Err(format!("You cannot start {}. You can start: {names}.", args.agent));
    };
    let chosen = all.swap_remove(index);
    if from.config.placement.depth >= limits.max_depth {
        return Err(format!(
            "Delegation is at most {} deep (agents.maxDepth). Do this task yourself.",
            limits.max_depth
        ));
    }
    let org = match (&from.org, args.in_org) {
        (None, true) => {
            return Err(
                "You belong to no org. A root session can create one with create_org.".into()
            );
        }
        (org, in_org) => org.clone().filter(|_| in_org),
    };
    chosen.make_folder()?;
    let WorkerCandidate { name, mut options, is_cli, has_own_folder, .. } = chosen;
    if org.is_some() && !has_own_folder && !is_isolated(group, from) {
        options.folder = Some(group.config.workspace.folder.clone());
    }
    options.worktree = (options.worktree || args.worktree)
        && from.mode.changes_files()
        && !from.config.limits.rights.read_only;
    let mode = if args.review { Mode::Review } else { options.mode.unwrap_or_default() };
    // The root's mode is applied when each run starts, since approving a plan changes it.
    options.mode = Some(if from.name == COORDINATOR { mode } else { mode.under(from.mode) });
    let placement = Placement { org, ..placement_under(group, &from.config, from.session)? };
    group
        .dispatch(id, |state| {
            let is_idle =
                |name: &String| state.waiting.iter().all(|it| it.to != *name && it.from != *name);
            let fits = |it: &WorkerSpec| {
                placement.org.is_some()
                    && it.placement.org == placement.org
                    && it.options == options
            };
            let idle = state.workers.iter().find(|(name, it)| {
                !it.is_busy && it.manager == from.name && fits(&it.spec) && is_idle(name)
            });
            let message = match idle {
                Some((name, _)) => AgentMessage {
                    resets: args.reset,
                    ..AgentMessage::new(&from.name, name, args.task)
                },
                None => {
                    let name = free_name(group, state, &name);
                    let spec = WorkerSpec {
                        options,
                        placement: Placement { name: name.clone(), ..placement },
                        is_cli,
                        call: Some(call.into()),
                    };
                    AgentMessage {
                        spec: Some(spec),
                        ..AgentMessage::new(&from.name, &name, args.task)
                    }
                }
            };
            check_limits(group, state, message)
        })
        .await
}

/// Sends a message to a worker, a manager or a team member, and returns the recipient's name.
pub(crate) async fn send_message(
    group: &Arc<AgentGroup>,
    id: RecordKey,
    from: &str,
    to: &str,
    text: String,
) -> Result<String, String> {
    group
        .dispatch(id, |state| {
            let reports = state
                .workers
                .iter()
                .filter(|(_, it)| it.manager == from && !it.spec.placement.is_team_member)
                .map(|(name, _)| name);
            let manager = state
                .workers
                .get(from)
                .filter(|it| !it.spec.placement.is_team_member)
                .map(|it| &it.manager);
            let near = Vec::from_iter(reports.chain(manager).map(String::as_str));
            let team = group.team().filter(|team| team.member(from).is_some());
            let message =
                match (near.iter().find(|name| name.eq_ignore_ascii_case(to.trim())), team) {
                    (Some(name), _) => AgentMessage::new(from, name, text),
                    (None, Some(team)) => {
                        let member = team.route(from, to)?;
                        let is_unstarted =
                            member.manager.is_some() && !state.workers.contains_key(&member.name);
                        AgentMessage {
                            spec: is_unstarted.then(|| member_spec(group, member)).transpose()?,
                            ..AgentMessage::new(from, &member.name, text)
                        }
                    }
                    (None, None) if near.is_empty() => {
                        return Err(
                            "There is nobody to send a message to. Start a worker with `agent`."
                                .into(),
                        );
                    }
                    (None, None) => {
                        return Err(format!(
                            "There is no {to}. You can reach: {}.",
                            near.join(", ")
                        ));
                    }
                };
            check_limits(group, state, message)
        })
        .await
}

/// Checks that every member of the team can be started.
pub(crate) fn check_team(group: &AgentGroup) -> Result<(), String> {
    group
        .team()
        .iter()
        .flat_map(|team| team.members.iter().skip(1))
        .try_for_each(|member| member_spec(group, member).map(drop))
}

fn member_spec(group: &AgentGroup, member: &TeamMember) -> Result<WorkerSpec, String> {
    let chosen = candidate(&group.runtime.host, &group.config, &member.agent).ok_or_else(|| {
        format!(
            "The team member {} uses the agent {}, but there is no such agent.",
            member.name, member.agent
        )
    })?;
    chosen.make_folder()?;
    let WorkerCandidate { mut options, is_cli, .. } = chosen;
    let is_elsewhere = |model: &String| {
        group.config.built_in.as_ref().is_some_and(|it| !it.model.shares_account_with(model))
    };
    if member.account.is_some() || member.model.as_ref().is_some_and(is_elsewhere) {
        (options.account, options.base_url, options.model) = (member.account.clone(), None, None);
    }
    let options = RunOptions {
        model: member.model.clone().or(options.model),
        worktree: member.worktree,
        ..options
    };
    let placement = Placement {
        name: member.name.clone(),
        is_team_member: true,
        ..placement_under(group, &group.config, group.journal.session)?
    };
    Ok(WorkerSpec { options, placement, is_cli, call: None })
}

fn placement_under(
    group: &AgentGroup,
    config: &RunConfig,
    parent: SessionId,
) -> Result<Placement, String> {
    let mut ceiling = config.limits.rights.clone();
    let rules = config
        .gate(&group.runtime.host)
        .permission_files()
        .load()
        .map_err(|error| error.to_string())?;
    ceiling.denied.extend(rules.in_force.deny.iter().map(ToString::to_string));
    Ok(Placement {
        root: Some(group.journal.session),
        parent: Some(parent),
        depth: config.placement.depth + 1,
        defined_in: config.placement.defined_in.clone().or(Some(config.workspace.project.clone())),
        began: config.placement.began,
        ceiling,
        ..Placement::default()
    })
}

/// Whether the agent has a separate workspace, so that its workers must not get the org's.
fn is_isolated(group: &AgentGroup, from: &Delegator) -> bool {
    from.config.workspace.root != group.config.workspace.root
}

fn free_name(group: &AgentGroup, state: &GroupState, agent: &str) -> String {
    let stem = slug(agent.rsplit(':').next().unwrap_or(agent));
    let is_free = |name: &String| {
        !state.workers.contains_key(name) && group.team().is_none_or(|it| it.member(name).is_none())
    };
    (1..).map(|number| format!("{stem}-{number}")).find(is_free).unwrap_or(stem)
}

fn check_limits(
    group: &AgentGroup,
    state: &mut GroupState,
    message: AgentMessage,
) -> Result<AgentMessage, String> {
    let limits = &group.config.settings.engine;
    if message.text.trim().is_empty() {
        return Err("The text is empty.".into());
    }
    if state.messages_sent >= limits.max_messages {
        group.budget.halt(format!(
            "The agents exchanged {} messages, which is the limit for one run (agents.maxMessages).",
            limits.max_messages
        ));
        return Err(group.budget.halt_reason().unwrap_or_default().into());
    }
    if message.spec.is_some() && state.workers_started >= limits.max_workers {
        return Err(format!(
            "This run has started {} workers, which is the limit (agents.maxWorkers). Send a message to one of them, or do this yourself.",
            limits.max_workers
        ));
    }
    (state.messages_sent, state.workers_started) =
        (state.messages_sent + 1, state.workers_started + usize::from(message.spec.is_some()));
    Ok(message)
}
