//! `annals schedule`.

use annals_agents::{
    RunRegistry,
    schedules::{Routine, Schedule, ScheduleTiming},
};
use annals_api::unattended::{masked, next_due, timing};
use annals_domain::text;
use annals_projections::calendar::Zone;
use chrono::Utc;
use clap::ArgGroup;

use super::{choosing::Choosing, keyboard, refuse_agents, runs, steer};
use crate::{
    app::App,
    error::{Error, Result},
    term::{
        Column, Table, format,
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
    Add(Box<Adding>),
    /// Remove a schedule
    #[command(visible_alias = "delete")]
    Remove {
        /// Its name, or the start of its id
        name: String,
    },
}

#[derive(Debug, clap::Args)]
#[command(group = ArgGroup::new("when").required(true))]
pub struct Adding {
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
    /// Send it to this session, and start none
    #[arg(long, conflicts_with_all = CHOICES)]
    session: Option<String>,
    #[command(flatten)]
    choosing: Choosing,
}

pub async fn run(app: &App, command: Option<Command>) -> Result {
    let database = app.open().await?;
    let runs = runs(app, &database.store)?;
    let masker = annals_projections::masker(&database.store, false).await?;
    let (schedule, is_new) = match command.unwrap_or(Command::List) {
        Command::List => {
            return list(
                app,
                runs.schedules().await?.into_iter().map(|it| masked(it, &masker)).collect(),
            );
        }
        Command::Add(given) => (add(app, &runs, *given).await?, true),
        Command::Remove { name } => {
            refuse_agents("change schedules")?;
            (runs.unschedule(&name).await?, false)
        }
    };
    let (schedule, mut out) = (masked(schedule, &masker), app.output());
    if app.options.json {
        return Ok(out.json(&schedule)?);
    }
    let (name, next) = (&schedule.routine.name, next_due(&schedule, app.zone));
    if is_new {
        out.line(PLAIN, format!("Scheduled `{name}`, next due at {next}."))?;
        out.line(FAINT, "It fires while `annals` is running.")?;
    } else {
        out.line(PLAIN, format!("Removed `{name}`."))?;
    }
    Ok(out.finish()?)
}

async fn add(app: &App, runs: &RunRegistry, mut given: Adding) -> Result<Schedule> {
    refuse_agents("change schedules")?;
    let zone = given.zone.unwrap_or(app.zone);
    let (name, timing) = match (given.cron, &given.words[..]) {
        (Some(line), [_, _, ..]) => {
            (given.words.remove(0), ScheduleTiming::Cron { line, zone: zone.to_string() })
        }
        (Some(_), _) => {
            return Err(Error::Usage(
                "give a name and then the prompt: annals schedule add NAME --cron LINE PROMPT"
                    .into(),
            ));
        }
        (None, _) => {
            let at = zone.upcoming(&given.at.unwrap_or_default(), Utc::now());
            (
                String::new(),
                ScheduleTiming::Once(at.map_err(|why| Error::Usage(format!("--at: {why}")))?),
            )
        }
    };
    let prompt = if given.words == ["-"] { keyboard::piped()? } else { given.words.join(" ") };
    let session = match &given.session {
        Some(name) => Some(steer::launched(app, runs, name).await?),
        None => None,
    };
    Ok(runs
        .schedule(Routine { name, prompt, timing, choices: given.choosing.into(), session })
        .await?)
}

fn list(app: &App, schedules: Vec<Schedule>) -> Result {
    let mut out = app.output();
    if app.options.json {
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
            (PLAIN, timing(&routine.timing)),
            (PLAIN, next_due(it, app.zone)),
            (PLAIN, target.or(routine.choices.agent.clone()).unwrap_or_default()),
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
