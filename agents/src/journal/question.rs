//! The questions that a run asks the user, and their answers.

use annals_domain::{Content, Event, Fact, RecordKey, Timestamp};
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use crate::{gate::PermissionRule, payload::Payload};

/// A question that waits for the user.
#[derive(Clone, Debug, Serialize)]
pub struct Question {
    /// The id to which an answer refers.
    pub id: RecordKey,
    /// The command, path or address; the plan's file; or the secret's name.
    pub subject: String,
    /// The question or the plan. For a permission request, its reasons, one per line.
    pub reasons: String,
    /// The kind of question, and how it can be answered.
    #[serde(flatten)]
    pub details: QuestionDetails,
}

/// The `input` of a [`Fact::PermissionAsked`] or a [`Fact::QuestionAsked`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct QuestionDetails {
    /// What is asked for.
    pub wants: QuestionKind,
    /// The vendor's name for the tool.
    pub tool: String,
    /// The rule that would allow the call from now on, if any can.
    pub rule: Option<String>,
    /// Answers that the agent suggests.
    pub options: Vec<String>,
    /// When an unanswered permission request is denied. Other questions wait as long as presence
    /// allows.
    pub until: Option<Timestamp>,
    /// Set if the agent can be told only yes or no, as over ACP.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub takes_no_reason: bool,
    /// Set if it can be answered only in the terminal in which the person started the agent.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_terminal_only: bool,
    /// Set if its like can be answered in Annals even so, while the person is away.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub can_be_answered_when_away: bool,
    /// Set if the reasons are a diff of the change that is asked about.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub shows_diff: bool,
    /// The questions, if several are asked at once. The answer has a line for each.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<QuestionPart>,
}

/// One of several questions that are asked at once.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct QuestionPart {
    /// The question.
    pub text: String,
    /// Answers that the agent suggests.
    pub options: Vec<String>,
}

/// What a [`Question`] asks for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum QuestionKind {
    /// Permission for a tool call.
    #[default]
    Permission,
    /// An answer in words.
    Reply,
    /// Approval of a plan, or a request for changes.
    Approval,
    /// A secret, which is never recorded or shown to the model.
    Secret,
}

/// A user's answer to a question.
#[derive(Clone, PartialEq, Eq)]
pub enum Answer {
    /// Allows the call once, or approves the plan.
    Allow,
    /// Allows the call from now on, by this rule or else the one that was offered.
    Always(Option<PermissionRule>),
    /// Rejects the call or plan, or declines to answer.
    Deny,
    /// Approves the plan, with a comment for the agent.
    ApproveWith(String),
    /// Rejects the call or plan, and tells the agent why.
    DenyWith(String),
    /// A reply in words, or a secret. It rejects a call with that reason, and asks for changes to a
    /// plan.
    Reply(Zeroizing<String>),
}

impl Answer {
    /// An answer in words.
    pub fn reply(text: String) -> Self {
        Self::Reply(text.into())
    }
}

impl Question {
    /// The last question in `events`, unless its own call was settled. Other calls can be decided
    /// meanwhile.
    pub(crate) fn left_open<'a>(events: impl IntoIterator<Item = &'a Event>) -> Option<Self> {
        let mut open = None;
        for event in events {
            match &event.fact {
                Fact::PermissionAsked { call } | Fact::QuestionAsked { call } => {
                    open = Some((call, event))
                }
                Fact::PermissionDecided { call, .. } | Fact::QuestionSettled { call, .. } => {
                    open.take_if(|(asked, _)| *asked == call);
                }
                _ => {}
            }
        }
        Self::of(open?.1)
    }

    /// The question that `event` asks, if any.
    pub fn of(event: &Event) -> Option<Self> {
        let Event {
            fact: Fact::PermissionAsked { .. } | Fact::QuestionAsked { .. },
            content,
            key,
            ..
        } = event
        else {
            return None;
        };
        // Without its details it can still be allowed once or denied, but offers no rule.
        let details = QuestionDetails::decode_or_skip(content).unwrap_or_default();
        Some(Self {
            id: *key,
            subject: content.subject.clone(),
            reasons: content.text.clone(),
            details,
        })
    }
}

impl QuestionDetails {
    pub(crate) fn content(&self, subject: &str, text: String) -> Content {
        self.attach_to(Content { text, ..Content::subject(subject) })
    }
}

impl Payload for QuestionDetails {
    const NAME: &'static str = "question";
}

#[cfg(test)]
mod tests {
    use annals_domain::{Decider, SessionId};

    use super::*;

    #[test]
    fn a_question_stays_open_until_its_own_call_is_settled() {
        let event = |fact| {
            crate::journal::streams::live_event(
                SessionId(uuid::Uuid::nil()),
                Timestamp::default(),
                fact,
                Content::default(),
            )
        };
        let decided = |call: &str| {
            event(Fact::PermissionDecided { call: call.into(), allowed: true, by: Decider::Rule })
        };
        let settled =
            |call: &str| event(Fact::QuestionSettled { call: call.into(), by: Decider::Person });
        for (asked, own) in [
            (Fact::PermissionAsked { call: "a".into() }, decided("a")),
            (Fact::QuestionAsked { call: "a".into() }, settled("a")),
        ] {
            let events = [event(asked), decided("b"), settled("c"), own];
            assert_eq!(Question::left_open(&events[..3]).map(|it| it.id), Some(events[0].key));
            assert!(Question::left_open(&events).is_none());
        }
    }
}
