//! `annals list`.

use annals_app::{
    App, format,
    history::nothing_recorded,
    json,
    paging::Page,
    sessions::{self, ListFilters, Listing, Session, SessionList, Status},
};
use annals_domain::{Relation, Timestamp};
use chrono::Utc;

use crate::{
    args::List,
    context::Cli,
    error::Result,
    term::{
        Column, Table,
        style::{BAD, FAINT, GOOD, ID, PLAIN, STRONG, Style, WARN},
        tell,
    },
};

pub async fn run(cli: &Cli, app: &App, list: &List) -> Result {
    let now = Utc::now();
    let archived = (list.archived || list.no_archived).then_some(list.archived);
    let own = ListFilters {
        starred: list.starred.then_some(true),
        archived,
        title: None,
        status: list.status.clone(),
        pr: list.pr.clone(),
        commit: list.commit.clone(),
        file: list.file.clone(),
    };
    let by_marks = match own.status {
        _ if own.pr.is_some() || own.commit.is_some() || own.file.is_some() => {
            Some("No recorded session made that change.")
        }
        Some(_) => Some("No session has that status."),
        None => (own != ListFilters::default()).then_some("No session has that mark."),
    };
    let all = SessionList::new(app, &list.filters, own).await?;
    let Listing { sessions, more } = all.page(Page::first(list.limit)).await?;
    if cli.options.json {
        cli.output().json(&Vec::from_iter(
            sessions.iter().map(|session| json::Session::new(session.clone(), now)),
        ))?;
    } else if !sessions.is_empty() {
        let names = sessions::project_names(app).await?;
        let mut out = cli.output().paged();
        table(cli, &sessions, &names, now, out.width).write(&mut out)?;
        out.finish()?;
    }
    if sessions.is_empty() {
        tell(list.filters.explain_empty().or(by_marks).map_or_else(nothing_recorded, Into::into));
    } else if more {
        let total = all.count().await?;
        tell(format_args!(
            "Showing {} of {}. `--limit 0` lists them all.",
            sessions.len(),
            format::counted(total, "session")
        ));
    }
    Ok(())
}

pub fn status_style(status: Status) -> Style {
    match status {
        Status::Waiting => WARN.bold(),
        Status::Running => GOOD.bold(),
        Status::Completed | Status::Empty => FAINT,
        Status::Interrupted => WARN,
        Status::Failed => BAD,
    }
}

fn table(
    cli: &Cli,
    sessions: &[Session],
    names: &format::ProjectNames,
    now: Timestamp,
    width: Option<usize>,
) -> Table {
    let is_narrow = width.is_some_and(|columns| columns < 120);
    let when = if is_narrow { format::brief_time } else { |at, _, zone| format::minute(at, zone) };
    let mut table = Table::new([
        Column::text("id"),
        Column::text("updated").expendable(5),
        Column::text("agent").expendable(3),
        Column::text("project").shrinks_to(8).expendable(4),
        Column::text("status").expendable(2),
        Column::number("prompts").expendable(0),
        Column::number("tokens").expendable(1),
        Column::number("cost"),
        Column::text("title").shrinks_to(22),
    ]);
    for session in sessions {
        let marks = [
            (session.marks.starred, "★ "),
            (matches!(session.parent, Some((_, Relation::SubAgent))), "↳ "),
            (matches!(session.parent, Some((_, Relation::Fork))), "[fork] "),
            (session.marks.archived, "[archived] "),
            (!session.rewrites.is_empty(), "[rewritten] "),
        ];
        let marks: String =
            marks.into_iter().filter_map(|(applies, mark)| applies.then_some(mark)).collect();
        let status = session.status(now);
        let title_style = match (session.marks.archived, session.marks.starred) {
            (true, _) => FAINT,
            (_, true) => STRONG,
            _ => PLAIN,
        };
        table.row([
            (ID, format::short_id(session.id)),
            (PLAIN, format::session_time(session, when(session.updated_at, now, cli.home.zone))),
            (PLAIN, session.agent.clone()),
            (PLAIN, names.of(session.project.as_deref().unwrap_or("-")).into()),
            (status_style(status), format::status(session, now)),
            (PLAIN, format::count(session.totals.prompts)),
            (PLAIN, format::tokens(session.whole())),
            (PLAIN, format::session_cost(&session.totals, session.with_sub_agents.as_ref())),
            (title_style, marks + format::title(session)),
        ]);
    }
    table
}
