//! Whether a change was tested as it stands.

use std::collections::HashSet;

use annals_domain::{Timestamp, test_runs::TestResult, text};
use annals_projections::audit;
use serde::Serialize;
use utoipa::ToSchema;

use super::{Change, StepId};
use crate::{App, Result};

const MAX_RUNS: usize = 5;
const MAX_COMMAND_CHARS: usize = 200;

/// The tests that a change's sessions ran.
#[derive(Serialize, ToSchema)]
pub struct Tests {
    /// How the change stands.
    pub status: TestStatus,
    /// When an agent last edited it.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub last_edit_at: Option<Timestamp>,
    /// The last run of each command after that: failures first, then the latest. If there is none,
    /// the last before.
    pub runs: Vec<TestRun>,
    /// How many commits came after the last run and add lines that no recorded agent wrote.
    pub later_commits: usize,
}

/// How a change stands with its tests.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum TestStatus {
    /// Tests ran after the last edit, and the last run of each command passed.
    Passed,
    /// The last run of a command came after the last edit, and failed.
    Failed,
    /// Tests ran only before the last edit.
    Stale,
    /// Its sessions ran none that Annals recognises.
    NotRun,
    /// No recorded session is behind it.
    Unknown,
}

/// A command that ran tests.
#[derive(Serialize, ToSchema)]
#[schema(as = ReviewedTestRun)]
pub struct TestRun {
    /// Its step.
    #[serde(flatten)]
    pub id: StepId,
    /// When.
    #[schema(value_type = String, format = DateTime)]
    pub at: Timestamp,
    /// The start of its text.
    pub command: String,
    /// `passed` or `failed`.
    #[schema(value_type = String)]
    pub result: TestResult,
}

pub(super) async fn of(app: &App, change: &Change, reveal: bool) -> Result<Tests> {
    let (mut runs, edits) = tokio::try_join!(
        audit::test_runs(&app.log, &change.members),
        audit::edit_times(&app.log, &change.members),
    )?;
    let ended = change.commits.iter().map(|it| it.at).chain(change.last_edit).max();
    let (earlier, later) =
        edits.split_at(edits.partition_point(|at| ended.is_none_or(|it| *at <= it)));
    let last_edit_at = change.last_edit.or(earlier.last().copied());
    // Once a session edits again after the last commit, it is testing other work.
    runs.retain(|run| later.first().is_none_or(|next| run.at < *next));
    let is_current = |run: &audit::TestRun| Some(run.at) >= last_edit_at;
    let mut seen = HashSet::new();
    let current = runs.iter().rev().take_while(|run| is_current(run));
    let mut shown = Vec::from_iter(current.filter(|run| seen.insert(&run.command)));
    // One test that passes does not mend a suite that failed.
    shown.sort_by_key(|run| run.result == TestResult::Passed);
    let status = match shown.first() {
        Some(run) if run.result == TestResult::Passed => TestStatus::Passed,
        Some(_) => TestStatus::Failed,
        None if change.members.is_empty() => TestStatus::Unknown,
        None if runs.is_empty() => TestStatus::NotRun,
        None => TestStatus::Stale,
    };
    shown.extend(runs.last().filter(|_| status == TestStatus::Stale));
    let later_commits = change.commits.iter().filter(|commit| {
        runs.last().is_some_and(|last| last.at < commit.at)
            && commit.lines.is_some_and(|it| it.other > 0)
    });
    let masker = app.masker(reveal).await?;
    let shown = shown.into_iter().take(MAX_RUNS).map(|run| TestRun {
        id: StepId { session: run.session, step: run.step },
        at: run.at,
        command: text::one_line(&masker.text(&run.command), MAX_COMMAND_CHARS),
        result: run.result,
    });
    Ok(Tests { status, last_edit_at, runs: shown.collect(), later_commits: later_commits.count() })
}
