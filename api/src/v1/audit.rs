//! The audit, as JSON a page at a time, or whole as CSV.

use annals_app::{
    Filters,
    audit::{self, AuditQuery},
    json::{Command, FileUse, Secret, Tabular, csv},
    paging::{Page, cursor},
    parse_names,
};
use axum::{
    Json,
    extract::Path,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::Paged;
use crate::{
    RequestApp,
    error::Result,
    params::{Paging, Params},
};

pub(super) fn shared() -> OpenApiRouter {
    OpenApiRouter::new().routes(routes!(commands)).routes(routes!(files)).routes(routes!(secrets))
}

pub(super) fn local() -> OpenApiRouter {
    OpenApiRouter::new().routes(routes!(dismiss, undismiss))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Format {
    /// `csv` gives every row at once, as a download.
    format: Option<String>,
}

impl Format {
    fn is_csv(&self) -> Result<bool> {
        Ok(parse_names("format", self.format.as_deref(), &["json", "csv"], |name| name)? == ["csv"])
    }

    fn page(&self, paging: &Paging) -> Result<Page> {
        if self.is_csv()? { Ok(Page::default()) } else { paging.page(100) }
    }

    fn answer<T: Tabular>(
        &self,
        name: &str,
        items: Vec<impl Into<T>>,
        next: Option<String>,
    ) -> Result<Response> {
        let items = items.into_iter().map(Into::<T>::into);
        if !self.is_csv()? {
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
#[utoipa::path(get, path = "/audit/commands", operation_id = "audit_commands", params(AuditQuery, Format, Filters, Paging),
    responses((status = OK, body = Paged<Command>)))]
async fn commands(
    app: RequestApp,
    Params(query): Params<AuditQuery>,
    Params(format): Params<Format>,
    Params(filters): Params<Filters>,
    Params(paging): Params<Paging>,
) -> Result<Response> {
    let found = audit::commands(&app, &query, &filters, format.page(&paging)?).await?;
    format.answer::<Command>("commands", found.items, found.next.map(cursor))
}

/// The files that agents read and wrote, newest first.
#[utoipa::path(get, path = "/audit/files", operation_id = "audit_files", params(AuditQuery, Format, Filters, Paging),
    responses((status = OK, body = Paged<FileUse>)))]
async fn files(
    app: RequestApp,
    Params(query): Params<AuditQuery>,
    Params(format): Params<Format>,
    Params(filters): Params<Filters>,
    Params(paging): Params<Paging>,
) -> Result<Response> {
    let found = audit::files(&app, &query, &filters, format.page(&paging)?).await?;
    format.answer::<FileUse>("files", found.items, found.next.map(cursor))
}

/// The secrets in the record, always masked, the last seen first.
#[utoipa::path(get, path = "/audit/secrets", operation_id = "audit_secrets", params(AuditQuery, Format, Filters, Paging),
    responses((status = OK, body = Paged<Secret>)))]
async fn secrets(
    app: RequestApp,
    Params(query): Params<AuditQuery>,
    Params(format): Params<Format>,
    Params(filters): Params<Filters>,
    Params(paging): Params<Paging>,
) -> Result<Response> {
    let (all, _) = audit::secrets(&app, &query, &filters).await?;
    let (skipped, limit) =
        (paging.skipped()? as usize, paging.limit.map(|limit| paging.limit(limit)).transpose()?);
    let end = limit.map_or(all.len(), |limit| skipped + limit as usize);
    let next = (end < all.len()).then(|| end.to_string());
    format.answer::<Secret>("secrets", all.into_iter().take(end).skip(skipped).collect(), next)
}

/// Takes a secret off the list. It stays masked.
#[utoipa::path(put, path = "/audit/secrets/{secret}/dismissal", operation_id = "dismiss_secret", params(("secret" = String, Path)),
    responses((status = NO_CONTENT)))]
async fn dismiss(app: RequestApp, Path(id): Path<String>) -> Result<StatusCode> {
    audit::set_dismissed(&app, &id, true).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Puts it back on the list.
#[utoipa::path(delete, path = "/audit/secrets/{secret}/dismissal", operation_id = "undismiss_secret", params(("secret" = String, Path)),
    responses((status = NO_CONTENT)))]
async fn undismiss(app: RequestApp, Path(id): Path<String>) -> Result<StatusCode> {
    audit::set_dismissed(&app, &id, false).await?;
    Ok(StatusCode::NO_CONTENT)
}
