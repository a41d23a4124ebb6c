//! `annals schedule`.

use annals_agents::schedules::{Routine, Schedule};
use annals_app::{
    App, Zone, format,
    schedules::{self, next_due},
};
use annals_domain::text;
use clap::ArgGroup;

use super::{keyboard, options::SessionOptions, refuse_agents};
use crate::{
    context::Cli,
    error::{Error, Result},
    term::{
        Column, Table,
        style::{BAD, FAINT, ID, PLAIN, STRONG},
        tell,
    },
};

/// A follow-up runs as its session last did.
const CHOICES: [&str; 13] = [
    "agent", "team", "org", "folder", "worktree", "mode", "model", "effort", "max_cost", "account",
    "base_url", "add_dir", "timeout",
];

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Show what is scheduled, and when each is next due
    List,
    /// Schedule a routine, or a prompt for one time
    #[command(
        override_usage = "annals schedule add NAME --cron LINE [OPTIONS] PROMPT\n       annals schedule add --at TIME [--session SESSION] [OPTIONS] PROMPT"
    )]
    Add(Box<AddArguments>),
    /// Remove a schedule
    #[command(visible_alias = "delete")]
    Remove {
        /// Its name, or the start of its id
        name: String,
    },
}

#[derive(Debug, clap::Args)]
#[command(group = ArgGroup::new("when").required(true))]
pub struct AddArguments {
    /// With --cron, a name and then the prompt; with --at, the prompt. `-` reads it from standard input
    #[arg(value_name = "WORDS", required = true)]
    words: Vec<String>,
    /// Minute, hour, day, month and weekday, such as "30 9 * * mon-fri"
    #[arg(long, value_name = "LINE", group = "when")]
    cron: Option<String>,
    /// One time, such as 2h, 17:30, "tomorrow 09:00" or 2026-03-01T14:30
    #[arg(long, value_name = "TIME", group = "when")]
    at: Option<String>,
    /// The time zone of that line or time, if not that of your reports
    #[arg(long, allow_hyphen_values = true)]
    zone: Option<Zone>,
    /// Send it to this session instead of starting a new one
    #[arg(long, conflicts_with_all = CHOICES)]
    session: Option<String>,
    #[command(flatten)]
    options: SessionOptions,
}

pub async fn run(cli: &Cli, command: Option<Command>) -> Result {
    let app = &cli.open().await?;
    let (schedule, is_new) = match command.unwrap_or(Command::List) {
        Command::List => return list(cli, schedules::list(app).await?),
        Command::Add(given) => (add(app, *given).await?, true),
        Command::Remove { name } => {
            refuse_agents("change schedules")?;
            (schedules::remove(app, &name).await?, false)
        }
    };
    let mut out = cli.output();
    if cli.options.json {
        return Ok(out.json(&schedule)?);
    }
    let (name, next) = (&schedule.routine.name, next_due(&schedule, cli.home.zone));
    if is_new {
        out.line(PLAIN, format!("Scheduled `{name}`, next due at {next}."))?;
        out.line(FAINT, "It fires while `annals` is running.")?;
    } else {
        out.line(PLAIN, format!("Removed `{name}`."))?;
    }
    Ok(out.finish()?)
}

async fn add(app: &App, mut given: AddArguments) -> Result<Schedule> {
    refuse_agents("change schedules")?;
    let name = match (&given.cron, &given.words[..]) {
        (None, _) => String::new(),
        (Some(_), [_, _, ..]) => given.words.remove(0),
        (Some(_), _) => {
            return Err(Error::Usage(
                "give a name and then the prompt: annals schedule add NAME --cron LINE PROMPT"
                    .into(),
            ));
        }
    };
    let timing =
        schedules::timing(given.cron, given.at.as_deref(), given.zone.unwrap_or(app.zone()))?;
    let prompt = if given.words == ["-"] { keyboard::piped()? } else { given.words.join(" ") };
    let routine = Routine { name, prompt, timing, options: given.options.into(), session: None };
    Ok(schedules::add(app, routine, given.session.as_deref()).await?)
}

fn list(cli: &Cli, schedules: Vec<Schedule>) -> Result {
    let mut out = cli.output();
    if cli.options.json {
        return Ok(out.json(&schedules)?);
    }
    if schedules.is_empty() {
        tell("Nothing is scheduled. `annals schedule add NAME --cron LINE PROMPT` adds a routine.");
        return Ok(());
    }
    let mut table = Table::new([
        Column::text("Id"),
        Column::text("Name").shrinks_to(12),
        Column::text("When"),
        Column::text("Next"),
        Column::text("Runs").expendable(1),
        Column::text("Last").expendable(0),
        Column::text("Prompt").shrinks_to(16),
    ]);
    for it in &schedules {
        let routine = &it.routine;
        let target = routine.session.map(|session| format!("in {}", format::short_id(session)));
        table.row([
            (ID, format!("{:.8}", it.id.to_string())),
            (STRONG, routine.name.clone()),
            (PLAIN, schedules::describe(&routine.timing)),
            (PLAIN, next_due(it, cli.home.zone)),
            (PLAIN, target.or(routine.options.agent.clone()).unwrap_or_default()),
            (ID, it.last_session.map(format::short_id).unwrap_or_default()),
            (FAINT, text::one_line(&routine.prompt, 80)),
        ]);
    }
    table.write(&mut out)?;
    for it in &schedules {
        if let Some(fault) = &it.last_fault {
            out.put(BAD, format!("`{}` did not run: ", it.routine.name))?.line(PLAIN, fault)?;
        }
    }
    Ok(out.finish()?)
}
