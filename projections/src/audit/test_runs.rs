//! The commands whose output reports a run of tests.

use std::collections::HashMap;

use annals_domain::{
    Action, Fact, Position, SessionId, StepNumber, TenantId, Timestamp,
    test_runs::{self, TestOutput, TestResult},
};
use annals_eventstore::{
    Result, Store,
    sql::{self, GenericClient},
};

use super::AuditedCall;
use crate::{
    ledger::Entry,
    recompute::{SessionRows, Table},
};

pub(super) const TEST_RUNS: Table =
    Table { name: "test_runs", part: "position", columns: "step, passed" };

/// Pairs each summary with its command. Inherited runs are kept too, since a replay shows them.
#[derive(Clone, Default)]
pub(super) struct TestRunFold {
    /// The step of each of this session's commands that could run tests, and whether it asks Cargo to.
    commands: HashMap<String, (StepNumber, bool)>,
    runs: Vec<(StepNumber, Position, bool)>,
}

impl TestRunFold {
    pub fn apply(&mut self, entry: &Entry, step: StepNumber) {
        let Some(noted) = entry.audited.as_deref() else { return };
        match &entry.fact {
            Fact::ToolCalled { call, action, .. } => {
                if *action == Action::RunCommand
                    && let Some(command) = AuditedCall::decode(noted)
                    && test_runs::may_run_tests(&command.programs)
                {
                    let is_cargo = test_runs::runs_cargo_tests(&command.subject);
                    self.commands.insert(call.clone(), (step, is_cargo));
                } else {
                    self.commands.remove(call);
                }
            }
            Fact::ToolFinished { call, .. } => {
                if let Some(&(step, is_cargo)) = self.commands.get(call)
                    && (is_cargo || noted != TestOutput::BuildFailed.name())
                {
                    self.runs.push((step, entry.position, noted == TestResult::Passed.name()));
                }
            }
            _ => {}
        }
    }

    pub fn take_settled(&mut self, rows: &mut SessionRows) {
        for (step, position, passed) in self.runs.drain(..) {
            rows.add(&TEST_RUNS, position.0, &[&step, &passed]);
        }
    }
}

/// The test runs of `sessions`, by the position of the event that has the output.
pub(crate) async fn test_results(
    db: &impl GenericClient,
    tenant: TenantId,
    sessions: &[SessionId],
) -> Result<HashMap<Position, TestResult>> {
    let query = "select position, passed from test_runs where tenant = $1 and session = any($2)";
    let rows = sql::query(db, query, &[&tenant, &sessions]).await?.all()?;
    Ok(rows.into_iter().map(|(position, passed)| (position, TestResult::of(passed))).collect())
}

/// A command that ran tests.
#[derive(Clone, Debug)]
pub struct TestRun {
    /// The session that ran it.
    pub session: SessionId,
    /// Its step.
    pub step: StepNumber,
    /// When it began.
    pub at: Timestamp,
    /// Its first 2 kB, unmasked.
    pub command: String,
    /// How the tests ended.
    pub result: TestResult,
}

/// The runs of tests by `sessions` themselves, oldest first.
pub async fn test_runs(store: &Store, sessions: &[SessionId]) -> Result<Vec<TestRun>> {
    let query = "select t.session, t.step, a.at, a.command, bool_and(t.passed) from test_runs t, lateral (
            select at, command from audit_commands a where (a.tenant, a.session, a.step) = (t.tenant, t.session, t.step) limit 1) a
        where t.tenant = $1 and t.session = any($2) group by 1, 2, 3, 4 order by 3, 2";
    let rows = store.query(query, &[&store.tenant(), &sessions]).await?.all()?.into_iter();
    let run = |(session, step, at, command, passed)| TestRun {
        session,
        step,
        at,
        command,
        result: TestResult::of(passed),
    };
    Ok(rows.map(run).collect())
}
