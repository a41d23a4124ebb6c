//! The calls of one response: judged in order, and run side by side where that is safe.

use std::collections::HashMap;

use annals_domain::{Content, Decider, Fact, policy::Verdict};
use tokio::task::{self, JoinSet};

use super::{Engine, EngineResult};
use crate::{
    conversation::ToolCall,
    gate::{Cause, Tool},
    tools::{PermissionRequest, PreparedCall, ToolOutput, ToolResult},
};

#[derive(Default)]
struct Running {
    tasks: JoinSet<ToolOutput>,
    calls: HashMap<task::Id, String>,
}

/// Nothing is known of an MCP server's tool.
pub(super) fn has_side_effects(call: &ToolCall) -> bool {
    Tool::named(&call.name).is_none_or(Tool::has_side_effects)
}

impl Engine<'_> {
    /// Every open call has its result on return, even if the run is stopped.
    pub(super) async fn run_calls(&mut self) -> EngineResult {
        let mut running = Running::default();
        let mut started = Ok(());
        for call in self.record.conversation.open_calls() {
            started = self.start_call(&call, &mut running).await;
            if started.is_err() {
                break;
            }
        }
        if let Err(broken @ super::Halt::Broken(_)) = started {
            return Err(broken);
        }
        self.await_calls(&mut running, 0).await?;
        for call in self.record.conversation.open_calls() {
            self.record.finish(&call.id, ToolOutput::stopped());
        }
        started.and_then(|()| self.check_limits())
    }

    async fn start_call(&mut self, call: &ToolCall, running: &mut Running) -> EngineResult {
        let tool = Tool::named(&call.name);
        let runs_alone = tool.is_some_and(Tool::runs_alone);
        let beside = self.defined.definition.max_tool_use_concurrency.saturating_sub(1);
        self.await_calls(running, if runs_alone { 0 } else { beside }).await?;
        self.check_limits()?;
        let output = match (self.prepare(tool, call), tool) {
            (Ok(Some(PreparedCall { bid, work })), _) => {
                match self.admit(call, bid, running).await? {
                    Ok(()) => {
                        self.record.commit().await?;
                        running.calls.insert(running.tasks.spawn(work).id(), call.id.clone());
                        return self
                            .await_calls(running, if runs_alone { 0 } else { usize::MAX })
                            .await;
                    }
                    Err(denial) => ToolOutput::refused(denial),
                }
            }
            (Ok(None), Some(tool)) => match self
                .admit(call, self.bid_for(tool, call), running)
                .await?
            {
                Ok(()) => self.use_own_tool(tool, call).await?.unwrap_or_else(|instead| *instead),
                Err(denial) => ToolOutput::refused(denial),
            },
            (Ok(None), None) => ToolOutput::failed("That tool is gone."),
            (Err(instead), _) => *instead,
        };
        self.record.finish(&call.id, output);
        Ok(())
    }

    fn prepare(&self, tool: Option<Tool>, call: &ToolCall) -> ToolResult<Option<PreparedCall>> {
        if !self.has_tool(&call.name) {
            let names = Vec::from_iter(self.tools.iter().map(|it| it.name.as_str())).join(", ");
            return Err(ToolOutput::refused(format!(
                "this agent has no tool {} in {} mode. It has: {names}",
                call.name, self.mode
            ))
            .into());
        }
        match (tool, self.family.servers.get()) {
            (Some(Tool::Delegate), _) => self.prepare_delegation(call).map(Some),
            (Some(tool), _) => self.bench.clone().prepare(tool, call, self.mode),
            (None, servers) => {
                servers.map_or(Ok(None), |servers| servers.prepare(self.bench.clone(), call))
            }
        }
    }

    /// Puts a call to the gate, and to the person if need be. An error is a denial.
    async fn admit(
        &mut self,
        call: &ToolCall,
        bid: PermissionRequest,
        running: &mut Running,
    ) -> EngineResult<Result<(), String>> {
        let mut decision = self.plan.decide(&self.context.shared.host, self.mode, &bid.call);
        let is_in_doubt = self
            .record
            .conversation
            .in_doubt
            .iter()
            .any(|(name, input)| *name == call.name && *input == call.input);
        let warning = bid.doubt.clone().map(Cause::ToolWarning);
        if decision.verdict == Verdict::Ask && bid.call.is_opaque {
            decision.causes = Vec::from_iter(warning.clone());
        }
        for cause in is_in_doubt
            .then_some(Cause::Repeated)
            .into_iter()
            .chain(warning.filter(|_| bid.always_asks))
        {
            decision.always_ask(cause);
        }
        let (allowed, by, reason) = match decision.verdict {
            Verdict::Allow if decision.causes.is_empty() && !has_side_effects(call) => {
                return Ok(Ok(()));
            }
            Verdict::Ask => {
                self.await_calls(running, 0).await?;
                self.ask_leave(call, &bid.call, decision).await?
            }
            verdict => (verdict == Verdict::Allow, Decider::Rule, decision.explain("; ")),
        };
        let content = Content { text: reason.clone(), ..Content::subject(&bid.call.subject) };
        self.record.add(Fact::PermissionDecided { call: call.id.clone(), allowed, by }, content);
        Ok(if allowed { Ok(()) } else { Err(reason) })
    }

    /// Until at most `left` are running.
    async fn await_calls(&mut self, running: &mut Running, left: usize) -> EngineResult {
        while running.tasks.len() > left
            && let Some(joined) = running.tasks.join_next_with_id().await
        {
            let (id, output) = joined.unwrap_or_else(|fault| {
                (fault.id(), ToolOutput::failed(format!("The tool failed: {fault}")))
            });
            if let Some(call) = running.calls.remove(&id) {
                self.record.finish(&call, output);
            }
            // The last is committed with whatever comes next, which waits for nothing.
            if !running.tasks.is_empty() {
                self.record.commit().await?;
            }
        }
        Ok(())
    }
}
