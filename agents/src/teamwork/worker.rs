//! A worker from letter to report.

use std::{sync::Arc, time::Duration};

use annals_domain::{Fact, RecordKey, SessionId, text};
use futures_util::future::BoxFuture;
use tokio::sync::mpsc;

use super::{
    AgentGroup,
    message::{AgentMessage, WorkerSpec},
    report::{ReplySignals, WorkerReport},
    restore::report_id,
};
use crate::{
    definitions::COORDINATOR,
    error::{Error, Result},
    journal::{Journal, Placement, RunOptions, RunState},
    run_config::{RunConfig, RunRequest},
    run_registry::Supervision,
    supervisor::RunUpdate,
    tools,
};

const TRY_LOCK_EVERY: Duration = Duration::from_millis(200);
const MAX_REPORT_BYTES: usize = 40_000;
const CARRY_ON: &str =
    "Annals was interrupted while you worked. See how far you had come, and finish.";

impl AgentGroup {
    /// Runs the member `name` for as long as it has anything to do.
    // Boxed, since a worker can start workers.
    pub(super) fn serve(self: Arc<Self>, name: String) -> BoxFuture<'static, ()> {
        Box::pin(async move {
            if let Err(error) = self.take_turn(&name).await {
                self.excuse(&name, &error).await;
            }
            self.update(|table| {
                if let Some(member) = table.members.get_mut(&name) {
                    (member.is_busy, member.owes_report) = (false, false);
                }
            });
        })
    }

    async fn take_turn(self: &Arc<Self>, name: &str) -> Result<()> {
        let (hire, session, owes_report, mode, resets) = {
            let table = self.table.lock();
            let Some(member) = table.members.get(name) else { return Ok(()) };
            let resets = table.waiting.iter().any(|letter| letter.to == name && letter.resets);
            (member.hire.clone(), member.session, member.owes_report, table.mode, resets)
        };
        let locked = session.filter(|_| owes_report || !(hire.is_cli && resets));
        if let Some(session) = locked {
            // A person may have taken it up by itself.
            while !self.runs.0.locks.take(session).await? {
                if self.is_closing() {
                    return Ok(());
                }
                tokio::time::sleep(TRY_LOCK_EVERY).await;
            }
        }
        let choices = RunOptions {
            mode: Some(hire.choices.mode.unwrap_or_default().under(mode)),
            ..hire.choices.clone()
        };
        let worked = self.work(name, WorkerSpec { choices, ..hire }, locked, owes_report).await;
        if let Some(session) = locked {
            self.runs.0.locks.release(session).await;
        }
        let (plan, session) = worked?;
        self.report(name, &plan, session).await
    }

    async fn work(
        self: &Arc<Self>,
        name: &str,
        hire: WorkerSpec,
        locked: Option<SessionId>,
        owes_report: bool,
    ) -> Result<(Arc<RunConfig>, SessionId)> {
        let (host, WorkerSpec { choices, mut seat, is_cli, call }) = (self.runs.host(), hire);
        let (earlier, heard) = match locked {
            Some(session) => {
                let state = self.runs.close_abandoned(session).await?;
                let heard = state.resumes_hearing(
                    host.store.version(Journal::new(host.device, session).requests).await?,
                );
                (Some(state), heard)
            }
            None => (None, 0),
        };
        if earlier.as_ref().is_some_and(|state| state.is_erased) {
            return Err(Error::Refused("its session was forgotten".into()));
        }
        let has_crashed = earlier.as_ref().is_some_and(RunState::has_crashed);
        let letters = Vec::from_iter(
            self.table
                .lock()
                .waiting
                .iter()
                .filter(|it| is_cli && !owes_report && it.to == name)
                .cloned(),
        );
        let unread = match locked.filter(|_| is_cli && has_crashed && letters.is_empty()) {
            Some(session) => self.unread_prompt(session).await?,
            None => None,
        };
        let prompt = if is_cli {
            unread.unwrap_or_else(|| self.prompt(&letters, &seat))
        } else {
            String::new()
        };
        seat.ceiling = seat.ceiling.within(&self.plan.limits.rights);
        let (sender, mut updates) = mpsc::unbounded_channel();
        let supervision = Supervision::of_worker(self, sender);
        let mut plan =
            supervision.plan(RunRequest { choices, prompt, earlier, seat: Some(seat) }).await?;
        if let Some(session) = locked.filter(|_| owes_report && !has_crashed) {
            return Ok((plan.into(), session));
        }
        if self.plan.cost_limit().is_some() {
            plan.check_prices(self.runs.host())?;
        }
        plan.letters = letters.iter().map(|letter| letter.id).collect();
        let plan = Arc::new(plan);
        let running = async {
            let ran = supervision.run_once(plan.clone(), heard).await;
            drop(supervision);
            ran
        };
        let watching = async {
            while let Some(update) = updates.recv().await {
                let RunUpdate::Recorded(event) = update else { continue };
                match &event.fact {
                    Fact::SessionStarted { .. } => {
                        if let Some(member) = self.table.lock().members.get_mut(name) {
                            member.session = Some(event.session);
                        }
                        self.introduce(
                            plan.seat.parent.unwrap_or(self.journal.session),
                            event.session,
                            name,
                            call.clone(),
                        )
                        .await;
                    }
                    Fact::PromptSubmitted => {
                        _ = self.take(name, |letter| plan.letters.contains(&letter.id))
                    }
                    Fact::UsageReported(usage) if is_cli => self.spend(usage),
                    _ => {}
                }
                let _ = self.updates.send(RunUpdate::Worker(name.into(), event));
            }
        };
        let ((session, ran), ()) = tokio::join!(running, watching);
        if let Some(session) = session.filter(|session| Some(*session) != locked) {
            self.runs.0.locks.release(session).await;
        }
        ran?;
        Ok((plan, session.ok_or(Error::ReadOnly)?))
    }

    /// A CLI has none of our tools, so its letters are its prompt.
    fn prompt(&self, letters: &[AgentMessage], seat: &Placement) -> String {
        let mut parts =
            Vec::from_iter(letters.iter().map(|it| format!("{}\n\n(From {}.)", it.text, it.from)));
        parts.extend(letters.is_empty().then(|| CARRY_ON.into()));
        parts.push(ReplySignals::INSTRUCTION.into());
        if let Some(roster) = self.roster().filter(|_| seat.is_post) {
            parts.extend([roster.briefing(&seat.name), ReplySignals::TEAM_INSTRUCTION.into()]);
        }
        parts.join("\n\n")
    }

    async fn report(
        self: &Arc<Self>,
        name: &str,
        plan: &Arc<RunConfig>,
        session: SessionId,
    ) -> Result<()> {
        let events = self.last_run(session).await?;
        let (Some(id), WorkerReport { text, messages }) =
            (events.first().map(report_id), WorkerReport::of(&events))
        else {
            return Ok(());
        };
        let mut text = crate::conversation::shortened(&text, MAX_REPORT_BYTES);
        if let Some((_, worktree)) = &plan.worktree {
            let place =
                match tools::commit_leftovers(&self.runs.0, plan, &format!("Work of {name}")).await
                {
                    Ok(()) => format!("Its work is on the branch {}.", worktree.branch),
                    Err(why) => format!(
                        "Its work is in {}, and could not be committed: {}",
                        worktree.root.display(),
                        text::one_line(&why, 500)
                    ),
                };
            text.extend(["\n", &place]);
        }
        for (index, (to, message)) in messages.into_iter().enumerate() {
            let id = RecordKey::derive(&[&id.to_string(), &index.to_string()]);
            if let Err(refusal) = self.send(id, name, &to, message.clone()).await {
                text +=
                    &format!("\nIts message to {to} was not sent. {refusal} It said: {message}");
            }
        }
        self.report_up(id, name, text, Vec::new()).await;
        Ok(())
    }

    /// Answers for a worker that could not be run.
    async fn excuse(self: &Arc<Self>, name: &str, error: &Error) {
        let settles = Vec::from_iter(
            self.table.lock().waiting.iter().filter(|it| it.to == name).map(|it| it.id),
        );
        self.report_up(
            RecordKey(uuid::Uuid::new_v4()),
            name,
            format!("It could not be run: {error}"),
            settles,
        )
        .await;
    }

    async fn report_up(
        self: &Arc<Self>,
        id: RecordKey,
        name: &str,
        text: String,
        settles: Vec<RecordKey>,
    ) {
        // If it cannot be written, all work has been halted.
        let _ = self
            .dispatch(id, |table| {
                table.sent += 1;
                let boss = table.members.get(name).map_or(COORDINATOR, |member| &member.boss);
                Ok(AgentMessage { is_report: true, settles, ..AgentMessage::new(name, boss, text) })
            })
            .await;
    }
}
