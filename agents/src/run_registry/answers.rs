//! Which answers suit which questions.

use annals_domain::Content;

use crate::{
    error::{Error, Result},
    journal::{Answer, QuestionDetails, QuestionKind},
    payload::{AnswerDetails, Payload},
    run_config::check_prompt,
};

impl Answer {
    /// Whether it says yes to `question`, and what to record of it, which is nothing of a secret.
    pub(crate) fn for_question(&self, question: &QuestionDetails) -> Result<(bool, Content)> {
        let invalid = |why: &str| Err(Error::Invalid(why.into()));
        let said = |words: &str| check_prompt(words).map(|()| Content::text(words.trim()));
        match (self, question.wants) {
            (Self::Deny, _) => Ok((false, Content::default())),
            (Self::DenyWith(_) | Self::Reply(_), _) if question.takes_no_reason => invalid(
                "this agent cannot be given a reason. Deny the call, and send your words as a follow-up",
            ),
            (Self::DenyWith(_), QuestionKind::Secret) => invalid(
                "a reason would be recorded, so none can be given for refusing a secret. Deny it without one",
            ),
            (Self::DenyWith(words), _) => {
                Ok((false, AnswerDetails { is_final: true }.attach_to(said(words)?)))
            }
            (Self::ApproveWith(words), QuestionKind::Approval) => Ok((true, said(words)?)),
            (Self::ApproveWith(_), QuestionKind::Permission) => invalid(
                "a comment cannot be added when allowing a call. Allow it, and send the comment as a follow-up",
            ),
            (Self::Reply(_), QuestionKind::Secret) => Ok((true, Content::default())),
            (Self::Reply(words), _)
                if !question.parts.is_empty()
                    && words.trim().lines().count() != question.parts.len() =>
            {
                invalid(&format!(
                    "there are {} questions. Give each its answer on a line of its own",
                    question.parts.len()
                ))
            }
            (Self::Reply(words), wants) => Ok((wants == QuestionKind::Reply, said(words)?)),
            (_, QuestionKind::Reply | QuestionKind::Secret) => {
                invalid("this question needs an answer in words. Give one, or deny it")
            }
            (Self::Allow, _) => Ok((true, Content::default())),
            (Self::Always(own), _) => match &question.rule {
                Some(offered) => Ok((
                    true,
                    Content::subject(own.as_ref().map_or(offered.clone(), |it| it.to_string())),
                )),
                None => {
                    invalid("no rule can allow this call from now on. Allow it once, or deny it")
                }
            },
        }
    }
}
