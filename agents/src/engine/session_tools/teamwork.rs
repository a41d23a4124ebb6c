//! Delegating, messaging, reporting and founding an org.

use super::words;
use crate::{
    conversation::ToolCall,
    engine::Engine,
    gate::Tool,
    teamwork::{DelegateArgs, Delegator, org},
    tools::{PreparedCall, ToolOutput, ToolResult, arguments},
};

const MAX_NAME_CHARS: usize = 80;

impl Engine<'_> {
    pub(in crate::engine) fn prepare_delegation(
        &self,
        call: &ToolCall,
    ) -> ToolResult<PreparedCall> {
        let (wish, conversation) = (arguments::<DelegateArgs>(call)?, &self.record.conversation);
        if wish.background && self.role.is_worker {
            return Err(
                ToolOutput::refused("only a supervisor starts work in the background").into()
            );
        }
        if wish.in_org
            && conversation.org.is_some()
            && !conversation.instructions.contains_key("org")
        {
            return Err("The org's files have just been added to your instructions. Read them, and then direct its members.".to_owned().into());
        }
        let from = Delegator {
            name: self.name.into(),
            session: self.journal.session,
            plan: self.plan.clone(),
            mode: self.mode,
            org: conversation.org.clone(),
        };
        let (family, bench, id, call) =
            (self.family.clone(), self.bench.clone(), self.id_of(call), call.id.clone());
        Ok(PreparedCall::new(Tool::Delegate, &wish.agent.clone(), async move {
            let is_awaited = !wish.background;
            let name = family.delegate(id, &call, &from, wish).await?;
            if !is_awaited {
                return Ok(ToolOutput::ok(format!(
                    "{name} is at work. Its report comes as a message; to wait for it, end your turn."
                )));
            }
            let reported = async {
                let report = family
                    .await_report(&from.name, &name)
                    .await
                    .ok_or_else(|| format!("{name} stopped with no report."))?;
                Ok(ToolOutput {
                    letter: Some(report.id),
                    ..ToolOutput::ok(format!("From {name}:\n{}", report.text))
                })
            };
            bench.unless_stopped(reported).await
        }))
    }

    pub(super) async fn send_message(&mut self, call: &ToolCall) -> ToolResult {
        let (to, text) = (words(call, "to")?, words(call, "text")?);
        // The letter's id follows from the call's, so the call must outlive a crash too.
        self.record.commit().await.map_err(|fault| fault.to_string())?;
        let addressee = self.family.send(self.id_of(call), self.name, &to, text).await?;
        Ok(ToolOutput::ok(format!("Sent to {addressee}.")))
    }

    /// The report is made from the call's record.
    pub(super) fn sign_off(&self, tool: Tool, call: &ToolCall) -> ToolResult {
        words(call, if tool == Tool::TaskComplete { "summary" } else { "question" })?;
        if tool == Tool::TaskComplete && self.family.is_work_below(self.name) {
            return Err(
                "Others are still working for you. End your turn to wait for their reports."
                    .to_owned()
                    .into(),
            );
        }
        Ok(ToolOutput::ok("Passed on."))
    }

    pub(super) async fn create_org(&mut self, call: &ToolCall) -> ToolResult {
        let name = annals_domain::text::one_line(&words(call, "name")?, MAX_NAME_CHARS);
        if let Some((_, own)) = &self.record.conversation.org {
            return Err(format!("This session is the root of {own} already.").into());
        }
        if org::named(&self.context.shared.host.store, &name)
            .await
            .map_err(|fault| fault.to_string())?
            .is_some()
        {
            return Err(format!("There is an org {name} already. Choose another name.").into());
        }
        self.found_org(&name);
        Ok(ToolOutput::ok(format!("This session is now the root of {name}.")))
    }
}
