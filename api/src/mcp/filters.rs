//! The arguments that several tools share.

use annals_domain::{SessionId, text};
use annals_projections::{Filter, calendar::When, sessions};
use chrono::Utc;
use rmcp::schemars::{self, JsonSchema};
use serde::Deserialize;

use super::Record;
use crate::error::{Error, Result};

#[derive(Deserialize, JsonSchema)]
pub(super) struct Filters {
    /// Such as claude-code or codex.
    agent: Option<String>,
    /// A project's name or folder.
    project: Option<String>,
    /// A git branch.
    branch: Option<String>,
    /// Part of a model's name.
    model: Option<String>,
    /// Such as 7d, yesterday or 2026-03-01.
    since: Option<String>,
    /// Like since.
    until: Option<String>,
}

impl Filters {
    pub fn resolve(self, record: &Record) -> Result<Filter> {
        let bounds = |name: &str, given: Option<String>| {
            let when = given.map(|given| given.parse::<When>()).transpose();
            let when = when.map_err(|why| Error::bad_request(format_args!("`{name}`: {why}")));
            when.map(|when| when.map(|when| when.bounds(record.zone, Utc::now())))
        };
        let Self { agent, project, branch, model, since, until } = self;
        let since = bounds("since", since)?.map(|(start, _)| start);
        let until = bounds("until", until)?.map(|(_, end)| end);
        Ok(Filter { agent, project, branch, model, since, until, ..Filter::default() })
    }
}

impl Record {
    pub(super) async fn session(&self, name: &str) -> Result<SessionId> {
        Ok(sessions::find(&self.store, &text::one_line(name, 200)).await?)
    }
}
