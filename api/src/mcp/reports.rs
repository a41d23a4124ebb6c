//! The tools that look across sessions.

use annals_app::{
    Filters, format, json, limits,
    paging::{Page, cursor, key_of},
    search::{self, SearchQuery},
    sessions::{ListFilters, SessionList},
    usage,
};
use chrono::Utc;
use rmcp::schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Call, CallContext,
    reply::{self, fitting, label, lean},
};
use crate::error::Result;

const SNIPPET_BYTES: usize = 600;

fn more_after(cursor: String) -> String {
    format!("Call again with cursor=\"{cursor}\".")
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Search {
    /// Words in any order, "a phrase", -excluded.
    query: String,
    /// Literal text, newest first.
    exact: Option<bool>,
    /// A regular expression.
    regex: Option<bool>,
    /// Comma-separated: prompts, replies, reasoning, input, output, notices.
    #[serde(rename = "in")]
    scopes: Option<String>,
    /// Only this session.
    session: Option<String>,
    #[serde(flatten)]
    filters: Filters,
    limit: Option<u32>,
    cursor: Option<String>,
}

impl Call for Search {
    const NAME: &str = "search";
    const DESCRIPTION: &str =
        "Find past agent sessions by title, prompts, replies, tool input and output. Best first.";

    async fn answer(self, CallContext { app, reveal }: &CallContext) -> Result<Value> {
        let Self { query, exact, regex, scopes, session, filters, limit, cursor } = self;
        let query = SearchQuery {
            q: Some(query),
            words: exact.map(|exact| !exact),
            regex,
            scopes,
            session,
            reveal: Some(*reveal),
            ..SearchQuery::default()
        }
        .ranked_by_default();
        let limit = reply::limit(limit, if query.is_ranked() { 10 } else { 20 });
        let found = search::find(app, &query, &filters, cursor.as_deref(), limit).await?;
        let all = Vec::from_iter(found.with_sessions());
        let hits = fitting(all.iter().map(|(hit, session)| {
            json!({
                "session": hit.session,
                "title": label(&session.title),
                "agent": label(&session.agent),
                "step": hit.step,
                "at": format::minute(hit.at, app.zone()),
                "in": hit.scope.name(),
                "snippet": reply::shortened(&hit.excerpt.snippet, SNIPPET_BYTES),
                "score": hit.rank.as_ref().map(|rank| rank.score),
                "missing": hit.rank.as_ref().map(|rank| &rank.missing),
            })
        }));
        let last = all[..hits.len()].last().filter(|_| found.more || hits.len() < all.len());
        Ok(reply::page("hits", hits, last.map(|(hit, _)| more_after(search::cursor_after(hit)))))
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct ListSessions {
    /// Part of the title.
    title: Option<String>,
    /// waiting, running, completed, interrupted or failed.
    status: Option<String>,
    pr: Option<String>,
    commit: Option<String>,
    /// A file that it changed.
    file: Option<String>,
    #[serde(flatten)]
    filters: Filters,
    limit: Option<u32>,
    cursor: Option<String>,
}

impl Call for ListSessions {
    const NAME: &str = "list_sessions";
    const DESCRIPTION: &str =
        "List agent sessions, the most recently active first. `total_cost` adds sub-agents.";

    async fn answer(self, CallContext { app, .. }: &CallContext) -> Result<Value> {
        let Self { title, status, pr, commit, file, .. } = self;
        let own = ListFilters { title, status, pr, commit, file, ..ListFilters::default() };
        let page = Page::after(self.cursor.as_deref(), reply::limit(self.limit, 20))?;
        let listing = SessionList::new(app, &self.filters, own).await?.page(page).await?;
        let all = &listing.sessions;
        let sessions = fitting(all.iter().map(|session| {
            json!({
                "session": session.id,
                "title": label(&session.title),
                "agent": label(&session.agent),
                "project": session.project.as_deref().map(label),
                "branch": session.branch.as_deref().map(label),
                "parent": session.parent.map(|(parent, _)| parent),
                "status": session.status(Utc::now()),
                "updated": format::session_time(session, format::minute(session.updated_at, app.zone())),
                "steps": session.steps,
                "cost": format::cost(&session.totals),
                "total_cost": session.with_sub_agents.as_ref().map(format::cost),
                "total_cost_usd": session.whole().cost_usd(),
            })
        }));
        let last =
            all[..sessions.len()].last().filter(|_| listing.more || sessions.len() < all.len());
        Ok(reply::page("sessions", sessions, last.map(|it| more_after(cursor(key_of(it))))))
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Usage {
    /// Comma-separated: hour, block (5h), day (default), week, month, project, branch, model, agent, session.
    by: Option<String>,
    #[serde(flatten)]
    filters: Filters,
    limit: Option<u32>,
    /// Rows to skip.
    offset: Option<u32>,
}

impl Call for Usage {
    const NAME: &str = "usage";
    const DESCRIPTION: &str = "Tokens and cost in US dollars: totals, and a row per group.";

    async fn answer(self, CallContext { app, .. }: &CallContext) -> Result<Value> {
        let offset = self.offset.unwrap_or(0) as usize;
        let rows = usage::Rows::Range { skip: offset, take: reply::limit(self.limit, 40) as usize };
        let by = usage::dimensions(self.by.as_deref())?;
        let usage::Usage { dimensions, report, all_rows: all, .. } =
            usage::report(app, &self.filters, by, rows, usage::Ranking::Own).await?;
        let figures = |totals: &usage::Totals| {
            let mut figures = json!(json::Totals::from(totals));
            figures["unpriced_models"] =
                totals.unpriced_models.iter().take(10).map(|it| label(it)).collect();
            if let Some(fields) = figures.as_object_mut() {
                fields.retain(|name, _| !name.starts_with("sessions_"));
            }
            figures
        };
        let rows = fitting(report.groups.iter().map(|group| {
            let mut row = figures(&group.totals);
            if dimensions.contains(&usage::Dimension::Session) {
                row["total_cost_usd"] = group.whole().cost_usd().into();
            }
            for (name, key) in report.named_keys(&dimensions, Some(group)) {
                row[name] = label(key).into();
            }
            row
        }));
        let next = offset + rows.len();
        let more =
            (next < all).then(|| format!("There are {all} rows. Call again with offset={next}."));
        let mut answer = reply::page("rows", rows, more);
        answer["totals"] = lean(figures(&report.totals));
        Ok(answer)
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Limits {}

impl Call for Limits {
    const NAME: &str = "limits";
    const DESCRIPTION: &str = "How much of each subscription window is used, and when it resets.";

    async fn answer(self, CallContext { app, .. }: &CallContext) -> Result<Value> {
        let all = limits::latest(app).await?;
        Ok(reply::page("limits", fitting(all.iter().map(|limit| json!(limit))), None))
    }
}
