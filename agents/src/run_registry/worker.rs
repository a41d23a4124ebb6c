//! Runs one worker of a group, from the messages that wait for it to its report.

use std::{sync::Arc, time::Duration};

use annals_domain::{Fact, RecordKey, SessionId, StreamVersion, text};
use futures_util::future::BoxFuture;
use tokio::sync::mpsc;
use uuid::Uuid;

use super::{RunRegistry, supervision::Supervision};
use crate::{
    conversation::shortened,
    error::{Error, Result},
    journal::{Journal, Placement, RunState},
    run_config::{RunConfig, RunRequest, check_prices},
    supervisor::RunUpdate,
    teamwork::{
        AgentGroup, AgentMessage, ReplySignals, RunHistory, Worker, WorkerReport, WorkerSpec,
        report_id, send_message,
    },
    tools::commit_worktree,
};

const LOCK_RETRY_INTERVAL: Duration = Duration::from_millis(200);
const MAX_REPORT_BYTES: usize = 40_000;
const CONTINUE_PROMPT: &str =
    "Annals was interrupted while you were working. Check how far you got, and finish the task.";

/// One run of the worker `name`.
struct WorkerTurn<'a> {
    group: &'a Arc<AgentGroup>,
    name: &'a str,
    registry: RunRegistry,
}

/// Runs the worker `name` once, and reports to its manager.
pub(super) fn run_worker(group: Arc<AgentGroup>, name: String) -> BoxFuture<'static, ()> {
    Box::pin(async move {
        let turn =
            WorkerTurn { group: &group, name: &name, registry: RunRegistry(group.runtime.clone()) };
        if let Err(error) = turn.run_and_report().await {
            let undelivered = group.waiting_for(&name).iter().map(|message| message.id).collect();
            let (id, text) = (RecordKey(Uuid::new_v4()), format!("It could not be run: {error}"));
            group.report(id, &name, text, undelivered).await;
        }
        group.worker_stopped(&name);
    })
}

