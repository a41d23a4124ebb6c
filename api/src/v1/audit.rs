//! The audit, as JSON a page at a time, or whole as CSV.

use annals_domain::policy::Verdict;
use annals_projections::audit::{
    self, DismissalError, FileQuery, OUTCOMES, Query, SeenSecret, outcome_name,
};
use axum::{
    Json, Router,
    extract::Path,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
    routing::{get, put},
};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, OpenApi};

use super::Paged;
use crate::{
    Server, Shared,
    audit::{Command, FileUse, Secret, Tabular, csv},
    error::{Error, Result},
    params::{self, Filters, Page, Params},
};

#[derive(OpenApi)]
#[openapi(paths(commands, files, secrets, dismiss, undismiss))]
pub(super) struct Document;

pub(super) fn routes() -> Router {
    Router::new()
        .route("/audit/commands", get(commands))
        .route("/audit/files", get(files))
        .route("/audit/secrets", get(secrets))
}

/// Those that only a person's own machine has.
pub(super) fn changes() -> Router {
    Router::new().route("/audit/secrets/{secret}/dismissal", put(dismiss).delete(undismiss))
}

#[derive(Clone, Default, Deserialize, Serialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(crate) struct Wanted {
    /// Only this session and its sub-agents.
    pub session: Option<String>,
    /// Only commands that are not simply allowed, or files that are flagged.
    pub risky: Option<bool>,
    /// Only what ended so: ok, failed, refused, interrupted or unknown.
    pub outcome: Option<String>,
    /// Only changes to files, or only reads.
    pub writes: Option<bool>,
    /// Part of the command or path.
    pub q: Option<String>,
    /// Whether to leave secrets unmasked.
    pub reveal: Option<bool>,
    /// Whether to list dismissed secrets too.
    pub all: Option<bool>,
    /// `csv` gives every row at once, as a download.
    pub format: Option<String>,
}

impl Wanted {
    pub async fn query(&self, server: &Server, filters: &Filters, page: &Page) -> Result<Query> {
        let (mut filter, _) = filters.resolve(server)?;
        if let Some(name) = &self.session {
            filter.session = Some(params::session(server, name).await?);
        }
        Ok(Query {
            filter,
            outcome: params::names("outcome", self.outcome.as_deref(), &OUTCOMES, outcome_name)?
                .pop(),
            containing: self.q.clone(),
            limit: (!self.is_csv()?).then_some(page.limit(100)? as usize),
            after: page.after()?,
            reveal: self.reveal == Some(true),
        })
    }

    pub async fn secrets(&self, server: &Server, filters: &Filters) -> Result<Vec<SeenSecret>> {
        let query = self.query(server, filters, &Page::default()).await?;
        let mut seen = audit::secrets(&server.store, &query.filter).await?;
        seen.retain(|secret| !secret.dismissed || self.all == Some(true));
        Ok(seen)
    }

    pub fn least_verdict(&self) -> Verdict {
        if self.risky == Some(true) { Verdict::Ask } else { Verdict::Allow }
    }

    pub fn files(&self) -> FileQuery {
        FileQuery { flagged: self.risky == Some(true), writes: self.writes }
    }

    fn is_csv(&self) -> Result<bool> {
        Ok(params::names("format", self.format.as_deref(), &["json", "csv"], |name| name)?
            == ["csv"])
    }

    fn answer<F, T: From<F> + Tabular>(
        &self,
        name: &str,
        found: audit::Page<F>,
    ) -> Result<Response> {
        let items = found.items.into_iter().map(T::from);
        if !self.is_csv()? {
            let next = found.next.map(params::cursor);
            return Ok(Json(Paged { items: items.collect(), next }).into_response());
        }
        let headers = [
            (header::CONTENT_TYPE, "text/csv; charset=utf-8".into()),
            (header::CONTENT_DISPOSITION, format!("attachment; filename=annals-{name}.csv")),
        ];
        // Excel reads a file without the mark as Latin-1.
        Ok((headers, format!("\u{feff}{}", csv(items))).into_response())
    }
}

/// The shell commands that agents ran or tried, newest first.
#[utoipa::path(get, path = "/audit/commands", operation_id = "audit_commands", params(Wanted, Filters, Page),
    responses((status = OK, body = Paged<Command>), (status = "4XX", body = Error)))]
async fn commands(
    server: Shared,
    Params(wanted): Params<Wanted>,
    Params(filters): Params<Filters>,
    Params(page): Params<Page>,
) -> Result<Response> {
    let (query, policy) = (wanted.query(&server, &filters, &page).await?, server.policy()?);
    let found = audit::commands(&server.store, &query, &policy, wanted.least_verdict()).await?;
    wanted.answer::<_, Command>("commands", found)
}

/// The files that agents read and wrote, newest first.
#[utoipa::path(get, path = "/audit/files", operation_id = "audit_files", params(Wanted, Filters, Page),
    responses((status = OK, body = Paged<FileUse>), (status = "4XX", body = Error)))]
async fn files(
    server: Shared,
    Params(wanted): Params<Wanted>,
    Params(filters): Params<Filters>,
    Params(page): Params<Page>,
) -> Result<Response> {
    let query = wanted.query(&server, &filters, &page).await?;
    wanted.answer::<_, FileUse>("files", audit::files(&server.store, &query, wanted.files()).await?)
}

/// The secrets in the record, always masked, the last seen first.
#[utoipa::path(get, path = "/audit/secrets", operation_id = "audit_secrets", params(Wanted, Filters),
    responses((status = OK, body = Paged<Secret>), (status = "4XX", body = Error)))]
async fn secrets(
    server: Shared,
    Params(wanted): Params<Wanted>,
    Params(filters): Params<Filters>,
) -> Result<Response> {
    let items = wanted.secrets(&server, &filters).await?;
    wanted.answer::<_, Secret>("secrets", audit::Page { items, next: None })
}

/// Takes a secret off the list. It stays masked.
#[utoipa::path(put, path = "/audit/secrets/{secret}/dismissal", operation_id = "dismiss_secret", params(("secret" = String, Path)),
    responses((status = NO_CONTENT), (status = "4XX", body = Error)))]
async fn dismiss(server: Shared, Path(id): Path<String>) -> Result<StatusCode> {
    set_dismissed(&server, &id, true).await
}

/// Puts it back on the list.
#[utoipa::path(delete, path = "/audit/secrets/{secret}/dismissal", operation_id = "undismiss_secret", params(("secret" = String, Path)),
    responses((status = NO_CONTENT), (status = "4XX", body = Error)))]
async fn undismiss(server: Shared, Path(id): Path<String>) -> Result<StatusCode> {
    set_dismissed(&server, &id, false).await
}

async fn set_dismissed(server: &Server, id: &str, dismissed: bool) -> Result<StatusCode> {
    match audit::dismiss_secret(&server.store, id, dismissed).await {
        Ok(()) => Ok(StatusCode::NO_CONTENT),
        Err(DismissalError::Store(error)) => Err(error.into()),
        Err(refusal) => Err(Error::not_found(refusal)),
    }
}
