//! Putting a question to the person, and waiting as long as their presence says.

use std::time::Duration;

use annals_domain::{Content, Decider, Event, Fact, RecordKey, gate::Call};

use super::{Engine, EngineResult};
use crate::{
    conversation::ToolCall,
    gate::Decision,
    journal::{QuestionDetails, QuestionKind},
    supervisor::{Attendance, heed},
};

/// Presence can change in any process, and the clock may not be the machine's.
const LOOK_EVERY: Duration = Duration::from_millis(250);

pub(super) enum QuestionOutcome {
    /// With the question's id, whether it was a yes, and what came with it.
    Person(RecordKey, bool, Box<Content>),
    Lapsed,
    /// It was not put, since nobody could have answered.
    Unattended,
}

impl Engine<'_> {
    /// Whether the call may be made, who said so, and why. Presence has no say in this.
    pub(super) async fn ask_leave(
        &mut self,
        call: &ToolCall,
        judged: &Call,
        decision: Decision,
    ) -> EngineResult<(bool, Decider, String)> {
        if self.context.attendance == Attendance::Unattended {
            return Ok((
                false,
                Decider::Rule,
                format!("{}, and nobody is there to allow it", decision.explain("; ")),
            ));
        }
        let (shared, patience) = (&self.context.shared, self.plan.settings.answer_within);
        let until = shared.now() + patience;
        let details = QuestionDetails {
            tool: call.name.clone(),
            rule: decision.rule.as_ref().map(|it| it.to_string()),
            until: Some(until),
            ..QuestionDetails::default()
        };
        let subject = if judged.subject.is_empty() {
            format!("{} {}", call.name, call.input)
        } else {
            judged.subject.clone()
        };
        let question = self.record.add(
            Fact::PermissionAsked { call: call.id.clone() },
            details.content(&subject, decision.explain("\n")),
        );
        self.record.commit().await?;
        while shared.now() < until {
            if let Some((allowed, answer)) = self.hear_answer(question).await? {
                return Ok((
                    allowed,
                    Decider::Person,
                    heed(&shared.host, self.plan, allowed, &answer, self.record.recorder),
                ));
            }
        }
        Ok((false, Decider::Rule, format!("nobody answered within {} s", patience.as_secs())))
    }

    pub(super) async fn ask(
        &mut self,
        call: &ToolCall,
        details: QuestionDetails,
        subject: &str,
        text: String,
    ) -> EngineResult<QuestionOutcome> {
        let is_plan = details.wants == QuestionKind::Approval;
        // After a restart it has been waiting since it was first asked.
        let asked_at = call.asked_at.unwrap_or(self.context.shared.now());
        let mut question = None;
        let answered = loop {
            let presence_status = self.presence_status().await?;
            let patience = self.plan.settings.engine.patience(presence_status.presence);
            let lapses = presence_status.lapses(
                asked_at,
                if is_plan { patience.plan_seconds } else { patience.question_seconds },
            );
            if self.context.attendance == Attendance::Unattended && !(is_plan && lapses.is_some()) {
                break QuestionOutcome::Unattended;
            }
            let content = || {
                QuestionDetails { tool: call.name.clone(), ..details.clone() }
                    .content(subject, text.clone())
            };
            let id = *question.get_or_insert_with(|| {
                self.record.add(Fact::QuestionAsked { call: call.id.clone() }, content())
            });
            self.record.commit().await?;
            if let Some((allowed, answer)) = self.hear_answer(id).await? {
                break QuestionOutcome::Person(id, allowed, answer.into());
            }
            if lapses.is_some_and(|at| at <= self.context.shared.now())
                && self.presence_status().await? == presence_status
            {
                break QuestionOutcome::Lapsed;
            }
        };
        let by = match answered {
            QuestionOutcome::Person(..) => Decider::Person,
            QuestionOutcome::Lapsed => Decider::Rule,
            QuestionOutcome::Unattended => return Ok(answered),
        };
        self.record.add(Fact::QuestionSettled { call: call.id.clone(), by }, Content::default());
        Ok(answered)
    }

    async fn hear_answer(&mut self, id: RecordKey) -> EngineResult<Option<(bool, Content)>> {
        Ok(
            match self
                .ear
                .stop
                .or(tokio::time::timeout(LOOK_EVERY, self.ear.answers.recv()))
                .await?
            {
                Ok(Some(Event {
                    fact: Fact::PermissionAnswered { question, allowed },
                    content,
                    ..
                })) if question == id => Some((allowed, content)),
                _ => None,
            },
        )
    }
}
