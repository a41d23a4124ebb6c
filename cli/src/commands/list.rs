//! `annals list`.

use annals_api::wire;
use annals_domain::{Relation, Timestamp};
use annals_eventstore::Store;
use annals_ingest::Discovery;
use annals_projections::sessions::{self, Listing, Selection, Session, Status};
use chrono::Utc;

use crate::{
    app::{App, history_locations},
    args::List,
    error::Result,
    term::{
        Column, Table, format,
        style::{BAD, FAINT, GOOD, ID, PLAIN, STRONG, Style, WARN},
        tell,
    },
};

pub async fn run(app: &App, store: &Store, list: &List) -> Result {
    let now = Utc::now();
    let selection = Selection {
        filter: list.filters.resolve(app.zone, now)?,
        starred: list.starred.then_some(true),
        archived: (list.archived || list.no_archived).then_some(list.archived),
        limit: (list.limit > 0).then_some(list.limit.into()),
        ..Selection::default()
    };
    let Listing { sessions, more } = sessions::list(store, &selection, &app.prices()?).await?;

    if app.options.json {
        app.output().json(&Vec::from_iter(
            sessions.iter().map(|session| wire::Session::new(session.clone(), now)),
        ))?;
    } else if !sessions.is_empty() {
        let mut out = app.output().paged();
        table(app, &sessions, now, out.width).write(&mut out)?;
        out.finish()?;
    }
    if sessions.is_empty() {
        let by_marks = (selection.starred.is_some() || selection.archived.is_some())
            .then(|| "No session is so marked.".into());
        tell(list.filters.explain_empty().or(by_marks).unwrap_or_else(nothing_recorded));
    } else if more {
        let total = sessions::count(store, &selection).await?;
        tell(format_args!(
            "Showing {} of {}. `--limit 0` lists them all.",
            sessions.len(),
            format::counted(total, "session")
        ));
    }
    Ok(())
}

pub fn nothing_recorded() -> String {
    match Discovery::in_locations(&history_locations()).files.len() {
        0 => super::import::no_history(),
        files => format!(
            "No sessions are recorded. `annals import` reads the {} on this machine.",
            format::counted(files, "history file")
        ),
    }
}

pub fn status_style(status: Status) -> Style {
    match status {
        Status::Running => GOOD.bold(),
        Status::Completed | Status::Empty => FAINT,
        Status::Interrupted => WARN,
        Status::Failed => BAD,
    }
}

fn table(app: &App, sessions: &[Session], now: Timestamp, width: Option<usize>) -> Table {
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
            (PLAIN, when(session.updated_at, now, app.zone)),
            (PLAIN, session.agent.clone()),
            (PLAIN, format::folder_name(session.project.as_deref().unwrap_or("-")).into()),
            (status_style(status), format::variant(&status)),
            (PLAIN, format::count(session.totals.prompts)),
            (PLAIN, format::tokens(&session.totals)),
            (PLAIN, format::cost(&session.totals)),
            (title_style, marks + format::title(session)),
        ]);
    }
    table
}
