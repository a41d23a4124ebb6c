//! `annals search`.

use std::io;

use annals_app::{
    App, format, json,
    paging::Page,
    search::{self, Excerpt, Hit, SearchQuery},
    sessions::{self, Session},
};

use crate::{
    args::Search,
    context::Cli,
    error::Result,
    term::{
        self, Output,
        style::{FAINT, ID, MATCH, PLAIN, STRONG, TOOL},
        tell,
    },
};

pub async fn run(cli: &Cli, app: &App, search: &Search) -> Result {
    let scopes = Vec::from_iter(search.scopes.iter().map(|scope| scope.name())).join(",");
    let query = SearchQuery {
        q: Some(search.text.clone()),
        regex: Some(search.regex),
        case_sensitive: Some(search.case_sensitive),
        scopes: Some(scopes).filter(|it| !it.is_empty()),
        session: search.session.clone(),
        context: Some(search.context),
        reveal: Some(search.reveal),
    };
    let found = search::find(app, &query, &search.filters, Page::first(search.limit)).await?;
    let hits: Vec<_> = found.with_sessions().collect();

    if cli.options.json {
        cli.output().json(&json::Hit::all(&found))?;
    } else if let Some((first, _)) = hits.first() {
        let names = sessions::project_names(app).await?;
        let mut out = cli.output().paged();
        for run in hits.chunk_by(|(a, _), (b, _)| a.session == b.session) {
            write_run(cli, &mut out, run, &names)?;
        }
        let example = cli.home.command(&format!(
            "show {} --step {}",
            format::short_id(first.session),
            first.step
        ));
        out.line(FAINT, format!("{example} shows a step in full."))?;
        out.finish()?;
    }
    if hits.is_empty() {
        tell(match search.reveal || !search::holds_secret(app, &search.text).await? {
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
fn write_run(
    cli: &Cli,
    out: &mut Output,
    run: &[(&Hit, &Session)],
    names: &format::ProjectNames,
) -> io::Result<()> {
    const GUTTER: &str = "                  ";
    let (first, session) = run[0];
    let project = names.of(session.project.as_deref().unwrap_or("-"));
    out.put(ID, format::short_id(session.id))?
        .put(STRONG, format!("  {}", term::fit(format::title(session), 60)))?;
    out.line(
        FAINT,
        format!("  {} · {project} · {}", session.agent, format::minute(first.at, cli.home.zone)),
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
