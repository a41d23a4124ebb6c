//! What came of the built-in agent's questions. That is no step, so it is told with the call.

use std::collections::HashMap;

use annals_domain::{Decider, Fact, gate::Mode};
use annals_eventstore::{Result, Store};
use annals_projections::{agents, sessions::Session};

/// By the call that asked.
#[derive(Default)]
pub struct Settled {
    calls: HashMap<String, (Decider, Option<Mode>)>,
    last: String,
}

impl Settled {
    /// Those of `session`.
    pub async fn load(store: &Store, session: &Session) -> Result<Self> {
        let mut settled = Self::default();
        if annals_domain::agent::is_own(&session.agent) {
            agents::settlements(store, session.id)
                .await?
                .iter()
                .for_each(|fact| settled.note(fact));
        }
        Ok(settled)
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
