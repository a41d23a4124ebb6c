//! `annals org`.

use std::path::{Path, PathBuf};

use annals_agents::{RunRegistry, teamwork::org};
use annals_api::crew::Crew;
use annals_domain::SessionId;
use annals_projections::sessions;
use chrono::Utc;
use serde_json::json;

use super::{
    choosing::Manner,
    keyboard::Keyboard,
    real_folder,
    run::{self, Start},
    runs, steer,
    view::View,
};
use crate::{
    app::App,
    commands::list::status_style,
    error::{Error, Result},
    term::{
        Column, Table, format,
        style::{FAINT, GOOD, ID, PLAIN, STRONG, WARN},
        tell,
    },
};

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Write the files by which an org's members work together. Those that exist are kept
    Init {
        /// The project, if not this folder
        folder: Option<PathBuf>,
        /// The org's name, if not the folder's
        #[arg(long)]
        name: Option<String>,
        /// What it is for, to go in MISSION.md
        #[arg(long, value_name = "TEXT")]
        mission: Option<String>,
    },
    /// Show the orgs, newest first
    List,
    /// Show who works under whom, with the state and cost of each
    Show {
        /// Its name or id, or any session that has workers
        org: String,
    },
    /// Continue an org's root session
    Resume {
        /// Its name or id
        org: String,
        /// What it is to do next. Without one, a root that stopped short carries on
        prompt: Vec<String>,
        #[command(flatten)]
        manner: Manner,
        /// If it is running, send this to it all the same
        #[arg(long)]
        queue: bool,
        /// With no terminal, let questions wait for the pages or `annals agents answer`
        #[arg(long)]
        wait: bool,
    },
}

pub async fn run(app: &App, command: Option<Command>) -> Result {
    if let Some(Command::Init { folder, name, mission }) = &command {
        return init(
            app,
            folder.as_deref().unwrap_or(Path::new(".")),
            name.as_deref(),
            mission.as_deref(),
        );
    }
    let database = app.open().await?;
    let runs = runs(app, &database.store)?;
    runs.recover().await?;
    match command {
        Some(Command::Show { org }) => show(app, &runs, root(&runs, &org).await?).await,
        Some(Command::Resume { org, prompt, manner, queue, wait }) => {
            let session =
                steer::launched(app, &runs, &root(&runs, &org).await?.to_string()).await?;
            let (start, prompt) =
                (Start::Resume { session, may_queue: queue }, run::prompt(&prompt)?);
            let view = View::new(app, &runs, Keyboard::default()).await?;
            run::converse(view, &runs, start, manner.into(), prompt, wait).await
        }
        _ => list(app, &runs).await,
    }
}

async fn root(runs: &RunRegistry, name: &str) -> Result<SessionId> {
    let store = &runs.host().store;
    if let Some(org) = org::named(store, name).await? {
        return Ok(org.root);
    }
    sessions::find(store, name).await.map_err(|error| match error {
        sessions::LookupError::Unknown(_) => {
            Error::Failed(format!("there is no org `{name}`. `annals org list` shows them"))
        }
        other => other.into(),
    })
}

fn init(app: &App, folder: &Path, name: Option<&str>, mission: Option<&str>) -> Result {
    let real = real_folder(folder)?;
    let usual = real.file_name().unwrap_or_default().to_string_lossy();
    let name = name.unwrap_or(&usual).trim();
    if name.is_empty() {
        return Err(Error::Usage("give the org a name, with --name".into()));
    }
    let (written, mut out) = (org::init(&real, name, mission)?, app.output());
    let written = Vec::from_iter(written.iter().map(|file| file.to_string_lossy()));
    if app.options.json {
        return Ok(
            out.json(&json!({"name": name, "folder": real.to_string_lossy(), "written": written}))?
        );
    }
    for file in &written {
        out.put(GOOD, "Wrote ")?.line(PLAIN, format::relative(file, real.to_str()))?;
    }
    if written.is_empty() {
        out.line(PLAIN, "Every file is there already, and none was changed.")?;
    }
    out.finish()?;
    tell(format_args!("In that folder, `annals run --org {name:?} PROMPT` founds the org."));
    Ok(())
}

async fn list(app: &App, runs: &RunRegistry) -> Result {
    let (host, now) = (runs.host(), Utc::now());
    let crews = Crew::of_orgs(&host.store, host.device, &app.prices()?).await?;
    let mut out = app.output();
    if app.options.json {
        return Ok(out.json(&Vec::from_iter(crews.into_iter().map(|crew| crew.report(now))))?);
    }
    if crews.is_empty() {
        tell("There are no orgs. `annals run --org NAME PROMPT` founds one.");
        return Ok(());
    }
    let mut table = Table::new([
        Column::text("Org").shrinks_to(16),
        Column::text("Root"),
        Column::text("State"),
        Column::number("Members"),
        Column::number("Cost"),
        Column::text("Founded").expendable(0),
    ]);
    for (crew, org) in crews.iter().filter_map(|crew| Some((crew, crew.org.as_ref()?))) {
        table.row([
            (STRONG, org.name.clone()),
            (ID, format::short_id(org.root)),
            (PLAIN, crew.state(now)),
            (PLAIN, format::count(org.members.len() + 1)),
            (PLAIN, format::cost(&crew.totals)),
            (FAINT, format::minute(org.created_at, app.zone)),
        ]);
    }
    table.write(&mut out)?;
    Ok(out.finish()?)
}

async fn show(app: &App, runs: &RunRegistry, root: SessionId) -> Result {
    let (host, now, mut out) = (runs.host(), Utc::now(), app.output());
    let crew = Crew::of(&host.store, host.device, root, &app.prices()?).await?;
    if app.options.json {
        return Ok(out.json(&crew.report(now))?);
    }
    let figures =
        [crew.state(now), format::counted(crew.members.len(), "agent"), format::cost(&crew.totals)];
    out.put(STRONG, crew.title())?.line(FAINT, format!("  {}", figures.join(" · ")))?;
    let mut table = Table::new([
        Column::text("Member"),
        Column::text("Session"),
        Column::text("Agent").expendable(1),
        Column::text("State"),
        Column::number("Tokens").expendable(0),
        Column::number("Cost"),
        Column::text("Task").shrinks_to(16),
    ]);
    let depths = Vec::from_iter(crew.members.iter().map(|it| it.depth));
    for (it, branch) in crew.members.iter().zip(format::branches(&depths)) {
        let mark = if crew.org.is_some() && !it.in_org { " (not in the org)" } else { "" };
        let style = if it.question.is_some() { WARN } else { status_style(it.session.status(now)) };
        table.row([
            (PLAIN, format!("{branch}{}{mark}", it.name)),
            (ID, format::short_id(it.session.id)),
            (PLAIN, it.agent.clone()),
            (style, it.state(now)),
            (PLAIN, format::tokens(&it.session.totals)),
            (PLAIN, format::cost(&it.session.totals)),
            (FAINT, format::title(&it.session).into()),
        ]);
    }
    table.write(&mut out)?;
    Ok(out.finish()?)
}
