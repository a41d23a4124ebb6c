//! `annals search`.

use std::io::{self, IsTerminal};

use annals_app::{
    App, format, json,
    search::{self, Excerpt, Hit, Scope, SearchQuery, SearchResults},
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

const DEFAULT_STEPS: u32 = 50;
const DEFAULT_SESSIONS: u32 = 10;
const NEAREST_SESSIONS: u32 = 5;
/// An excluded word as short as `-rf` was more likely meant as part of a command.
const MAX_FLAG_BYTES: usize = 3;

pub async fn run(cli: &Cli, app: &App, search: &Search) -> Result {
    let scopes = Vec::from_iter(search.scopes.iter().map(|scope| scope.name())).join(",");
    let is_ranked = search.words || !search.more.is_empty();
    let query = SearchQuery {
        q: Some(text(search)),
        words: Some(is_ranked),
        regex: Some(search.regex),
        case_sensitive: Some(search.case_sensitive),
        scopes: Some(scopes).filter(|it| !it.is_empty()),
        session: search.session.clone(),
        context: Some(search.context),
        reveal: Some(search.reveal),
        ..SearchQuery::default()
    };
    let limit = search.limit.unwrap_or(if is_ranked { DEFAULT_SESSIONS } else { DEFAULT_STEPS });
    let found = search::find(app, &query, &search.filters, None, limit).await?;
    if cli.options.json {
        cli.output().json(&json::Hit::all(&found))?;
    } else {
        print(cli, app, &found).await?;
    }

    let arguments = [&search.text].into_iter().chain(&search.more).map(|word| word.trim());
    let is_flag = |word: &&str| {
        word.len() <= MAX_FLAG_BYTES
            && word.strip_prefix('-').is_some_and(|rest| rest.starts_with(char::is_alphanumeric))
    };
    if let Some(flag) = arguments.filter(|_| is_ranked).find(is_flag) {
        tell(format_args!(
            "`{flag}` leaves out the sessions that have it. To find a command, put all of it in quotes."
        ));
    }
    if found.hits.is_empty() {
        return say_none(cli, app, search, query).await;
    }
    if found.hits.iter().all(|hit| search::missing_words(hit).is_some()) && !found.more {
        tell("No session has all the words. These have the most.");
    }
    if found.more {
        let which = if is_ranked { "best" } else { "newest" };
        tell(format_args!(
            "Showing the {which} {limit}; there are more. `--limit 0` shows them all."
        ));
    }
    Ok(())
}

/// The arguments as one text. The shell took the quotes from a phrase, so they are put back.
fn text(search: &Search) -> String {
    if search.more.is_empty() {
        return search.text.clone();
    }
    let words = [&search.text].into_iter().chain(&search.more).map(|word| {
        let word = word.trim();
        if search.words || !word.contains(char::is_whitespace) || word.contains('"') {
            return word.into();
        }
        match word.strip_prefix('-').filter(|rest| rest.starts_with(char::is_alphanumeric)) {
            Some(phrase) => format!("-\"{phrase}\""),
            None => format!("\"{word}\""),
        }
    });
    Vec::from_iter(words).join(" ")
}

/// Says that nothing matches. At a terminal, an exact search then shows the nearest sessions.
async fn say_none(cli: &Cli, app: &App, search: &Search, query: SearchQuery) -> Result {
    if !search.reveal && search::holds_secret(app, &text(search)).await? {
        tell("No matches. That text holds a secret, which only `--reveal` searches.");
        return Ok(());
    }
    let as_words = SearchQuery { words: None, ..query.clone() }.ranked_by_default();
    let is_read = !cli.options.json && io::stdout().is_terminal();
    if is_read && !query.is_ranked() && as_words.is_ranked()
        // A text such as `-rf` makes no search for words, and the answer stands without one.
        && let Ok(nearest) = search::find(app, &as_words, &search.filters, None, NEAREST_SESSIONS).await
        && !nearest.hits.is_empty()
    {
        tell("No matches for that exact text. The nearest sessions:");
        return print(cli, app, &nearest).await;
    }
    tell("No matches.");
    Ok(())
}

async fn print(cli: &Cli, app: &App, found: &SearchResults) -> Result {
    let hits: Vec<_> = found.with_sessions().collect();
    let Some((first, _)) = hits.first() else { return Ok(()) };
    let names = sessions::project_names(app).await?;
    let mut out = cli.output().paged();
    for run in hits.chunk_by(|(a, _), (b, _)| a.session == b.session) {
        write_run(cli, &mut out, run, &names)?;
    }
    let example = format!("show {} --step {}", format::short_id(first.session), first.step);
    out.line(FAINT, format!("{} shows a step in full.", cli.home.command(&example)))?;
    Ok(out.finish()?)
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
    if let Some(missing) = search::missing_words(first) {
        out.line(FAINT, format!("{GUTTER}({missing})"))?;
    }
    for (hit, _) in run {
        let Excerpt { before, after, .. } = &hit.excerpt;
        before.iter().try_for_each(|line| out.line(FAINT, format!("{GUTTER}{line}")))?;
        let step = if hit.scope == Scope::Title { String::new() } else { hit.step.to_string() };
        out.put(FAINT, format!("{step:>6} "))?.put(TOOL, format!("{:<11}", hit.scope.name()))?;
        for (piece, is_match) in hit.excerpt.pieces() {
            let style = if is_match { MATCH } else { PLAIN };
            out.put(style, piece.replace('\n', &format!("\n{GUTTER}")))?;
        }
        out.end_line()?;
        after.iter().try_for_each(|line| out.line(FAINT, format!("{GUTTER}{line}")))?;
    }
    out.end_line()
}
