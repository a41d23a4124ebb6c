//! Runs the tool calls of one response: judged in order, and side by side where that is safe.

use std::collections::HashMap;

use annals_domain::{Content, Decider, Fact, policy::Verdict};
use tokio::task::{self, JoinSet};

use super::{
    agent::RunningAgent,
    halt::{EngineResult, Halt},
    questions, session_tools,
};
use crate::{
    conversation::ToolCall,
    gate::{Cause, Tool},
    tools::{PermissionRequest, PreparedCall, ToolOutput, ToolResult, prepare_call},
};

/// The calls of one response while they run.
struct CallBatch<'a, 'run> {
    agent: &'a mut RunningAgent<'run>,
    tasks: JoinSet<ToolOutput>,
    /// The id of the call that each task runs.
    calls: HashMap<task::Id, String>,
}

/// An MCP server's tool is assumed to have them.
pub(super) fn has_side_effects(call: &ToolCall) -> bool {
    Tool::named(&call.name).is_none_or(Tool::has_side_effects)
}

/// Runs the open calls. Each has a result on return, even if the run is stopped.
pub(super) async fn run_open_calls(agent: &mut RunningAgent<'_>) -> EngineResult {
    let mut batch = CallBatch { agent, tasks: JoinSet::new(), calls: HashMap::new() };
    let mut started = Ok(());
    for call in batch.agent.transcript.conversation.open_calls() {
        started = batch.start(&call).await;
        if started.is_err() {
            break;
        }
    }
    if let Err(broken @ Halt::Broken(_)) = started {
        return Err(broken);
    }
    batch.wait_until_at_most(0).await?;
    for call in agent.transcript.conversation.open_calls() {
        agent.transcript.finish(&call.id, ToolOutput::stopped());
    }
    started.and_then(|()| agent.check_limits())
}

impl CallBatch<'_, '_> {
    async fn start(&mut self, call: &ToolCall) -> EngineResult {
        let tool = Tool::named(&call.name);
        let runs_alone = tool.is_some_and(Tool::runs_alone);
        let others = self.agent.definition().max_tool_use_concurrency.saturating_sub(1);
        self.wait_until_at_most(if runs_alone { 0 } else { others }).await?;
        self.agent.check_limits()?;
        let output = match (self.prepare(tool, call), tool) {
            (Ok(Some(PreparedCall { request, work })), _) => match self
                .authorise(call, request)
                .await?
            {
                Ok(()) => {
                    self.agent.transcript.commit().await?;
                    self.calls.insert(self.tasks.spawn(work).id(), call.id.clone());
                    return self.wait_until_at_most(if runs_alone { 0 } else { usize::MAX }).await;
                }
                Err(denial) => ToolOutput::refused(denial),
            },
            (Ok(None), Some(tool)) => {
                let request = session_tools::permission_request(self.agent, tool, call);
                match self.authorise(call, request).await? {
                    Ok(()) => session_tools::run(self.agent, tool, call)
                        .await?
                        .unwrap_or_else(|failure| *failure),
                    Err(denial) => ToolOutput::refused(denial),
                }
            }
            (Ok(None), None) => ToolOutput::failed("That tool is no longer available."),
            (Err(failure), _) => *failure,
        };
        self.agent.transcript.finish(&call.id, output);
        Ok(())
    }

    /// `None` for a tool that acts on the session itself, and so cannot run as a task.
    fn prepare(&self, tool: Option<Tool>, call: &ToolCall) -> ToolResult<Option<PreparedCall>> {
        let agent = &*self.agent;
        if !agent.has_tool(&call.name) {
            let names = Vec::from_iter(agent.tools.iter().map(|it| it.name.as_str())).join(", ");
            let why = format!(
                "this agent has no tool {} in {} mode. It has: {names}",
                call.name, agent.mode
            );
            return Err(ToolOutput::refused(why).into());
        }
        let context = agent.tool_context.clone();
        match (tool, agent.group.servers.get()) {
            (Some(Tool::Delegate), _) => session_tools::prepare_delegation(agent, call).map(Some),
            (Some(tool), _) => prepare_call(context, tool, call, agent.mode),
            (None, servers) => servers.map_or(Ok(None), |servers| servers.prepare(context, call)),
        }
    }

    /// Puts a call to the gate, and to the user if need be. The inner error is a denial.
    async fn authorise(
        &mut self,
        call: &ToolCall,
        request: PermissionRequest,
    ) -> EngineResult<Result<(), String>> {
        let agent = &*self.agent;
        let mut decision = agent.config.gate(agent.host()).decide(agent.mode, &request.call);
        let warning = request.warning.map(Cause::ToolWarning);
        if decision.verdict == Verdict::Ask && request.call.is_opaque {
            decision.causes = Vec::from_iter(warning.clone());
        }
        let mut unfinished = agent.transcript.conversation.unfinished_calls.iter();
        if unfinished.any(|(name, input)| *name == call.name && *input == call.input) {
            decision.always_ask(Cause::Repeated);
        }
        if let Some(warning) = warning.filter(|_| request.always_asks) {
            decision.always_ask(warning);
        }
        let (allowed, by, reason) = match decision.verdict {
            Verdict::Allow if decision.causes.is_empty() && !has_side_effects(call) => {
                return Ok(Ok(()));
            }
            Verdict::Ask => {
                self.wait_until_at_most(0).await?;
                Box::pin(questions::ask_permission(self.agent, call, &request.call, decision))
                    .await?
            }
            verdict => (verdict == Verdict::Allow, Decider::Rule, decision.explain("; ")),
        };
        let content = Content { text: reason.clone(), ..Content::subject(&request.call.subject) };
        self.agent
            .transcript
            .add(Fact::PermissionDecided { call: call.id.clone(), allowed, by }, content);
        Ok(if allowed { Ok(()) } else { Err(reason) })
    }

    /// Records results until no more than `running` calls are left.
    async fn wait_until_at_most(&mut self, running: usize) -> EngineResult {
        while self.tasks.len() > running
            && let Some(joined) = self.tasks.join_next_with_id().await
        {
            let (id, output) = joined.unwrap_or_else(|error| {
                (error.id(), ToolOutput::failed(format!("The tool failed: {error}")))
            });
            if let Some(call) = self.calls.remove(&id) {
                self.agent.transcript.finish(&call, output);
            }
            // The last result is committed with whatever follows it, which saves a round trip.
            if !self.tasks.is_empty() {
                self.agent.transcript.commit().await?;
            }
        }
        Ok(())
    }
}