impl WorkerTurn<'_> {
    async fn run_and_report(&self) -> Result<()> {
        let Some(Worker { spec, session, owes_report, .. }) = self.group.worker(self.name) else {
            return Ok(());
        };
        let resets = self.group.waiting_for(self.name).iter().any(|message| message.resets);
        let (locked, locks) = (
            session.filter(|_| owes_report || !(spec.is_cli && resets)),
            &self.group.runtime.locks,
        );
        if let Some(session) = locked {
            // The user may have resumed this session directly.
            while !locks.take(session).await? {
                if self.group.is_closing() {
                    return Ok(());
                }
                tokio::time::sleep(LOCK_RETRY_INTERVAL).await;
            }
        }
        let ran = self.run(spec, locked, owes_report).await;
        if let Some(session) = locked {
            locks.release(session).await;
        }
        let (config, session) = ran?;
        self.report(&config, session).await
    }

    async fn run(
        &self,
        spec: WorkerSpec,
        locked: Option<SessionId>,
        owes_report: bool,
    ) -> Result<(Arc<RunConfig>, SessionId)> {
        let Self { group, name, registry } = self;
        let (host, WorkerSpec { options, mut placement, is_cli, call }) = (registry.host(), spec);
        let (earlier, handled_requests) = match locked {
            Some(session) => {
                let state = registry.close_abandoned(session).await?;
                let last = host.store.version(Journal::new(host.device, session).requests).await?;
                let handled = state.handled_requests(last);
                (Some(state), handled)
            }
            None => (None, StreamVersion::ZERO),
        };
        if earlier.as_ref().is_some_and(|state| state.is_erased) {
            return Err(Error::Refused("its session was forgotten".into()));
        }
        let has_crashed = earlier.as_ref().is_some_and(RunState::has_crashed);
        let messages = if is_cli && !owes_report { group.waiting_for(name) } else { Vec::new() };
        let unread = match locked.filter(|_| is_cli && has_crashed && messages.is_empty()) {
            Some(session) => RunHistory::load(host, session).await?.unread_prompt().await?,
            None => None,
        };
        let prompt = if is_cli {
            unread.unwrap_or_else(|| self.cli_prompt(&messages, &placement))
        } else {
            String::new()
        };
        placement.ceiling = placement.ceiling.within(&group.config.limits.rights);
        let (sender, mut updates) = mpsc::unbounded_channel();
        let supervision = Supervision::of_worker(group, sender);
        let request = RunRequest { options, prompt, earlier, placement: Some(placement) };
        let mut config = supervision.configure(request).await?;
        if let Some(session) = locked.filter(|_| owes_report && !has_crashed) {
            return Ok((config.into(), session));
        }
        if group.config.cost_limit().is_some() {
            check_prices(&config, host)?;
        }
        config.input.messages = messages.iter().map(|message| message.id).collect();
        let config = Arc::new(config);
        let running = async {
            let ran = supervision.run_once(config.clone(), handled_requests).await;
            // This closes the channel of updates, which ends the loop below.
            drop(supervision);
            ran
        };
        let watching = async {
            while let Some(update) = updates.recv().await {
                let RunUpdate::Recorded(event) = update else { continue };
                match &event.fact {
                    Fact::SessionStarted { .. } => {
                        group
                            .worker_started(
                                name,
                                event.session,
                                config.placement.parent,
                                call.clone(),
                            )
                            .await;
                    }
                    Fact::PromptSubmitted => {
                        group.take(name, |message| config.input.messages.contains(&message.id));
                    }
                    Fact::UsageReported(usage) if is_cli => group.budget.spend(usage),
                    _ => {}
                }
                let _ = group.updates.send(RunUpdate::Worker((*name).into(), event));
            }
        };
        let ((session, ran), ()) = tokio::join!(running, watching);
        if let Some(session) = session.filter(|session| Some(*session) != locked) {
            group.runtime.locks.release(session).await;
        }
        ran?;
        Ok((config, session.ok_or(Error::ReadOnly)?))
    }

    /// A CLI has no tool for receiving messages, so they become its prompt.
    fn cli_prompt(&self, messages: &[AgentMessage], placement: &Placement) -> String {
        let mut parts =
            Vec::from_iter(messages.iter().map(|it| format!("{}\n\n(From {}.)", it.text, it.from)));
        parts.extend(messages.is_empty().then(|| CONTINUE_PROMPT.into()));
        parts.push(ReplySignals::INSTRUCTION.into());
        if let Some(team) = self.group.team().filter(|_| placement.is_team_member) {
            parts.extend([team.briefing(&placement.name), ReplySignals::TEAM_INSTRUCTION.into()]);
        }
        parts.join("\n\n")
    }

    async fn report(&self, config: &Arc<RunConfig>, session: SessionId) -> Result<()> {
        let Self { group, name, registry } = self;
        let events = RunHistory::load(registry.host(), session).await?.last_run().await?;
        let Some(id) = events.first().map(report_id) else { return Ok(()) };
        let WorkerReport { text, messages } = WorkerReport::of(&events);
        let mut report = shortened(&text, MAX_REPORT_BYTES);
        if let Some((_, worktree)) = &config.workspace.worktree {
            report +=
                &match commit_worktree(&group.runtime, config, &format!("Work of {name}")).await {
                    Ok(()) => format!("\nIts work is on the branch {}.", worktree.branch),
                    Err(why) => format!(
                        "\nIts work is in {}, and could not be committed: {}",
                        worktree.root.display(),
                        text::one_line(&why, 500)
                    ),
                };
        }
        for (index, (to, message)) in messages.into_iter().enumerate() {
            let id = RecordKey::derive(&[&id.to_string(), &index.to_string()]);
            if let Err(refusal) = send_message(group, id, name, &to, message.clone()).await {
                report +=
                    &format!("\nIts message to {to} was not sent. {refusal} It said: {message}");
            }
        }
        group.report(id, name, report, Vec::new()).await;
        Ok(())
    }
}
