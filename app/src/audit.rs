//! The commands that agents ran, the files that they touched and the secrets that they saw.

use annals_domain::{policy::Verdict, test_runs::TestResult};
use annals_projections::audit::{self, FileQuery, Query};
use serde::{Deserialize, Serialize};
use utoipa::IntoParams;

use crate::{App, Filters, Result, context::Freshness, paging::Page, parse_names};

pub use annals_projections::audit::{
    AuditedAction, Command, FileUse, OUTCOMES, Page as Findings, SeenSecret, outcome_name,
};

/// What to list. Each list takes the fields that apply to it.
#[derive(Clone, Default, Deserialize, Serialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct AuditQuery {
    /// Only this session and its sub-agents.
    pub session: Option<String>,
    /// Only commands that the policy would ask about or deny, or files that are flagged.
    pub risky: Option<bool>,
    /// Only this outcome: ok, failed, refused, interrupted or unknown.
    pub outcome: Option<String>,
    /// Only changes to files, or only reads.
    pub writes: Option<bool>,
    /// Only deletions of files.
    pub deletes: Option<bool>,
    /// Only commands that ran tests with this result: passed or failed.
    pub tests: Option<String>,
    /// Part of the command or path.
    pub q: Option<String>,
    /// Whether to leave secrets unmasked.
    pub reveal: Option<bool>,
    /// Whether to list dismissed secrets too.
    pub all: Option<bool>,
}

impl AuditQuery {
    async fn resolve(&self, app: &App, filters: &Filters, page: Page) -> Result<Query> {
        Ok(Query {
            outcome: parse_names("outcome", self.outcome.as_deref(), &OUTCOMES, outcome_name)?
                .pop(),
            filter: filters
                .resolve_within(app, Freshness::Complete, self.session.as_deref())
                .await?,
            among: None,
            containing: self.q.clone(),
            limit: page.limit,
            after: page.after,
            reveal: self.reveal == Some(true),
        })
    }
}

/// The shell commands that agents ran or tried, newest first.
pub async fn commands(
    app: &App,
    query: &AuditQuery,
    filters: &Filters,
    page: Page,
) -> Result<Findings<Command>> {
    let least = if query.risky == Some(true) { Verdict::Ask } else { Verdict::Allow };
    let tests =
        parse_names("tests", query.tests.as_deref(), &TestResult::ALL, TestResult::name)?.pop();
    let query = query.resolve(app, filters, page).await?;
    let commands = audit::commands(&app.log, &query, &app.home.policy()?, least, tests).await?;
    app.with_folders_masked(commands).await
}

/// The files that agents read and wrote, newest first.
pub async fn files(
    app: &App,
    query: &AuditQuery,
    filters: &Filters,
    page: Page,
) -> Result<Findings<FileUse>> {
    let which = FileQuery {
        flagged: query.risky == Some(true),
        writes: query.writes,
        deletes: query.deletes == Some(true),
    };
    let files = audit::files(&app.log, &query.resolve(app, filters, page).await?, which).await?;
    app.with_folders_masked(files).await
}

/// The secrets in the record, the last seen first, and how many dismissed ones are left out.
pub async fn secrets(
    app: &App,
    query: &AuditQuery,
    filters: &Filters,
) -> Result<(Vec<SeenSecret>, usize)> {
    let filter = query.resolve(app, filters, Page::default()).await?.filter;
    let mut seen = audit::secrets(&app.log, &filter).await?;
    let all = seen.len();
    seen.retain(|secret| !secret.dismissed || query.all == Some(true));
    let left_out = all - seen.len();
    Ok((app.with_folders_masked(seen).await?, left_out))
}

/// Takes a secret off the list, or puts it back. It stays masked either way.
pub async fn set_dismissed(app: &App, id: &str, dismissed: bool) -> Result {
    Ok(audit::dismiss_secret(app.store(Freshness::Complete).await?, id, dismissed).await?)
}
