//! Searching the record, with its secrets masked.

use std::sync::Arc;

use annals_domain::text;
use annals_projections::search::{self, Pattern, Query, Scope};
use serde::Deserialize;

use super::{
    call::PreparedCall,
    context::ToolContext,
    output::{ToolOutput, ToolResult},
};
use crate::gate::Tool;

const MAX_HITS: usize = 20;
const MAX_TITLE_CHARS: usize = 80;
const MAX_SNIPPET_CHARS: usize = 400;

#[derive(Deserialize)]
pub(super) struct SearchArgs {
    query: String,
    #[serde(default)]
    regex: bool,
}

pub(super) fn search(
    context: Arc<ToolContext>,
    SearchArgs { query: words, regex }: SearchArgs,
) -> ToolResult<PreparedCall> {
    let pattern = Pattern::new(&words, regex, false).map_err(|fault| fault.to_string())?;
    // Ask for extra hits, since those in the agent's own session, which holds the query, are
    // dropped.
    let limit = Some(MAX_HITS * 3);
    let mut query = Query {
        pattern,
        scopes: Scope::ALL.into(),
        filter: Default::default(),
        context_lines: 0,
        limit,
        after: None,
        reveal: false,
    };
    query.filter.project = context
        .config
        .limits
        .workspace_only
        .then(|| format!("={}", context.config.workspace.project.display()));
    Ok(PreparedCall::new(Tool::SearchSessions, &words, async move {
        let store = &context.runtime.host.store;
        let searching = async {
            annals_projections::catch_up(store).await.map_err(|fault| fault.to_string())?;
            let found = search::search(store, &query).await.map_err(|fault| fault.to_string())?;
            let hits = found
                .with_sessions()
                .filter(|(hit, _)| hit.session != context.session)
                .take(MAX_HITS);
            let lines = Vec::from_iter(hits.map(|(hit, session)| {
                let [title, snippet] =
                    [(&session.title, MAX_TITLE_CHARS), (&hit.excerpt.snippet, MAX_SNIPPET_CHARS)]
                        .map(|(it, most)| text::one_line(it, most));
                format!(
                    "{} session {:.8} ({title}), step {}: {snippet}",
                    hit.at.format("%F"),
                    hit.session.to_string(),
                    hit.step
                )
            }));
            Ok(ToolOutput::ok(if lines.is_empty() {
                "Nothing found.".into()
            } else {
                lines.join("\n")
            }))
        };
        context.unless_stopped(searching).await
    }))
}
