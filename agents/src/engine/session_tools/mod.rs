//! The tools that act on the run itself. Each can be made again after a crash, to no further effect.

mod planning;
mod teamwork;
mod user;

use annals_domain::RecordKey;

use super::{Engine, EngineResult};
use crate::{
    conversation::ToolCall,
    gate::Tool,
    tools::{PermissionRequest, ToolOutput, ToolResult, arguments},
};

/// Each firing has a cost limit of its own, so only a person can make a chain of them endless.
const MAX_UNASKED_FOLLOW_UPS: u32 = 10;

impl Engine<'_> {
    pub(super) fn bid_for(&self, tool: Tool, call: &ToolCall) -> PermissionRequest {
        let mut bid = PermissionRequest::new(tool, "");
        match call.input["cron"].as_str() {
            _ if tool != Tool::Schedule => {}
            Some(_) => bid.always_ask("it would start sessions from now on, until you remove it"),
            None if self.record.conversation.scheduled >= MAX_UNASKED_FOLLOW_UPS => {
                bid.always_ask(format!(
                    "this session has scheduled {MAX_UNASKED_FOLLOW_UPS} follow-ups already"
                ));
            }
            None => {}
        }
        bid
    }

    pub(super) async fn use_own_tool(
        &mut self,
        tool: Tool,
        call: &ToolCall,
    ) -> EngineResult<ToolResult> {
        Ok(match tool {
            Tool::AskUser | Tool::CreatePlan | Tool::RequestSecret => {
                match self.word_question(tool, call) {
                    Ok(question) => self.put_question(call, question).await?,
                    Err(instead) => Err(instead),
                }
            }
            Tool::SendMessage => self.send_message(call).await,
            Tool::TaskComplete | Tool::EscalateQuestion => self.sign_off(tool, call),
            Tool::CreateOrg => self.create_org(call).await,
            Tool::LoadSkill => self.load_skill(call),
            Tool::ManageTodo => arguments(call).map(planning::TodoArgs::listed),
            Tool::Remember => self.remember(call).await,
            Tool::UpdateState => self.update_state(call),
            Tool::Schedule => self.schedule(call).await,
            _ => Ok(ToolOutput::failed("That tool is gone.")),
        })
    }

    /// The id of whatever `call` sends or stores.
    fn id_of(&self, call: &ToolCall) -> RecordKey {
        RecordKey::derive(&[&self.journal.session.to_string(), &call.id])
    }
}

/// The argument `name`, which must be text.
fn words(call: &ToolCall, name: &str) -> ToolResult<String> {
    let given: serde_json::Value = arguments(call)?;
    let text = given[name].as_str().map(str::trim).filter(|text| !text.is_empty());
    Ok(text.ok_or_else(|| format!("{} needs `{name}`, as text.", call.name))?.into())
}
