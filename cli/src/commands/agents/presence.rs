//! `annals presence`.

use annals_agents::presence::presence_status;
use annals_api::unattended::PresenceReport;
use annals_domain::agent::Presence;
use chrono::{TimeDelta, Utc};

use super::{choosing::seconds, refuse_agents, runs};
use crate::{
    app::App,
    args::one_of,
    error::{Error, Result},
    term::{
        format,
        style::{FAINT, PLAIN},
    },
};

const MAX_ABSENCE_SECONDS: u64 = 366 * 86_400;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// Without one, what you last said is shown
    #[arg(value_parser = one_of(&Presence::ALL, Presence::name), ignore_case = true)]
    presence: Option<Presence>,
    /// When you are back, such as 17:30, "tomorrow 09:00" or 2026-03-01T14:30
    #[arg(long, value_name = "TIME", requires = "presence")]
    until: Option<String>,
    /// For how long, such as 45m or 2h
    #[arg(long = "for", value_name = "DURATION", requires = "presence", conflicts_with = "until", value_parser = seconds)]
    span: Option<u64>,
}

pub async fn run(app: &App, given: Arguments) -> Result {
    let now = Utc::now();
    let until = match (&given.until, given.span) {
        (Some(time), _) => Some(
            app.zone.upcoming(time, now).map_err(|why| Error::Usage(format!("--until: {why}")))?,
        ),
        (_, Some(span @ ..=MAX_ABSENCE_SECONDS)) => Some(now + TimeDelta::seconds(span as i64)),
        (_, Some(_)) => {
            return Err(Error::Usage("--for takes at most a year. Leave it out".into()));
        }
        _ => None,
    };
    let database = app.open().await?;
    let said = match given.presence {
        Some(presence) => {
            refuse_agents("say whether you are there")?;
            runs(app, &database.store)?.set_presence(presence, until).await?
        }
        None => presence_status(&database.store, app.device()?).await?,
    };
    let (report, mut out) = (PresenceReport::new(said, &app.settings, Utc::now()), app.output());
    if app.options.json {
        return Ok(out.json(&report)?);
    }
    let back = report.until.map(|at| format!(" until {}", format::minute(at, app.zone)));
    out.line(PLAIN, format!("You are {}{}.", report.presence, back.unwrap_or_default()))?;
    out.line(FAINT, report.summary)?;
    Ok(out.finish()?)
}
