//! The state of things.

use annals_domain::Timestamp;
use serde::Serialize;
use utoipa::ToSchema;

use super::{Session, Totals};
use crate::{budgets::BudgetUse, limits::Limit, overview, questions::Asked};

/// What needs you now, and how you are doing.
#[derive(Serialize, ToSchema)]
pub struct Overview {
    /// The longest waiting first.
    waiting: Vec<WaitingSession>,
    running: Vec<RunningSession>,
    /// The last few sessions that ended.
    ended: Vec<Session>,
    limits: Vec<Limit>,
    today: Totals,
    /// Since Monday.
    week: Totals,
    budgets: Vec<BudgetUse>,
}

#[derive(Serialize, ToSchema)]
struct WaitingSession {
    session: Session,
    /// What it asks, if it runs on this machine.
    #[schema(value_type = Vec<Object>)]
    questions: Vec<Asked>,
}

#[derive(Serialize, ToSchema)]
struct RunningSession {
    session: Session,
    /// Its current step, in a line.
    step: String,
}

impl Overview {
    /// `all` as it stands at `now`.
    pub fn new(all: overview::Overview, now: Timestamp) -> Self {
        let overview::Overview { waiting, running, ended, limits, today, week, budgets } = all;
        let json = |session| Session::new(session, now);
        Self {
            waiting: Vec::from_iter(
                waiting
                    .into_iter()
                    .map(|(it, questions)| WaitingSession { session: json(it), questions }),
            ),
            running: Vec::from_iter(
                running.into_iter().map(|(it, step)| RunningSession { session: json(it), step }),
            ),
            ended: ended.into_iter().map(json).collect(),
            limits,
            today: (&today).into(),
            week: (&week).into(),
            budgets,
        }
    }
}
