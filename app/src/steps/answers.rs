//! How a question or plan of the built-in agent was answered, which is shown on its tool call.

use std::collections::HashMap;

use annals_domain::{Decider, Fact, gate::Mode};
use annals_eventstore::Store;
use annals_projections::{agents, sessions::Session};
use serde::Serialize;
use utoipa::ToSchema;

use crate::Result;

/// The answers to a session's questions and plans, by the call that asked.
#[derive(Clone, Default)]
pub struct Answers {
    calls: HashMap<String, (Decider, Option<Mode>)>,
    last: String,
}

/// How the question or plan of one call was answered.
#[derive(Serialize, ToSchema)]
pub struct Settlement {
    /// `person`, or `rule` if their time ran out.
    #[schema(value_type = String)]
    by: Decider,
    /// The mode that an approved plan led to.
    #[schema(value_type = Option<String>)]
    mode: Option<Mode>,
    /// Whether a plan was approved automatically.
    auto_approved: bool,
}

impl Answers {
    pub(crate) async fn load(store: &Store, session: Option<&Session>) -> Result<Self> {
        let mut answers = Self::default();
        if let Some(session) = session.filter(|it| annals_domain::agent::is_built_in(&it.agent)) {
            agents::question_outcomes(store, session.id)
                .await?
                .iter()
                .for_each(|fact| answers.note(fact));
        }
        Ok(answers)
    }

    pub(crate) fn settlement(&self, call: &str) -> Option<Settlement> {
        let (by, mode) = *self.calls.get(call)?;
        Some(Settlement { by, mode, auto_approved: by == Decider::Rule && mode.is_some() })
    }

    /// Takes in the next fact. The mode only changes when a plan has just been approved.
    pub fn note(&mut self, fact: &Fact) {
        match fact {
            Fact::QuestionSettled { call, by } => {
                self.calls.insert(call.clone(), (*by, None));
                self.last.clone_from(call);
            }
            Fact::ModeChanged { mode } => {
                self.calls.entry(self.last.clone()).and_modify(|it| it.1 = Some(*mode));
            }
            _ => {}
        }
    }

    /// What to say of `call`, and whether it happened automatically.
    pub fn remark(&self, call: &str, person: &str) -> Option<(String, bool)> {
        let (by, mode) = *self.calls.get(call)?;
        let words = match (by, mode.map(Mode::name)) {
            (Decider::Person, Some(mode)) => format!("{person} approved; now in {mode} mode"),
            (Decider::Rule, Some(mode)) => format!("auto-approved; now in {mode} mode"),
            (Decider::Person, None) => format!("{person} answered"),
            (Decider::Rule, None) => "not answered".into(),
        };
        Some((words, by == Decider::Rule))
    }
}
