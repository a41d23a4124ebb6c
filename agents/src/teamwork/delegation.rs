//! Starting workers and writing to them, within the limits of a run.

use std::sync::Arc;

use annals_domain::{RecordKey, SessionId, gate::Mode};
use serde::Deserialize;
use uuid::Uuid;

use super::{
    AgentGroup, GroupState,
    candidates::{WorkerCandidate, candidate, worker_candidates},
    message::{AgentMessage, WorkerSpec},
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

/// The agent that makes a call.
pub(crate) struct Delegator {
    pub name: String,
    pub session: SessionId,
    pub plan: Arc<RunConfig>,
    pub mode: Mode,
    pub org: Option<(Uuid, String)>,
}

impl AgentGroup {
    /// Gives a task to a new worker, or to an idle member of the org, and says which.
    pub async fn delegate(
        self: &Arc<Self>,
        id: RecordKey,
        call: &str,
        from: &Delegator,
        wish: DelegateArgs,
    ) -> Result<String, String> {
        let (host, limits) = (self.runs.host(), &self.plan.settings.engine);
        let mut all = worker_candidates(host, &from.plan);
        let meant = from
            .plan
            .defined
            .as_ref()
            .and_then(|it| it.catalogue.get(&wish.agent))
            .map_or(wish.agent.trim(), |it| &it.id);
        let Some(index) = all.iter().position(|it| it.name.eq_ignore_ascii_case(meant)) else {
            let names = Vec::from_iter(all.iter().map(|it| it.name.as_str())).join(", ");
            return Err(format!("You cannot start {}. You can start: {names}.", wish.agent));
        };
        let chosen = all.swap_remove(index);
        if from.plan.seat.depth >= limits.max_depth {
            return Err(format!(
                "Delegation is at most {} deep (agents.maxDepth). Do this yourself.",
                limits.max_depth
            ));
        }
        let org = match (&from.org, wish.in_org) {
            (None, true) => {
                return Err(
                    "You belong to no org. A root session makes one with create_org.".into()
                );
            }
            (org, in_org) => org.clone().filter(|_| in_org),
        };
        chosen.make_folder()?;
        let WorkerCandidate { name, mut choices, is_cli, has_own_folder, .. } = chosen;
        if org.is_some() && !has_own_folder && !self.is_isolated(from) {
            choices.folder = Some(self.plan.folder.clone());
        }
        choices.worktree = (choices.worktree || wish.worktree)
            && from.mode.changes_files()
            && !from.plan.limits.rights.read_only;
        let mode = if wish.review { Mode::Review } else { choices.mode.unwrap_or_default() };
        // The root's own mode bounds each run as it starts, since an approved plan changes it.
        choices.mode = Some(if from.name == COORDINATOR { mode } else { mode.under(from.mode) });
        let seat = Placement { org, ..self.seat_under(&from.plan, from.session)? };
        self.dispatch(id, |table| {
            let is_idle =
                |name: &String| table.waiting.iter().all(|it| it.to != *name && it.from != *name);
            let fits = |it: &WorkerSpec| {
                seat.org.is_some() && it.seat.org == seat.org && it.choices == choices
            };
            let idle = table.members.iter().find(|(name, it)| {
                !it.is_busy && it.boss == from.name && fits(&it.hire) && is_idle(name)
            });
            let letter = match idle {
                Some((name, _)) => AgentMessage {
                    resets: wish.reset,
                    ..AgentMessage::new(&from.name, name, wish.task)
                },
                None => {
                    let name = self.free_name(table, &name);
                    let hire = WorkerSpec {
                        choices,
                        seat: Placement { name: name.clone(), ..seat },
                        is_cli,
                        call: Some(call.into()),
                    };
                    AgentMessage {
                        hire: Some(hire),
                        ..AgentMessage::new(&from.name, &name, wish.task)
                    }
                }
            };
            self.admit(table, letter)
        })
        .await
    }

    /// Writes to a worker, a boss or a member of the team, and says to whom it went.
    pub async fn send(
        self: &Arc<Self>,
        id: RecordKey,
        from: &str,
        to: &str,
        text: String,
    ) -> Result<String, String> {
        self.dispatch(id, |table| {
            let reports = table
                .members
                .iter()
                .filter(|(_, it)| it.boss == from && !it.hire.seat.is_post)
                .map(|(name, _)| name);
            let boss =
                table.members.get(from).filter(|it| !it.hire.seat.is_post).map(|it| &it.boss);
            let near = Vec::from_iter(reports.chain(boss).map(String::as_str));
            let team = self.roster().filter(|roster| roster.member(from).is_some());
            let letter = match (near.iter().find(|name| name.eq_ignore_ascii_case(to.trim())), team)
            {
                (Some(name), _) => AgentMessage::new(from, name, text),
                (None, Some(roster)) => {
                    let post = roster.route(from, to)?;
                    let is_vacant =
                        post.manager.is_some() && !table.members.contains_key(&post.name);
                    AgentMessage {
                        hire: is_vacant.then(|| self.fill(post)).transpose()?,
                        ..AgentMessage::new(from, &post.name, text)
                    }
                }
                (None, None) if near.is_empty() => {
                    return Err("There is nobody to write to. Start a worker with `agent`.".into());
                }
                (None, None) => {
                    return Err(format!("There is no {to}. You can reach: {}.", near.join(", ")));
                }
            };
            self.admit(table, letter)
        })
        .await
    }

    /// Whether every post of the team can be filled.
    pub fn check_team(&self) -> Result<(), String> {
        self.roster()
            .iter()
            .flat_map(|roster| roster.members.iter().skip(1))
            .try_for_each(|post| self.fill(post).map(drop))
    }

    fn fill(&self, post: &TeamMember) -> Result<WorkerSpec, String> {
        let chosen = candidate(self.runs.host(), &self.plan, &post.agent).ok_or_else(|| {
            format!("The team's {} is to be {}, and there is no such agent.", post.name, post.agent)
        })?;
        chosen.make_folder()?;
        let WorkerCandidate { mut choices, is_cli, .. } = chosen;
        let is_elsewhere = |model: &String| {
            self.plan.defined.as_ref().is_some_and(|it| !it.model.shares_account_with(model))
        };
        if post.account.is_some() || post.model.as_ref().is_some_and(is_elsewhere) {
            (choices.account, choices.base_url, choices.model) = (post.account.clone(), None, None);
        }
        let choices = RunOptions {
            model: post.model.clone().or(choices.model),
            worktree: post.worktree,
            ..choices
        };
        let seat = Placement {
            name: post.name.clone(),
            is_post: true,
            ..self.seat_under(&self.plan, self.journal.session)?
        };
        Ok(WorkerSpec { choices, seat, is_cli, call: None })
    }

    fn seat_under(&self, plan: &RunConfig, parent: SessionId) -> Result<Placement, String> {
        let mut ceiling = plan.limits.rights.clone();
        let rules = plan.rules(self.runs.host()).load().map_err(|error| error.to_string())?;
        ceiling.denied.extend(rules.in_force.deny.iter().map(ToString::to_string));
        Ok(Placement {
            root: Some(self.journal.session),
            parent: Some(parent),
            depth: plan.seat.depth + 1,
            defined_in: plan.seat.defined_in.clone().or(Some(plan.project.clone())),
            began: plan.seat.began,
            ceiling,
            ..Placement::default()
        })
    }

    /// The org's workspace is more than such an agent has itself.
    fn is_isolated(&self, from: &Delegator) -> bool {
        from.plan.workspace != self.plan.workspace
    }

    fn free_name(&self, table: &GroupState, agent: &str) -> String {
        let stem = slug(agent.rsplit(':').next().unwrap_or(agent));
        let is_free = |name: &String| {
            !table.members.contains_key(name)
                && self.roster().is_none_or(|it| it.member(name).is_none())
        };
        (1..).map(|number| format!("{stem}-{number}")).find(is_free).unwrap_or(stem)
    }

    fn admit(&self, table: &mut GroupState, letter: AgentMessage) -> Result<AgentMessage, String> {
        let limits = &self.plan.settings.engine;
        if letter.text.trim().is_empty() {
            return Err("The text is empty.".into());
        }
        if table.sent >= limits.max_messages {
            self.halt(format!(
                "The agents exchanged {} messages, the most in one run (agents.maxMessages).",
                limits.max_messages
            ));
            return Err(self.overrun().into());
        }
        if letter.hire.is_some() && table.hired >= limits.max_workers {
            return Err(format!(
                "This run has started {} workers, the most that it may (agents.maxWorkers). Write to one of them, or do this yourself.",
                limits.max_workers
            ));
        }
        (table.sent, table.hired) =
            (table.sent + 1, table.hired + usize::from(letter.hire.is_some()));
        Ok(letter)
    }
}
