//! `annals projects`.

use annals_app::{
    App, Filters, format,
    history::nothing_recorded,
    json, sessions,
    usage::{self, Project},
};

use crate::{
    context::Cli,
    error::Result,
    term::{
        Column, Table,
        style::{FAINT, PLAIN, STRONG},
        tell,
    },
};

#[derive(Debug, clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    filters: Filters,
}

pub async fn run(cli: &Cli, app: &App, Arguments { filters }: &Arguments) -> Result {
    let projects = usage::projects(app, filters).await?;
    let names = sessions::project_names(app).await?;
    if cli.options.json {
        cli.output()
            .json(&Vec::from_iter(projects.iter().map(|it| json::Project::new(it, &names))))?;
    } else if !projects.is_empty() {
        table(cli, &projects, &names).print(cli.output())?;
    }
    if projects.is_empty() {
        let has_sessions = sessions::latest(app).await?.is_some();
        let no_folder = has_sessions.then_some("No session says which folder it worked in.");
        tell(filters.explain_empty().or(no_folder).map_or_else(nothing_recorded, Into::into));
    }
    Ok(())
}

fn table(cli: &Cli, projects: &[Project], names: &format::ProjectNames) -> Table {
    let mut table = Table::new([
        Column::text("project").shrinks_to(12),
        Column::text("updated").expendable(4),
        Column::number("sessions"),
        Column::number("worktrees").expendable(2),
        Column::number("tokens").expendable(1),
        Column::number("cost"),
        Column::text("agents").shrinks_to(12).expendable(3),
        Column::text("folder").shrinks_to(20).expendable(0),
    ]);
    for project in projects {
        table.row([
            (STRONG, names.of(&project.path).into()),
            (PLAIN, format::minute(project.updated_at, cli.home.zone)),
            (PLAIN, format::count(project.sessions)),
            (PLAIN, format::count(project.worktrees.len())),
            (PLAIN, format::tokens(&project.totals)),
            (PLAIN, format::cost(&project.totals)),
            (PLAIN, project.agents.join(", ")),
            (FAINT, project.path.clone()),
        ]);
    }
    table
}
