//! Questions, plans and secrets.

use std::path::PathBuf;

use annals_domain::{Content, gate::Mode};
use serde::Deserialize;

use super::words;
use crate::{
    conversation::ToolCall,
    engine::{Engine, EngineResult, questions::QuestionOutcome},
    gate::Tool,
    journal::{IS_FINAL, QuestionDetails, QuestionKind},
    runtime::secrets,
    tools::{self, ToolOutput, ToolResult},
    util::{disk, slug},
};

const MAX_OPTIONS: usize = 9;

pub(super) struct Worded {
    details: QuestionDetails,
    subject: String,
    text: String,
}

impl Engine<'_> {
    pub(super) fn word_question(&mut self, tool: Tool, call: &ToolCall) -> ToolResult<Worded> {
        let (wants, subject, text) = match tool {
            Tool::CreatePlan => {
                let plan = format!("# {}\n\n{}\n", words(call, "title")?, words(call, "plan")?);
                (
                    QuestionKind::Approval,
                    self.save_plan(call, &plan)?.to_string_lossy().into(),
                    plan,
                )
            }
            Tool::RequestSecret => (
                QuestionKind::Secret,
                words(call, "name")?,
                words(call, "reason").unwrap_or_default(),
            ),
            _ => (QuestionKind::Reply, String::new(), words(call, "question")?),
        };
        let mut options = Vec::deserialize(&call.input["options"]).unwrap_or_default();
        options.truncate(MAX_OPTIONS);
        Ok(Worded {
            details: QuestionDetails { wants, options, ..QuestionDetails::default() },
            subject,
            text,
        })
    }

    pub(super) async fn put_question(
        &mut self,
        call: &ToolCall,
        Worded { details, subject, text }: Worded,
    ) -> EngineResult<ToolResult> {
        let wants = details.wants;
        let said = match (wants, self.ask(call, details, &subject, text.clone()).await?) {
            (QuestionKind::Approval, QuestionOutcome::Person(_, true, answer)) => self.carry_out("The user approved the plan.", &subject, &text) + &remark(&answer),
            (QuestionKind::Approval, QuestionOutcome::Lapsed) => self.carry_out("The plan was approved automatically, since the user is not there.", &subject, &text),
            (QuestionKind::Approval, QuestionOutcome::Unattended) => format!("The plan is saved in {subject}, and nobody is there to approve it. Sum it up, and end your turn."),
            (QuestionKind::Approval, QuestionOutcome::Person(.., answer)) if answer.text.is_empty() || answer.input[IS_FINAL] == true => format!("The user turned the plan down. End your turn.{}", remark(&answer)),
            (QuestionKind::Approval, QuestionOutcome::Person(.., answer)) => format!("The user wants the plan changed: {}", answer.text),
            (QuestionKind::Secret, QuestionOutcome::Person(id, true, _)) => format!("Give this to write_env_file as the value: {}", secrets::token(id)),
            (QuestionKind::Secret, _) => return Ok(Err("The secret was not given. Tell the user where to put it.".to_owned().into())),
            (_, QuestionOutcome::Person(_, true, answer)) => format!("The user answered: {}", answer.text),
            (_, QuestionOutcome::Person(.., answer)) => format!("The user would rather not answer. Use your judgement.{}", remark(&answer)),
            _ => "The question was skipped, since the user is not there. Use your judgement, and say what you assumed.".into(),
        };
        Ok(Ok(ToolOutput::ok(said)))
    }

    /// A plan that was put before a restart is left as the person may have edited it.
    fn save_plan(&mut self, call: &ToolCall, plan: &str) -> ToolResult<PathBuf> {
        let name =
            format!("{}-{:.8}.md", slug(&words(call, "title")?), self.journal.session.to_string());
        let home = || {
            PathBuf::from(self.plan.locate(
                &self.context.shared.host,
                &self.context.shared.host.paths.home().to_string_lossy(),
            ))
        };
        let folder = if self.plan.limits.rights.read_only {
            home()
        } else {
            self.plan.workspace.join(".annals")
        };
        let file = folder.join("plans").join(name);
        if call.asked_at.is_none() {
            let change = tools::replace(&self.bench, file.clone(), plan)?;
            self.record.changes(&call.id, vec![change], None);
        }
        Ok(file)
    }

    fn carry_out(&mut self, approval: &str, file: &str, plan: &str) -> String {
        self.change_mode(Mode::Build);
        let edited = disk::read_text(file.as_ref()).ok().filter(|now| now != plan);
        let edited =
            edited.map(|now| format!(" They edited it first:\n\n{now}")).unwrap_or_default();
        format!("{approval} You are in build mode now: carry it out.{edited}")
    }
}

/// The words that came with a yes or a no.
fn remark(answer: &Content) -> String {
    match answer.text.as_str() {
        "" => String::new(),
        words => format!("\n\nThe user added: {words}"),
    }
}
