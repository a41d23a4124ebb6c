//! `annals usage --outcomes`.

use annals_app::{
    App,
    format::{self, count},
    history::nothing_recorded,
    review::{self, Outcomes, outcome_notes, outcome_summary, share_cost, survival_figures},
};

use crate::{
    args::Usage,
    context::Cli,
    error::Result,
    term::{
        Column, Table,
        style::{FAINT, ID, PLAIN, STRONG},
        tell,
    },
};

pub async fn run(cli: &Cli, app: &App, given: &Usage) -> Result {
    let mut outcomes = review::outcomes(app, &given.filters).await?;
    let (summary, commits) = (outcome_summary(&outcomes), outcomes.commits.len());
    if given.limit > 0 {
        outcomes.commits.truncate(given.limit as usize);
        outcomes.pull_requests.truncate(given.limit as usize);
    }
    if cli.options.json {
        cli.output().json(&outcomes)?;
    } else if outcomes.total.sessions.is_empty() {
        tell(given.filters.explain_empty().map_or_else(nothing_recorded, Into::into));
    } else {
        let mut out = cli.output().paged();
        out.line(STRONG, summary)?;
        let tables = [
            (!outcomes.lines.is_empty()).then(|| line_table(&outcomes)),
            (!outcomes.pull_requests.is_empty()).then(|| pull_request_table(&outcomes)),
            Some(commit_table(&outcomes)),
        ];
        for table in tables.into_iter().flatten() {
            out.end_line()?;
            table.write(&mut out)?;
        }
        out.finish()?;
    }
    if commits > outcomes.commits.len() {
        tell("Showing the costliest rows; the total covers them all. `--limit 0` shows every row.");
    }
    outcome_notes(&outcomes).into_iter().for_each(tell);
    Ok(())
}

fn line_table(outcomes: &Outcomes) -> Table {
    let figures = ["lines written", "committed", "merged", "surviving"].map(Column::number);
    let mut table = Table::new(
        [Column::text("agent"), Column::text("model").shrinks_to(12)].into_iter().chain(figures),
    );
    for it in &outcomes.lines {
        let names = [it.agent.clone(), it.model.clone().unwrap_or("-".into())];
        table.row(names.into_iter().chain(survival_figures(it)).map(|text| (PLAIN, text)));
    }
    table
}

fn pull_request_table(outcomes: &Outcomes) -> Table {
    let figures = ["commits", "sessions", "cost"].map(Column::number);
    let names =
        [Column::text("pull request").shrinks_to(20), Column::text("project").expendable(0)];
    let mut table = Table::new(names.into_iter().chain(figures));
    for it in &outcomes.pull_requests {
        let cells = [
            it.pull_request.clone(),
            project(&it.project),
            count(it.commits),
            count(it.share.sessions.len()),
            share_cost(&it.share),
        ];
        table.row(cells.map(|text| (PLAIN, text)));
    }
    let rest = &outcomes.no_pull_request;
    let cells = [
        "No pull request".into(),
        String::new(),
        String::new(),
        count(rest.sessions.len()),
        share_cost(rest),
    ];
    table.row(cells.map(|text| (FAINT, text)));
    table
}

fn commit_table(outcomes: &Outcomes) -> Table {
    let mut table = Table::new([
        Column::text("commit"),
        Column::text("project").expendable(0),
        Column::text("state").expendable(1),
        Column::number("cost"),
        Column::text("subject").shrinks_to(20),
    ]);
    for it in &outcomes.commits {
        let cells = [
            project(&it.project),
            format::variant(&it.state),
            share_cost(&it.share),
            it.subject.clone(),
        ];
        table.row(
            [(ID, format::short_hash(&it.hash).to_owned())]
                .into_iter()
                .chain(cells.map(|text| (PLAIN, text))),
        );
    }
    for (style, name, share) in
        [(FAINT, "No commit", &outcomes.no_commit), (STRONG, "Total", &outcomes.total)]
    {
        let sessions = format::counted(share.sessions.len(), "session");
        table.row(
            [name.into(), String::new(), String::new(), share_cost(share), sessions]
                .map(|text| (style, text)),
        );
    }
    table
}

fn project(path: &Option<String>) -> String {
    path.as_deref().map_or("-", format::folder_name).into()
}
