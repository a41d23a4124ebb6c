//! Prompts that run at set times. They are always shown with their secrets masked.

use annals_agents::schedules::{Routine, Schedule, ScheduleTiming};
use annals_domain::{Timestamp, secrets::Masker};
use chrono::Utc;

use crate::{App, Error, Result, Zone, format, runs};

/// What is scheduled.
pub async fn list(app: &App) -> Result<Vec<Schedule>> {
    let (schedules, masker) = (app.runs()?.schedules().await?, app.masker(false).await?);
    Ok(schedules.into_iter().map(|schedule| masked(schedule, &masker)).collect())
}

/// A cron line or one time, whichever is given, in `zone`.
pub fn timing(cron: Option<String>, at: Option<&str>, zone: Zone) -> Result<ScheduleTiming> {
    match (cron, at) {
        (Some(line), None) => Ok(ScheduleTiming::Cron { line, zone: zone.to_string() }),
        (None, Some(time)) => Ok(ScheduleTiming::Once(upcoming("the time", time, zone)?)),
        _ => Err(Error::invalid("give a cron line (`cron`) or one time (`at`), and not both")),
    }
}

/// The next moment that `time` describes. `what` names it in an error.
pub fn upcoming(what: &str, time: &str, zone: Zone) -> Result<Timestamp> {
    let at = zone.upcoming(time, Utc::now());
    at.map_err(|why| Error::invalid(format!("{what} cannot be used: {why}")))
}

/// Schedules `routine`. With `session`, it is sent to that session in place of starting one.
pub async fn add(app: &App, mut routine: Routine, session: Option<&str>) -> Result<Schedule> {
    runs::refuse_in_demo(app)?;
    if let Some(name) = session {
        routine.session = Some(runs::launched(app, name).await?);
    }
    Ok(masked(app.runs()?.schedule(routine).await?, &app.masker(false).await?))
}

/// Removes the schedule that has this name or id.
pub async fn remove(app: &App, name: &str) -> Result<Schedule> {
    Ok(masked(app.runs()?.unschedule(name).await?, &app.masker(false).await?))
}

fn masked(mut schedule: Schedule, masker: &Masker) -> Schedule {
    for text in [&mut schedule.routine.name, &mut schedule.routine.prompt] {
        *text = masker.text(text).into_owned();
    }
    schedule
}

/// `30 9 * * mon (Europe/Paris)`, or `once`.
pub fn describe(timing: &ScheduleTiming) -> String {
    match timing {
        ScheduleTiming::Cron { line, zone } => format!("{line} ({zone})"),
        ScheduleTiming::Once(_) => "once".into(),
    }
}

/// When `schedule` is next due.
pub fn next_due(schedule: &Schedule, zone: Zone) -> String {
    schedule.next.map_or("never".into(), |next| format::minute(next, zone))
}
