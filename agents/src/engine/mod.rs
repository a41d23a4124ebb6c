//! Annals' own agent.
//!
//! Its state is the fold of its events, and each is committed before anything is done on the
//! strength of it. So a run that is taken up after a crash is an ordinary run.

mod calls;
mod compaction;
mod inbox;
mod intake;
mod prefetch;
mod questions;
mod respond;
pub(crate) mod rule_files;
mod session_tools;
mod start;
mod system_prompt;
mod transcript;

use std::sync::Arc;

use annals_domain::{Content, Fact, Outcome, TurnOutcome, gate::Mode};

use self::{inbox::RunInbox, prefetch::Prefetch, transcript::Transcript};
use crate::{
    conversation::{ConversationItem, GOAL},
    error::{Error, Result},
    gate::{AgentRole, Tool},
    journal::Journal,
    memory::{Memory, MemoryExtraction},
    providers::{EncodedHistory, ToolSpec},
    run_config::{BuiltInAgent, RunConfig},
    supervisor::{Recorder, RunContext},
    teamwork::AgentGroup,
    tools::ToolContext,
};

/// How often in a row a reply that reached its limit is taken up again.
const MAX_CONTINUATIONS: u32 = 3;

struct Engine<'a> {
    plan: &'a Arc<RunConfig>,
    defined: &'a BuiltInAgent,
    context: &'a RunContext,
    record: Transcript<'a>,
    journal: Journal,
    family: Arc<AgentGroup>,
    /// What letters to it are addressed to.
    name: &'a str,
    mode: Mode,
    role: AgentRole,
    ear: RunInbox,
    bench: Arc<ToolContext>,
    memory: Option<Memory>,
    tools: Vec<ToolSpec>,
    encoded: EncodedHistory,
    /// How many of its models have been given up.
    fallen_back: usize,
    prefetch: Option<Prefetch>,
}

/// Why a run goes no further.
enum Halt {
    Ended(TurnOutcome, String),
    /// Nothing more can be recorded.
    Broken(Error),
}

type EngineResult<T = ()> = std::result::Result<T, Halt>;

impl Halt {
    fn failed(why: impl Into<String>) -> Self {
        Self::Ended(TurnOutcome::Failed, why.into())
    }
}

impl From<annals_eventstore::Error> for Halt {
    fn from(error: annals_eventstore::Error) -> Self {
        Self::Broken(error.into())
    }
}

/// Runs `plan`. The session's lock is held on return.
pub(crate) async fn run(
    plan: &Arc<RunConfig>,
    defined: &BuiltInAgent,
    context: &RunContext,
    recorder: &mut Recorder,
) -> Result<()> {
    let mut engine = Engine::open(plan, defined, context, recorder).await?;
    let since = engine.record.recorder.version();
    let worked = engine.work().await;
    if context.family.is_none() {
        engine.family.close().await;
    }
    for job in engine.bench.jobs.close().await {
        engine.record.changes("", job.changes, job.watched);
        job.warnings.into_iter().for_each(|warning| engine.record.note(warning));
    }
    let (outcome, reason) = match worked {
        Ok(()) => (TurnOutcome::Completed, String::new()),
        Err(Halt::Ended(outcome, reason)) => (outcome, reason),
        Err(Halt::Broken(error)) => return Err(error),
    };
    engine.take_prefetched(false).await;
    engine.record.recorder.tick();
    engine.record.recorder.end(outcome, &reason, None, false);
    engine.record.commit().await?;
    if let Some(memory) = engine.memory.filter(|_| outcome == TurnOutcome::Completed) {
        let (shared, learnings) = (context.shared.clone(), &defined.definition.learnings);
        let (since, consolidates) =
            (learnings.extract_memories_enabled.then_some(since), learnings.auto_dream_enabled);
        let lesson = MemoryExtraction {
            shared,
            model: defined.side.clone(),
            memory,
            journal: engine.journal,
            since,
            consolidates,
        };
        context.shared.afterwork.spawn(lesson.learn());
    }
    Ok(())
}

impl Engine<'_> {
    async fn work(&mut self) -> EngineResult {
        self.begin().await?;
        let limit = self.defined.definition.session_model.max_iterations;
        let (mut responses, mut continuations, mut said_nothing) = (0, 0, false);
        loop {
            self.run_calls().await?;
            if self.has_signed_off() {
                return Ok(());
            }
            said_nothing &= !self.take_in();
            if said_nothing || !self.record.conversation.awaits_response() {
                if self.await_news().await? {
                    continue;
                }
                if !self.recall_goal().await? {
                    return Ok(());
                }
            }
            if responses == limit {
                return Err(Halt::failed(format!(
                    "It reached its limit of {limit} responses in one turn (sessionModel.maxIterations). Resume it to carry on."
                )));
            }
            self.take_prefetched(true).await;
            self.instruct_afresh().await?;
            let responded = self.respond().await?;
            (responses, said_nothing) = (responses + 1, responded.is_empty);
            if responded.is_empty && !responded.is_clipped {
                self.record.note("The model's reply was empty.");
            }
            continuations = if responded.is_clipped { continuations + 1 } else { 0 };
            if continuations > MAX_CONTINUATIONS {
                return Err(Halt::failed(
                    "Its replies keep reaching their limit on length (maxTokens).",
                ));
            }
            if responded.is_clipped && self.record.conversation.open_calls().is_empty() {
                self.record.inject(
                    "length",
                    "Your reply reached its limit on length. Go on from where it was cut.",
                );
                said_nothing = false;
            }
        }
    }

    fn has_signed_off(&self) -> bool {
        self.record.conversation.items.last().into_iter().flat_map(ConversationItem::calls).any(
            |call| {
                matches!(Tool::named(&call.name), Some(Tool::TaskComplete | Tool::EscalateQuestion))
                    && matches!(call.result, Some((Outcome::Ok, _)))
            },
        )
    }

    /// Sends an agent that has stopped back to its goal, if nobody is there to, and says whether it did.
    async fn recall_goal(&mut self) -> EngineResult<bool> {
        let conversation = &self.record.conversation;
        if self.role.is_worker || self.mode != Mode::Build || conversation.stands_by_its_work {
            return Ok(false);
        }
        let is_due = conversation.goal_turns
            < self.plan.settings.engine.patience(self.presence_status().await?.presence).goal_turns;
        if is_due {
            self.record.inject(GOAL, "The user is not there to prompt you. Hold your work against all that they asked for. If anything is left, do it now; if not, say so and call no tool.");
        }
        Ok(is_due)
    }

    fn change_mode(&mut self, mode: Mode) {
        self.mode = mode;
        self.family.set_mode(mode);
        self.record.add(Fact::ModeChanged { mode }, Content::default());
        self.choose_tools();
    }
}
