//! The tools that ask the user for an answer, a plan's approval or a secret.

use std::path::PathBuf;

use annals_domain::{Content, gate::Mode};
use serde::Deserialize;

use crate::{
    conversation::ToolCall,
    engine::{
        agent::RunningAgent,
        halt::EngineResult,
        questions::{self, QuestionOutcome},
    },
    gate::Tool,
    journal::{QuestionDetails, QuestionKind},
    payload::{AnswerDetails, Payload},
    runtime::secrets,
    tools::{RequiredText, ToolOutput, ToolResult, arguments, replace_file},
    util::{disk, slug},
};

const MAX_OPTIONS: usize = 9;
const SKIPPED: &str = "The question was skipped, since the user is not there. Use your judgement, and say what you assumed.";

#[derive(Deserialize)]
struct AskArgs {
    question: RequiredText,
    #[serde(default)]
    options: Vec<String>,
}

#[derive(Deserialize)]
struct PlanArgs {
    title: RequiredText,
    plan: RequiredText,
}

#[derive(Deserialize)]
struct SecretArgs {
    name: RequiredText,
    #[serde(default)]
    reason: String,
}

pub(super) struct PreparedQuestion {
    details: QuestionDetails,
    subject: String,
    text: String,
}

pub(super) fn prepare(
    agent: &mut RunningAgent,
    tool: Tool,
    call: &ToolCall,
) -> ToolResult<PreparedQuestion> {
    let (wants, subject, text, mut options) = match tool {
        Tool::CreatePlan => {
            let PlanArgs { title, plan } = arguments(call)?;
            let text = format!("# {}\n\n{}\n", title.0, plan.0);
            let file = save_plan(agent, call, &title.0, &text)?;
            (QuestionKind::Approval, file.to_string_lossy().into(), text, Vec::new())
        }
        Tool::RequestSecret => {
            let SecretArgs { name, reason } = arguments(call)?;
            (QuestionKind::Secret, name.0, reason.trim().into(), Vec::new())
        }
        _ => {
            let AskArgs { question, options } = arguments(call)?;
            (QuestionKind::Reply, String::new(), question.0, options)
        }
    };
    options.truncate(MAX_OPTIONS);
    let details = QuestionDetails { wants, options, ..QuestionDetails::default() };
    Ok(PreparedQuestion { details, subject, text })
}

pub(super) async fn ask(
    agent: &mut RunningAgent<'_>,
    call: &ToolCall,
    PreparedQuestion { details, subject, text }: PreparedQuestion,
) -> EngineResult<ToolResult> {
    use QuestionOutcome::Answered;

    let wants = details.wants;
    let reply = match (wants, questions::ask(agent, call, details, &subject, text.clone()).await?) {
        (QuestionKind::Approval, outcome) => plan_reply(agent, outcome, &subject, &text),
        (QuestionKind::Secret, Answered(id, true, _)) => {
            format!("Give this to write_env_file as the value: {}", secrets::token(id))
        }
        (QuestionKind::Secret, _) => {
            let reply = "The secret was not given. Tell the user where to put it.";
            return Ok(Err(reply.to_owned().into()));
        }
        (_, Answered(_, true, answer)) => format!("The user answered: {}", answer.text),
        (_, Answered(.., answer)) => {
            format!("The user would rather not answer. Use your judgement.{}", remark(&answer))
        }
        _ => SKIPPED.into(),
    };
    Ok(Ok(ToolOutput::ok(reply)))
}

/// What the model is told of its `plan`, which is saved in `file`.
fn plan_reply(
    agent: &mut RunningAgent,
    outcome: QuestionOutcome,
    file: &str,
    plan: &str,
) -> String {
    let is_final = |answer| AnswerDetails::decode_or_skip(answer).is_some_and(|it| it.is_final);
    match &outcome {
        QuestionOutcome::Answered(_, true, answer) => {
            start_building(agent, "The user approved the plan.", file, plan) + &remark(answer)
        }
        QuestionOutcome::Answered(.., answer) if answer.text.is_empty() || is_final(answer) => {
            format!("The user rejected the plan. End your turn.{}", remark(answer))
        }
        QuestionOutcome::Answered(.., answer) => {
            format!("The user wants the plan changed: {}", answer.text)
        }
        QuestionOutcome::Expired => {
            let approval = "The plan was approved automatically, since the user is not there.";
            start_building(agent, approval, file, plan)
        }
        QuestionOutcome::Unattended => format!(
            "The plan is saved in {file}, but nobody is there to approve it. Summarise it, and end your turn."
        ),
    }
}

/// A plan that was proposed before a restart is not saved again, since the user may have edited it.
fn save_plan(
    agent: &mut RunningAgent,
    call: &ToolCall,
    title: &str,
    plan: &str,
) -> ToolResult<PathBuf> {
    let (host, config) = (agent.host(), agent.config);
    let folder = match config.limits.rights.read_only {
        true => config.gate(host).locate(&host.paths.home().to_string_lossy()).into(),
        false => config.workspace.root.join(".annals"),
    };
    let name = format!("{}-{:.8}.md", slug(title), agent.journal.session.to_string());
    let file = folder.join("plans").join(name);
    if call.asked_at.is_none() {
        let change = replace_file(&agent.tool_context, file.clone(), plan)?;
        agent.transcript.changes(&call.id, vec![change], None);
    }
    Ok(file)
}

fn start_building(agent: &mut RunningAgent<'_>, approval: &str, file: &str, plan: &str) -> String {
    agent.change_mode(Mode::Build);
    let edited = disk::read_text(file.as_ref()).ok().filter(|now| now != plan);
    let edited = edited.map(|now| format!(" They edited it first:\n\n{now}")).unwrap_or_default();
    format!("{approval} You are in build mode now, so carry it out.{edited}")
}

/// The user's comment on their answer, if they made one.
fn remark(answer: &Content) -> String {
    match answer.text.as_str() {
        "" => String::new(),
        words => format!("\n\nThe user added: {words}"),
    }
}
