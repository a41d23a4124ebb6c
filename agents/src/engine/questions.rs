//! Asks the user a question, and waits for as long as their presence allows.

use std::time::Duration;

use annals_domain::{Content, Decider, Event, Fact, RecordKey, gate::Call};

use super::{agent::RunningAgent, halt::EngineResult};
use crate::{
    conversation::ToolCall,
    gate::Decision,
    journal::{QuestionDetails, QuestionKind},
    supervisor::{Attendance, apply_answer},
};

/// Polled, because any process can change the presence and tests replace the clock.
const POLL_INTERVAL: Duration = Duration::from_millis(250);

pub(super) enum QuestionOutcome {
    /// The question's id, whether the answer was yes, and the answer's content.
    Answered(RecordKey, bool, Box<Content>),
    Expired,
    /// It was never asked, since nobody could have answered.
    Unattended,
}

/// Returns whether the call is allowed, who decided, and why. Presence never grants a permission.
pub(super) async fn ask_permission(
    agent: &mut RunningAgent<'_>,
    call: &ToolCall,
    judged: &Call,
    decision: Decision,
) -> EngineResult<(bool, Decider, String)> {
    if agent.context.attendance == Attendance::Unattended {
        return Ok((
            false,
            Decider::Rule,
            format!("{}, and nobody is there to allow it", decision.explain("; ")),
        ));
    }
    let (runtime, timeout) = (&agent.context.runtime, agent.config.settings.answer_within);
    let until = runtime.now() + timeout;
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
    let question = agent.transcript.add(
        Fact::PermissionAsked { call: call.id.clone() },
        details.content(&subject, decision.explain("\n")),
    );
    agent.transcript.commit().await?;
    while runtime.now() < until {
        if let Some((allowed, answer)) = poll_answer(agent, question).await? {
            let (host, config) = (agent.host(), agent.config);
            let reason = apply_answer(host, config, allowed, &answer, agent.transcript.recorder);
            return Ok((allowed, Decider::Person, reason));
        }
    }
    Ok((false, Decider::Rule, format!("nobody answered within {} s", timeout.as_secs())))
}

pub(super) async fn ask(
    agent: &mut RunningAgent<'_>,
    call: &ToolCall,
    details: QuestionDetails,
    subject: &str,
    text: String,
) -> EngineResult<QuestionOutcome> {
    let is_plan = details.wants == QuestionKind::Approval;
    // After a restart it has been waiting since it was first asked.
    let asked_at = call.asked_at.unwrap_or(agent.context.runtime.now());
    let mut question = None;
    let outcome = loop {
        let status = agent.presence_status().await?;
        let limits = agent.config.settings.engine.patience(status.presence);
        let expires_at = status.expires_at(
            asked_at,
            if is_plan { limits.plan_seconds } else { limits.question_seconds },
        );
        if agent.context.attendance == Attendance::Unattended && !(is_plan && expires_at.is_some())
        {
            break QuestionOutcome::Unattended;
        }
        let content = || {
            QuestionDetails { tool: call.name.clone(), ..details.clone() }
                .content(subject, text.clone())
        };
        let id = *question.get_or_insert_with(|| {
            agent.transcript.add(Fact::QuestionAsked { call: call.id.clone() }, content())
        });
        agent.transcript.commit().await?;
        if let Some((allowed, answer)) = poll_answer(agent, id).await? {
            break QuestionOutcome::Answered(id, allowed, answer.into());
        }
        if expires_at.is_some_and(|at| at <= agent.context.runtime.now())
            && agent.presence_status().await? == status
        {
            break QuestionOutcome::Expired;
        }
    };
    let by = match outcome {
        QuestionOutcome::Answered(..) => Decider::Person,
        QuestionOutcome::Expired => Decider::Rule,
        QuestionOutcome::Unattended => return Ok(outcome),
    };
    agent.transcript.add(Fact::QuestionSettled { call: call.id.clone(), by }, Content::default());
    Ok(outcome)
}

/// Waits briefly for the answer to the question `id`.
async fn poll_answer(
    agent: &mut RunningAgent<'_>,
    id: RecordKey,
) -> EngineResult<Option<(bool, Content)>> {
    let next = tokio::time::timeout(POLL_INTERVAL, agent.inbox.answers.recv());
    let Ok(Some(Event { fact, content, .. })) = agent.inbox.stop.or(next).await? else {
        return Ok(None);
    };
    Ok(match fact {
        Fact::PermissionAnswered { question, allowed } if question == id => {
            Some((allowed, content))
        }
        _ => None,
    })
}
