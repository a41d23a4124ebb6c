//! What came of the built-in agent's questions. That is no step, so it is told with the call.

use std::collections::HashMap;

use annals_domain::{Decider, Fact, SessionId, gate::Mode};
use annals_eventstore::{Result, Store};
use annals_projections::{
    agents,
    sessions::{self, Session},
};
use serde::Serialize;
use utoipa::ToSchema;

/// By the call that asked.
#[derive(Clone, Default)]
pub struct Settled {
    calls: HashMap<String, (Decider, Option<Mode>)>,
    last: String,
}

/// What came of the question or the plan that a call put to the person.
#[derive(Serialize, ToSchema)]
pub(crate) struct Settlement {
    /// `person`, or `rule` if their time ran out.
    #[schema(value_type = String)]
    by: Decider,
    /// The mode that an approved plan led to.
    #[schema(value_type = Option<String>)]
    mode: Option<Mode>,
    /// Whether a plan was approved with no person's say.
    auto_approved: bool,
}

impl Settled {
    /// Those of `session`.
    pub async fn load(store: &Store, session: &Session) -> Result<Self> {
        let mut settled = Self::default();
        if annals_domain::agent::is_built_in(&session.agent) {
            agents::settlements(store, session.id)
                .await?
                .iter()
                .for_each(|fact| settled.note(fact));
        }
        Ok(settled)
    }

    /// The same by its id. A sub-agent that was only mentioned has none.
    pub(crate) async fn of(store: &Store, session: SessionId) -> Result<Self> {
        match sessions::cards(store, &[session]).await?.first() {
            Some(card) => Self::load(store, card).await,
            None => Ok(Self::default()),
        }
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

    /// What to say of `call`, and whether that happened with no person's say.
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
