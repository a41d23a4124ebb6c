//! The tools that look across sessions.

use annals_projections::{
    search::{self, Pattern, Query, Scope},
    sessions::{self, Selection},
    usage::{self, Dimension},
};
use chrono::Utc;
use rmcp::schemars::{self, JsonSchema};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Call, Record,
    filters::Filters,
    reply::{self, fitting, lean},
};
use crate::{
    error::Result,
    format,
    params::{self, Page},
    wire,
};

const SNIPPET_BYTES: usize = 600;

fn more_after(key: search::HitKey) -> String {
    format!("Call again with cursor=\"{}\".", params::cursor(key))
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Search {
    /// Literal text; case is ignored.
    query: String,
    /// Take the query as a regular expression.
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
        "Find text in past agent sessions: prompts, replies, tool input and output. Newest first.";

    async fn answer(self, record: &Record) -> Result<Value> {
        let mut query = Query {
            pattern: Pattern::new(&self.query, self.regex == Some(true), false)?,
            scopes: params::names("in", self.scopes.as_deref(), &Scope::ALL, Scope::name)?,
            filter: self.filters.resolve(record)?,
            context_lines: 0,
            limit: Some(reply::limit(self.limit, 20) as usize),
            after: Page { cursor: self.cursor, limit: None }.after()?,
            reveal: record.masker.reveals(),
        };
        if let Some(name) = &self.session {
            query.filter.session = Some(record.session(name).await?);
        }
        let found = search::search(&record.store, &query).await?;
        let all = Vec::from_iter(found.with_sessions());
        let hits = fitting(all.iter().map(|(hit, session)| {
            json!({
                "session": hit.session,
                "title": record.label(&session.title),
                "agent": record.label(&session.agent),
                "step": hit.step,
                "at": format::minute(hit.at, record.zone),
                "in": hit.scope.name(),
                "snippet": reply::shortened(&hit.excerpt.snippet, SNIPPET_BYTES),
            })
        }));
        let last = all[..hits.len()].last().filter(|_| found.more || hits.len() < all.len());
        Ok(reply::page("hits", hits, last.map(|(hit, _)| more_after(hit.key()))))
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct ListSessions {
    /// Part of the title.
    title: Option<String>,
    #[serde(flatten)]
    filters: Filters,
    limit: Option<u32>,
    cursor: Option<String>,
}

impl Call for ListSessions {
    const NAME: &str = "list_sessions";
    const DESCRIPTION: &str = "List agent sessions, the most recently active first.";

    async fn answer(self, record: &Record) -> Result<Value> {
        let selection = Selection {
            filter: self.filters.resolve(record)?,
            title: self.title,
            after: Page { cursor: self.cursor, limit: None }.after()?.map(|(at, id, _)| (at, id)),
            limit: Some(reply::limit(self.limit, 20).into()),
            ..Selection::default()
        };
        let listing = sessions::list(&record.store, &selection, &record.prices).await?;
        let all = &listing.sessions;
        let sessions = fitting(all.iter().map(|session| {
            json!({
                "session": session.id,
                "title": record.label(&session.title),
                "agent": record.label(&session.agent),
                "project": session.project.as_deref().map(|project| record.label(project)),
                "branch": session.branch.as_deref().map(|branch| record.label(branch)),
                "parent": session.parent.map(|(parent, _)| parent),
                "status": session.status(Utc::now()),
                "updated": format::minute(session.updated_at, record.zone),
                "steps": session.steps,
                "cost": format::cost(&session.totals),
            })
        }));
        let last =
            all[..sessions.len()].last().filter(|_| listing.more || sessions.len() < all.len());
        Ok(reply::page("sessions", sessions, last.map(|it| more_after((it.updated_at, it.id, 0)))))
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Usage {
    /// Comma-separated: day (default), week, month, project, branch, model, agent, session.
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

    async fn answer(self, record: &Record) -> Result<Value> {
        let Record { store, prices, zone, .. } = record;
        let by = self.by.as_deref().or(Some("day"));
        let dimensions = params::names("by", by, &Dimension::ALL, Dimension::name)?;
        let filter = self.filters.resolve(record)?;
        let mut report = usage::report(store, &filter, &dimensions, prices, *zone).await?;
        let (all, offset) = (report.groups.len(), self.offset.unwrap_or(0) as usize);
        let wanted = reply::limit(self.limit, 40) as usize;
        report.groups = report.groups.into_iter().skip(offset).take(wanted).collect();
        report.load_sessions(store, &dimensions).await?;

        let figures = |totals: &usage::Totals| {
            let mut figures = json!(wire::Totals::from(totals));
            figures["unpriced_models"] =
                totals.unpriced_models.iter().take(10).map(|it| record.label(it)).collect();
            if let Some(fields) = figures.as_object_mut() {
                fields.retain(|name, _| !name.starts_with("sessions_"));
            }
            figures
        };
        let rows = fitting(report.groups.iter().map(|group| {
            let mut row = figures(&group.totals);
            for (name, key) in report.named_keys(&dimensions, Some(group)) {
                row[name] = record.label(key).into();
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
