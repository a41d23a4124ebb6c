//! `annals org`.

use std::path::{Path, PathBuf};

use annals_agents::teamwork::org;
use annals_app::{
    App, ErrorKind, format,
    runs::{self, Target},
    sessions,
    workers::{self, AgentTree},
};
use annals_domain::SessionId;
use chrono::Utc;
use serde_json::json;

use super::{keyboard::Keyboard, options::PromptOptions, real_folder, view::View};
use crate::{
    commands::list::status_style,
    context::Cli,
    error::{Error, Result},
    term::{
        Column, Table,
        style::{FAINT, GOOD, ID, PLAIN, STRONG, WARN},
        tell,
    },
};

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Write the files that an org's members share. Existing files are kept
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
        /// What it should do next. Without a prompt, an interrupted org continues
        prompt: Vec<String>,
        #[command(flatten)]
        run_options: PromptOptions,
        /// If it is running, queue the prompt for it
        #[arg(long)]
        queue: bool,
        /// With no terminal, let questions wait for the pages or `annals agents answer`
        #[arg(long)]
        wait: bool,
    },
}

pub async fn run(cli: &Cli, command: Option<Command>) -> Result {
    if let Some(Command::Init { folder, name, mission }) = &command {
        return init(
            cli,
            folder.as_deref().unwrap_or(Path::new(".")),
            name.as_deref(),
            mission.as_deref(),
        );
    }
    let app = &cli.open().await?;
    app.runs()?.recover().await?;
    match command {
        Some(Command::Show { org }) => show(cli, app, root(app, &org).await?).await,
        Some(Command::Resume { org, prompt, run_options, queue, wait }) => {
            let session = runs::launched(app, &root(app, &org).await?.to_string()).await?;
            let (target, prompt) =
                (Target::Resume { session, may_queue: queue }, super::run::prompt(&prompt)?);
            let view = View::new(cli, app, Keyboard::default()).await?;
            super::run::converse(view, app, target, run_options.into(), prompt, wait).await
        }
        _ => list(cli, app).await,
    }
}

async fn root(app: &App, name: &str) -> Result<SessionId> {
    if let Some(org) = workers::find_org(app, name).await? {
        return Ok(org.root);
    }
    sessions::find(app, name).await.map_err(|error| match error.kind {
        ErrorKind::NotFound => {
            Error::Failed(format!("there is no org `{name}`. `annals org list` shows them"))
        }
        _ => error.into(),
    })
}

fn init(cli: &Cli, folder: &Path, name: Option<&str>, mission: Option<&str>) -> Result {
    let real = real_folder(folder)?;
    let usual = real.file_name().unwrap_or_default().to_string_lossy();
    let name = name.unwrap_or(&usual).trim();
    if name.is_empty() {
        return Err(Error::Usage("give the org a name, with --name".into()));
    }
    let (written, mut out) = (org::init(&real, name, mission)?, cli.output());
    let written = Vec::from_iter(written.iter().map(|file| file.to_string_lossy()));
    if cli.options.json {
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

async fn list(cli: &Cli, app: &App) -> Result {
    let (trees, now) = (AgentTree::of_orgs(app).await?, Utc::now());
    let mut out = cli.output();
    if cli.options.json {
        return Ok(out.json(&Vec::from_iter(trees.into_iter().map(|tree| tree.report(now))))?);
    }
    if trees.is_empty() {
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
    for (tree, org) in trees.iter().filter_map(|tree| Some((tree, tree.org.as_ref()?))) {
        table.row([
            (STRONG, org.name.clone()),
            (ID, format::short_id(org.root)),
            (PLAIN, tree.state(now)),
            (PLAIN, format::count(org.members.len() + 1)),
            (PLAIN, format::cost(&tree.totals)),
            (FAINT, format::minute(org.created_at, cli.home.zone)),
        ]);
    }
    table.write(&mut out)?;
    Ok(out.finish()?)
}

async fn show(cli: &Cli, app: &App, root: SessionId) -> Result {
    let (now, mut out) = (Utc::now(), cli.output());
    let tree = AgentTree::of(app, root).await?;
    if cli.options.json {
        return Ok(out.json(&tree.report(now))?);
    }
    let figures =
        [tree.state(now), format::counted(tree.members.len(), "agent"), format::cost(&tree.totals)];
    out.put(STRONG, tree.title())?.line(FAINT, format!("  {}", figures.join(" · ")))?;
    let mut table = Table::new([
        Column::text("Member"),
        Column::text("Session"),
        Column::text("Agent").expendable(1),
        Column::text("State"),
        Column::number("Tokens").expendable(0),
        Column::number("Cost"),
        Column::text("Task").shrinks_to(16),
    ]);
    let depths = Vec::from_iter(tree.members.iter().map(|it| it.depth));
    for (it, branch) in tree.members.iter().zip(format::tree_lines(&depths)) {
        let mark = if tree.org.is_some() && !it.in_org { " (not in the org)" } else { "" };
        let style = if it.question.is_some() { WARN } else { status_style(it.session.status(now)) };
        table.row([
            (PLAIN, format!("{branch}{}{mark}", it.name)),
            (ID, format::short_id(it.session.id)),
            (PLAIN, it.agent.clone()),
            (style, it.state(now)),
            (PLAIN, format::tokens(&it.session.totals)),
            (PLAIN, format::session_cost(&it.session.totals, it.session.with_sub_agents.as_ref())),
            (FAINT, format::title(&it.session).into()),
        ]);
    }
    table.write(&mut out)?;
    Ok(out.finish()?)
}
