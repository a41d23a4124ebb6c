//! `annals presence`.

use annals_app::{format, presence, schedules};
use annals_domain::agent::Presence;
use chrono::{TimeDelta, Utc};

use super::{options::seconds, refuse_agents};
use crate::{
    args::one_of,
    context::Cli,
    error::{Error, Result},
    term::style::{FAINT, PLAIN},
};

const MAX_ABSENCE_SECONDS: u64 = 366 * 86_400;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// Your presence. If left out, the current one is shown
    #[arg(value_parser = one_of(&Presence::ALL, Presence::name), ignore_case = true)]
    presence: Option<Presence>,
    /// When you are back, such as 17:30, "tomorrow 09:00" or 2026-03-01T14:30
    #[arg(long, value_name = "TIME", requires = "presence")]
    until: Option<String>,
    /// For how long, such as 45m or 2h
    #[arg(long = "for", value_name = "DURATION", requires = "presence", conflicts_with = "until", value_parser = seconds)]
    span: Option<u64>,
}

pub async fn run(cli: &Cli, given: Arguments) -> Result {
    let now = Utc::now();
    let until = match (&given.until, given.span) {
        (Some(time), _) => Some(schedules::upcoming("--until", time, cli.home.zone)?),
        (_, Some(span @ ..=MAX_ABSENCE_SECONDS)) => Some(now + TimeDelta::seconds(span as i64)),
        (_, Some(_)) => {
            return Err(Error::Usage("--for takes at most a year. Leave it out".into()));
        }
        _ => None,
    };
    let app = &cli.open().await?;
    let report = match given.presence {
        Some(presence) => {
            refuse_agents("say whether you are there")?;
            presence::set(app, presence, until).await?
        }
        None => presence::get(app).await?,
    };
    let mut out = cli.output();
    if cli.options.json {
        return Ok(out.json(&report)?);
    }
    let back = report.until.map(|at| format!(" until {}", format::minute(at, cli.home.zone)));
    out.line(PLAIN, format!("You are {}{}.", report.presence, back.unwrap_or_default()))?;
    out.line(FAINT, report.summary)?;
    Ok(out.finish()?)
}
