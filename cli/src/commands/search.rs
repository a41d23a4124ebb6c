//! `annals search`.

use std::io;

use annals_api::wire;
use annals_eventstore::Store;
use annals_projections::{
    search::{self, Excerpt, Hit, Pattern, Query},
    sessions::{self, Session},
};
use chrono::Utc;

use crate::{
    app::App,
    args::Search,
    error::Result,
    term::{
        self, Output, format,
        style::{FAINT, ID, MATCH, PLAIN, STRONG, TOOL},
        tell,
    },
};

pub async fn run(app: &App, store: &Store, search: &Search) -> Result {
    let mut query = Query {
        pattern: Pattern::new(&search.text, search.regex, search.case_sensitive)?,
        scopes: search.scopes.clone(),
        filter: search.filters.resolve(app.zone, Utc::now())?,
        context_lines: search.context.into(),
        limit: (search.limit > 0).then_some(search.limit as usize),
        after: None,
        reveal: search.reveal,
    };
    if let Some(name) = &search.session {
        query.filter.session = Some(sessions::find(store, name).await?);
    }
    let found = search::search(store, &query).await?;
    let hits: Vec<_> = found.with_sessions().collect();

    if app.options.json {
        app.output().json(&wire::Hit::all(&found))?;
    } else if let Some((first, _)) = hits.first() {
        let mut out = app.output().paged();
        for run in hits.chunk_by(|(a, _), (b, _)| a.session == b.session) {
            write_run(app, &mut out, run)?;
        }
        let example =
            app.command(&format!("show {} --step {}", format::short_id(first.session), first.step));
        out.line(FAINT, format!("{example} shows a step in full."))?;
        out.finish()?;
    }
    if hits.is_empty() {
        let known = annals_projections::known_secrets(store).await?;
        tell(match search.reveal || known.mask(&search.text) == search.text.as_str() {
            true => "No matches.",
            false => "No matches. That text holds a secret, which only `--reveal` searches.",
        });
    } else if found.more {
        tell(format_args!(
            "Showing the newest {}; there are more. `--limit 0` shows them all.",
            hits.len()
        ));
    }
    Ok(())
}

/// Writes consecutive hits of one session under its heading.
fn write_run(app: &App, out: &mut Output, run: &[(&Hit, &Session)]) -> io::Result<()> {
    const GUTTER: &str = "                  ";
    let (first, session) = run[0];
    let project = format::folder_name(session.project.as_deref().unwrap_or("-"));
    out.put(ID, format::short_id(session.id))?
        .put(STRONG, format!("  {}", term::fit(format::title(session), 60)))?;
    out.line(
        FAINT,
        format!("  {} · {project} · {}", session.agent, format::minute(first.at, app.zone)),
    )?;
    for (hit, _) in run {
        let Excerpt { before, snippet, matched, after } = &hit.excerpt;
        before.iter().try_for_each(|line| out.line(FAINT, format!("{GUTTER}{line}")))?;
        out.put(FAINT, format!("{:>6} ", hit.step))?
            .put(TOOL, format!("{:<11}", hit.scope.name()))?;
        out.put(PLAIN, &snippet[..matched.start])?;
        out.put(MATCH, snippet[matched.clone()].replace('\n', &format!("\n{GUTTER}")))?;
        out.line(PLAIN, &snippet[matched.end..])?;
        after.iter().try_for_each(|line| out.line(FAINT, format!("{GUTTER}{line}")))?;
    }
    out.end_line()
}
