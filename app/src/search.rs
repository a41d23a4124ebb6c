//! Finding text in sessions.

use annals_projections::search::{self, Pattern, Query};
use serde::{Deserialize, Serialize};
use utoipa::IntoParams;

use crate::{App, Filters, Result, context::Freshness, paging::Page, parse_names};

pub use annals_projections::search::{Excerpt, Hit, Scope, SearchResults};

/// What to look for.
#[derive(Clone, Default, Deserialize, Serialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct SearchQuery {
    /// The text.
    pub q: Option<String>,
    /// Whether it is a regular expression.
    pub regex: Option<bool>,
    /// Whether upper case differs from lower.
    pub case_sensitive: Option<bool>,
    /// Where to look, separated by commas: prompts, replies, reasoning, input, output, notices.
    #[serde(rename = "in")]
    pub scopes: Option<String>,
    /// Only this session, inherited steps included.
    pub session: Option<String>,
    /// The number of lines to give on either side of a match.
    pub context: Option<u16>,
    /// Whether to leave secrets unmasked.
    pub reveal: Option<bool>,
}

/// The steps that match, newest first.
pub async fn find(
    app: &App,
    query: &SearchQuery,
    filters: &Filters,
    page: Page,
) -> Result<SearchResults> {
    let text = query.q.as_deref().unwrap_or_default();
    let pattern =
        Pattern::new(text, query.regex == Some(true), query.case_sensitive == Some(true))?;
    let query = Query {
        pattern,
        scopes: parse_names("in", query.scopes.as_deref(), &Scope::ALL, Scope::name)?,
        filter: filters.resolve_within(app, Freshness::Recent, query.session.as_deref()).await?,
        context_lines: query.context.unwrap_or(0).into(),
        limit: page.limit,
        after: page.after,
        reveal: query.reveal == Some(true),
    };
    app.with_folders_masked(search::search(&app.log, &query).await?).await
}

/// Whether `text` holds a secret, which a search finds only if it reveals secrets.
pub async fn holds_secret(app: &App, text: &str) -> Result<bool> {
    Ok(app.masker(false).await?.text(text) != text)
}
