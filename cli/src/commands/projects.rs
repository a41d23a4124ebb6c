//! `annals projects`.

use annals_api::wire;
use annals_eventstore::Store;
use annals_projections::sessions::{self, Project};
use chrono::Utc;

use super::list::nothing_recorded;
use crate::{
    app::App,
    args::Filters,
    error::Result,
    term::{
        Column, Table, format,
        style::{FAINT, PLAIN, STRONG},
        tell,
    },
};

#[derive(Debug, clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    filters: Filters,
}

pub async fn run(app: &App, store: &Store, Arguments { filters }: &Arguments) -> Result {
    let filter = filters.resolve(app.zone, Utc::now())?;
    let projects = sessions::projects(store, &filter, &app.prices()?, app.zone).await?;
    if app.options.json {
        app.output().json(&Vec::from_iter(projects.iter().map(wire::Project::from)))?;
    } else if !projects.is_empty() {
        table(app, &projects).print(app.output())?;
    }
    if projects.is_empty() {
        let has_sessions = sessions::count(store, &Default::default()).await? > 0;
        let no_folder = has_sessions.then(|| "No session says which folder it worked in.".into());
        tell(filters.explain_empty().or(no_folder).unwrap_or_else(nothing_recorded));
    }
    Ok(())
}

fn table(app: &App, projects: &[Project]) -> Table {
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
            (STRONG, format::folder_name(&project.path).into()),
            (PLAIN, format::minute(project.updated_at, app.zone)),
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
