//! The built-in agent: a loop of model requests and tool calls.
//!
//! Its state is the fold of its events, and each event is committed before anything is done that
//! depends on it. A run that continues after a crash therefore needs no special handling.

mod agent;
mod calls;
mod compaction;
mod halt;
mod inbox;
mod intake;
mod model;
mod prefetch;
mod questions;
mod session_tools;
mod start;
mod system_prompt;
mod transcript;

use std::sync::Arc;

use annals_domain::{Outcome, TurnOutcome, gate::Mode};
use futures_util::{FutureExt, future::BoxFuture};

pub(crate) use self::agent::EngineLinks;
use self::{
    agent::RunningAgent,
    halt::{EngineResult, Halt},
    intake::Intake,
    model::ModelCaller,
};
use crate::{
    conversation::{Conversation, ConversationItem, GOAL},
    error::Result,
    gate::Tool,
    memory::MemoryExtraction,
    run_config::{BuiltInAgent, RunConfig},
    supervisor::{Recorder, RunContext},
};

/// How often in a row the model is asked to continue a reply that reached its length limit.
const MAX_CONTINUATIONS: u32 = 3;
const GOAL_REMINDER: &str = "The user is not there to prompt you. Check your work against everything they asked for. If anything is left, do it now. If not, say so and call no tool.";

/// Runs the built-in agent. The session's lock is still held on return.
pub(crate) fn run<'a>(
    config: &'a Arc<RunConfig>,
    built_in: &'a BuiltInAgent,
    context: &'a RunContext,
    links: EngineLinks<'a>,
    recorder: &'a mut Recorder,
) -> BoxFuture<'a, Result<()>> {
    Box::pin(async move {
        let mut agent = RunningAgent::open(config, built_in, context, links, recorder).await?;
        let (since, mut intake) = (agent.transcript.recorder.version(), Intake::default());
        let worked = work(&mut agent, &mut intake).boxed().await;
        if !context.is_worker {
            agent.group.close().await;
        }
        for job in agent.tool_context.jobs.close().await {
            agent.transcript.changes("", job.changes, job.watched);
            job.warnings.into_iter().for_each(|warning| agent.transcript.note(warning));
        }
        let (outcome, reason) = match worked {
            Ok(()) => (TurnOutcome::Completed, String::new()),
            Err(Halt::Ended(outcome, reason)) => (outcome, reason),
            Err(Halt::Broken(error)) => return Err(error),
        };
        intake.finish_prefetch(&mut agent, false).await;
        agent.transcript.recorder.tick();
        agent.transcript.recorder.end(outcome, &reason, None, false);
        agent.transcript.commit().await?;
        if let Some(memory) = agent.memory.filter(|_| outcome == TurnOutcome::Completed) {
            let learnings = &built_in.definition.learnings;
            let extraction = MemoryExtraction {
                runtime: context.runtime.clone(),
                model: built_in.helper_model.clone(),
                memory,
                journal: agent.journal,
                since: learnings.extract_memories_enabled.then_some(since),
                consolidates: learnings.auto_dream_enabled,
            };
            context.runtime.background_tasks.spawn(extraction.run().boxed());
        }
        Ok(())
    })
}

/// Alternates tool calls and responses until there is nothing left to do.
async fn work(agent: &mut RunningAgent<'_>, intake: &mut Intake) -> EngineResult {
    start::begin(agent, intake).boxed().await?;
    let (limit, mut model) =
        (agent.definition().session_model.max_iterations, ModelCaller::default());
    let (mut responses, mut continuations, mut said_nothing) = (0, 0, false);
    loop {
        calls::run_open_calls(agent).boxed().await?;
        if has_reported(&agent.transcript.conversation) {
            return Ok(());
        }
        said_nothing &= !intake.take_messages(agent).await;
        if said_nothing || !agent.transcript.conversation.awaits_response() {
            if intake::await_message(agent).await? {
                continue;
            }
            if !remind_of_goal(agent).await? {
                return Ok(());
            }
        }
        if responses == limit {
            return Err(Halt::failed(format!(
                "It reached its limit of {limit} responses in one turn (sessionModel.maxIterations). Resume the session to continue."
            )));
        }
        intake.finish_prefetch(agent, true).await;
        agent.refresh_tools().boxed().await?;
        system_prompt::update_changing_sections(agent).await?;
        let response = model.respond(agent).boxed().await?;
        (responses, said_nothing) = (responses + 1, response.is_empty);
        if response.is_empty && !response.is_truncated {
            agent.transcript.note("The model's reply was empty.");
        }
        continuations = if response.is_truncated { continuations + 1 } else { 0 };
        if continuations > MAX_CONTINUATIONS {
            return Err(Halt::failed("Its replies keep reaching the length limit (maxTokens)."));
        }
        if response.is_truncated && agent.transcript.conversation.open_calls().is_empty() {
            let notice = match response.is_empty {
                true => {
                    "You reached the length limit while thinking, and that thinking is lost. Think briefly, and take one small step."
                }
                false => "Your reply reached the length limit. Continue from where it was cut off.",
            };
            agent.transcript.inject("length", notice);
            said_nothing = false;
        }
    }
}

/// Whether a worker has just completed its task or escalated a question.
fn has_reported(conversation: &Conversation) -> bool {
    conversation.items.last().into_iter().flat_map(ConversationItem::calls).any(|call| {
        matches!(Tool::named(&call.name), Some(Tool::TaskComplete | Tool::EscalateQuestion))
            && matches!(call.result, Some((Outcome::Ok, _)))
    })
}

/// While the user is away, asks an agent that has stopped to check its work. Says whether it did.
async fn remind_of_goal(agent: &mut RunningAgent<'_>) -> EngineResult<bool> {
    let conversation = &agent.transcript.conversation;
    if agent.role.is_worker || agent.mode != Mode::Build || conversation.is_idle_since_reminder {
        return Ok(false);
    }
    let presence = agent.presence_status().await?.presence;
    let is_due =
        conversation.goal_turns < agent.config.settings.engine.patience(presence).goal_turns;
    if is_due {
        agent.transcript.inject(GOAL, GOAL_REMINDER);
    }
    Ok(is_due)
}
