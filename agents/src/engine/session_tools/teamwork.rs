//! The tools for delegating, messaging, reporting and creating an org.

use serde::Deserialize;

use crate::{
    conversation::ToolCall,
    engine::agent::RunningAgent,
    gate::Tool,
    teamwork::{DelegateArgs, Delegator, SignOffArgs, delegate, org, send_message},
    tools::{PreparedCall, RequiredText, ToolOutput, ToolResult, arguments},
};

const MAX_NAME_CHARS: usize = 80;

#[derive(Deserialize)]
struct MessageArgs {
    to: RequiredText,
    text: RequiredText,
}

#[derive(Deserialize)]
struct OrgArgs {
    name: RequiredText,
}

pub(crate) fn prepare_delegation(
    agent: &RunningAgent<'_>,
    call: &ToolCall,
) -> ToolResult<PreparedCall> {
    let (args, conversation) = (arguments::<DelegateArgs>(call)?, &agent.transcript.conversation);
    if args.background && agent.role.is_worker {
        return Err(
            ToolOutput::refused("only a supervisor can start work in the background").into()
        );
    }
    if args.in_org && conversation.org.is_some() && !conversation.instructions.contains_key("org") {
        return Err("The org's files have just been added to your instructions. Read them, and then direct its members.".to_owned().into());
    }
    let from = Delegator {
        name: agent.name.into(),
        session: agent.journal.session,
        config: agent.config.clone(),
        mode: agent.mode,
        org: conversation.org.clone(),
    };
    let (group, context, id, call) =
        (agent.group.clone(), agent.tool_context.clone(), agent.effect_id(call), call.id.clone());
    Ok(PreparedCall::new(Tool::Delegate, &args.agent.clone(), async move {
        let is_awaited = !args.background;
        let name = delegate(&group, id, &call, &from, args).await?;
        if !is_awaited {
            return Ok(ToolOutput::ok(format!(
                "{name} is working. Its report will arrive as a message. To wait for it, end your turn."
            )));
        }
        let reported = async {
            let report = group
                .await_report(&from.name, &name)
                .await
                .ok_or_else(|| format!("{name} stopped without a report."))?;
            Ok(ToolOutput {
                message: Some(report.id),
                ..ToolOutput::ok(format!("From {name}:\n{}", report.text))
            })
        };
        context.unless_stopped(reported).await
    }))
}

pub(super) async fn message(agent: &mut RunningAgent<'_>, call: &ToolCall) -> ToolResult {
    let MessageArgs { to, text } = arguments(call)?;
    // The message's id derives from the call's, so the call must be committed first.
    agent.transcript.commit().await.map_err(|error| error.to_string())?;
    let recipient =
        send_message(&agent.group, agent.effect_id(call), agent.name, &to.0, text.0).await?;
    Ok(ToolOutput::ok(format!("Sent to {recipient}.")))
}

/// Only checks the arguments. The report is built later, from the recorded call.
pub(super) fn sign_off(agent: &RunningAgent<'_>, tool: Tool, call: &ToolCall) -> ToolResult {
    let SignOffArgs { summary, question } = arguments(call)?;
    let (name, text) =
        if tool == Tool::TaskComplete { ("summary", summary) } else { ("question", question) };
    if text.is_none_or(|text| text.trim().is_empty()) {
        return Err(format!("{} needs `{name}`, as text.", call.name).into());
    }
    if tool == Tool::TaskComplete && agent.group.is_work_below(agent.name) {
        return Err("Others are still working for you. End your turn to wait for their reports."
            .to_owned()
            .into());
    }
    Ok(ToolOutput::ok("Reported."))
}

pub(super) async fn create_org(agent: &mut RunningAgent<'_>, call: &ToolCall) -> ToolResult {
    let name = annals_domain::text::one_line(&arguments::<OrgArgs>(call)?.name.0, MAX_NAME_CHARS);
    if let Some((_, own)) = &agent.transcript.conversation.org {
        return Err(format!("This session is already the root of the org {own}.").into());
    }
    if org::named(&agent.host().store, &name).await.map_err(|error| error.to_string())?.is_some() {
        return Err(format!("An org called {name} already exists. Choose another name.").into());
    }
    agent.create_own_org(&name);
    Ok(ToolOutput::ok(format!("This session is now the root of {name}.")))
}
