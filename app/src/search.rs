//! Finding text in sessions.

use annals_projections::{
    erasure,
    search::{self, Pattern, Query, RankedQuery, Words},
};
use serde::{Deserialize, Serialize};
use utoipa::IntoParams;

use crate::{
    App, Error, Filters, Result,
    context::Freshness,
    paging::{self, Page},
    parse_names,
};

pub use annals_projections::search::{Excerpt, Hit, Rank, Scope, SearchResults};

const RANK_CURSOR: &str = "rank_";

/// What to look for.
#[derive(Clone, Default, Deserialize, Serialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct SearchQuery {
    /// The text.
    pub q: Option<String>,
    /// Whether it is words, to be found in any order and form. Sessions then come best first, and
    /// `limit` counts them. `"Quotes"` make a phrase, and `-word` excludes.
    pub words: Option<bool>,
    /// Whether the last of the words may be unfinished.
    pub typing: Option<bool>,
    /// Whether it is a regular expression.
    pub regex: Option<bool>,
    /// Whether upper case differs from lower.
    pub case_sensitive: Option<bool>,
    /// Where to look, separated by commas: prompts, replies, reasoning, input, output, notices.
    #[serde(rename = "in")]
    pub scopes: Option<String>,
    /// Only this session, inherited steps included.
    pub session: Option<String>,
    /// Whether an exact search of `session` takes in its sub-agents.
    pub sub_agents: Option<bool>,
    /// The number of lines to give on either side of a match.
    pub context: Option<u16>,
    /// Whether to leave secrets unmasked.
    pub reveal: Option<bool>,
}

impl SearchQuery {
    /// The same as a search for words, unless it asks for what only an exact search does.
    pub fn ranked_by_default(self) -> Self {
        let is_exact = self.needs_exact() || self.words == Some(false);
        Self { words: Some(!is_exact), ..self }
    }

    /// Whether it is a search for words.
    pub fn is_ranked(&self) -> bool {
        self.words == Some(true)
    }

    fn needs_exact(&self) -> bool {
        [self.regex, self.case_sensitive, self.sub_agents].contains(&Some(true))
    }
}

/// The steps that match: newest first, or for words, by session and best first. `cursor` is from
/// [`cursor_after`], and a `limit` of 0 means all.
pub async fn find(
    app: &App,
    query: &SearchQuery,
    filters: &Filters,
    cursor: Option<&str>,
    limit: u32,
) -> Result<SearchResults> {
    let text = query.q.as_deref().unwrap_or_default();
    let scopes = parse_names("in", query.scopes.as_deref(), &Scope::ALL, Scope::name)?;
    let (context_lines, reveal) = (query.context.unwrap_or(0).into(), query.reveal == Some(true));
    let filter = filters.resolve_within(app, Freshness::Recent, query.session.as_deref());
    let found = if query.is_ranked() {
        if query.needs_exact() {
            return Err(Error::invalid(
                "`regex`, `case_sensitive` and `sub_agents` are for an exact search. Leave them out, or `words`",
            ));
        }
        let words = Words::new(text, query.typing == Some(true))?;
        let skip = cursor.map_or(Some(0), |it| it.strip_prefix(RANK_CURSOR)?.parse().ok());
        let (skip, limit) = (skip.ok_or_else(paging::wrong_cursor)?, Page::first(limit).limit);
        let filter = filter.await?;
        let ranked = RankedQuery { words, scopes, filter, context_lines, skip, limit, reveal };
        search::rank(&app.log, &ranked).await?
    } else {
        let pattern =
            Pattern::new(text, query.regex == Some(true), query.case_sensitive == Some(true))?;
        let (Page { after, limit }, filter) = (Page::after(cursor, limit)?, filter.await?);
        let exact = Query { pattern, scopes, filter, context_lines, limit, after, reveal };
        find_exactly(app, exact, query.sub_agents == Some(true)).await?
    };
    app.with_folders_masked(found).await
}

async fn find_exactly(app: &App, mut query: Query, with_sub_agents: bool) -> Result<SearchResults> {
    let mut found = search::search(&app.log, &query).await?;
    if let Some(session) = query.filter.session.filter(|_| with_sub_agents) {
        for sub_agent in erasure::family(&app.log, session).await?.into_iter().skip(1) {
            query.filter.session = Some(sub_agent);
            found.merge(search::search(&app.log, &query).await?, query.limit);
        }
    }
    Ok(found)
}

/// The cursor for what follows `hit`.
pub fn cursor_after(hit: &Hit) -> String {
    match &hit.rank {
        Some(rank) => format!("{RANK_CURSOR}{}", rank.place),
        None => paging::cursor(hit.key()),
    }
}

/// The cursor for the page after `found`, if there is one.
pub fn next_page(found: &SearchResults) -> Option<String> {
    found.hits.last().filter(|_| found.more).map(cursor_after)
}

/// Says which words the session of `hit` lacks, if any.
pub fn missing_words(hit: &Hit) -> Option<String> {
    let missing = &hit.rank.as_ref()?.missing;
    (!missing.is_empty()).then(|| format!("without {}", missing.join(", ")))
}

/// Whether `text` holds a secret, which a search finds only if it reveals secrets.
pub async fn holds_secret(app: &App, text: &str) -> Result<bool> {
    Ok(app.masker(false).await?.text(text) != text)
}
