//! The tools that act on the session itself. Repeating a call after a crash has no further effect.

mod planning;
mod teamwork;
mod user;

use futures_util::future::BoxFuture;

pub(crate) use self::teamwork::prepare_delegation;
use super::{agent::RunningAgent, halt::EngineResult};
use crate::{
    conversation::ToolCall,
    gate::Tool,
    tools::{PermissionRequest, ToolOutput, ToolResult, arguments},
};

/// Each follow-up has a cost limit of its own, so only the user may make a chain of them endless.
const MAX_UNASKED_FOLLOW_UPS: u32 = 10;

pub(super) fn permission_request(
    agent: &RunningAgent,
    tool: Tool,
    call: &ToolCall,
) -> PermissionRequest {
    let mut request = PermissionRequest::new(tool, "");
    if tool != Tool::Schedule {
        return request;
    }
    if arguments::<planning::ScheduleArgs>(call).is_ok_and(|args| args.cron.is_some()) {
        request.always_ask("it would keep starting sessions until you remove the schedule");
    } else if agent.transcript.conversation.scheduled >= MAX_UNASKED_FOLLOW_UPS {
        request.always_ask(format!(
            "this session has scheduled {MAX_UNASKED_FOLLOW_UPS} follow-ups already"
        ));
    }
    request
}

pub(super) fn run<'a>(
    agent: &'a mut RunningAgent<'_>,
    tool: Tool,
    call: &'a ToolCall,
) -> BoxFuture<'a, EngineResult<ToolResult>> {
    Box::pin(async move {
        Ok(match tool {
            Tool::AskUser | Tool::CreatePlan | Tool::RequestSecret => {
                match user::prepare(agent, tool, call) {
                    Ok(question) => user::ask(agent, call, question).await?,
                    Err(failure) => Err(failure),
                }
            }
            Tool::SendMessage => teamwork::message(agent, call).await,
            Tool::TaskComplete | Tool::EscalateQuestion => teamwork::sign_off(agent, tool, call),
            Tool::CreateOrg => teamwork::create_org(agent, call).await,
            Tool::LoadSkill => planning::load_skill(agent, call),
            Tool::ManageTodo => arguments(call).map(planning::TodoArgs::listed),
            Tool::Remember => planning::remember(agent, call).await,
            Tool::UpdateState => planning::update_state(agent, call),
            Tool::Schedule => planning::schedule(agent, call).await,
            _ => Ok(ToolOutput::failed("That tool is no longer available.")),
        })
    })
}
