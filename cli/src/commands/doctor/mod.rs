//! `annals doctor`.

mod stores;

use std::{collections::HashSet, io};

use annals_app::{
    doctor::{self, Diagnosis, StoreFound, Survey},
    format::{bytes, counted},
    history::{describe, tally},
    setup::Connection,
};
use annals_sources::retention::Retention;

use crate::{
    args::OutputOptions,
    error::{Error, Result},
    term::{
        Output,
        style::{BAD, FAINT, GOOD, PLAIN, STRONG, WARN},
    },
};

pub async fn run(options: OutputOptions) -> Result {
    let found = doctor::diagnose(options.timezone, crate::context::REPORTER).await;
    let out = Output::new(options);
    let written = if options.json { out.json(&found) } else { write(&found, out.paged()) };
    if found.ok { Ok(written?) } else { Err(Error::AlreadyReported) }
}

fn write(found: &Diagnosis, mut out: Output) -> io::Result<()> {
    out.put(STRONG, format!("Annals {}", found.version))?
        .line(FAINT, format!("  {}", found.home.as_deref().unwrap_or_default()))?;
    out.line(STRONG, "\nHistory")?;
    let surveyed = found.files.as_ref().map(|survey| &survey.stores[..]);
    stores::write(&found.locations, surveyed, &mut out)?;
    if let Some(StoreFound { private, sessions, events, bytes: size }) = found.store {
        let kind =
            if private { "the private database" } else { "the database in ANNALS_DATABASE_URL" };
        out.line(STRONG, "\nStore")?;
        let (sessions, events) = (counted(sessions, "session"), counted(events, "event"));
        out.line(
            PLAIN,
            format!("  {sessions} and {events} take {} in {kind}.", bytes(size.cast_unsigned())),
        )?;
    }
    if let Some(date) = found.prices_as_of {
        out.line(PLAIN, format!("  The price table is from {date}."))?;
    }
    if let Some(vanished @ 1..) = found.files.as_ref().map(|files| files.vanished_files) {
        out.line(
            PLAIN,
            format!("  It keeps {} that the agents have since deleted.", counted(vanished, "file")),
        )?;
    }

    write_connections(found, &mut out)?;

    let warnings = warnings(found);
    out.end_line()?;
    warnings.iter().try_for_each(|warning| out.put(WARN, "warning: ")?.line(PLAIN, warning))?;
    found.faults.iter().try_for_each(|fault| out.put(BAD, "error: ")?.line(PLAIN, fault))?;
    if found.ok && warnings.is_empty() {
        out.line(GOOD, "Nothing is wrong.")?;
    }
    out.finish()
}

fn write_connections(found: &Diagnosis, out: &mut Output) -> io::Result<()> {
    let Some(service) = &found.service else { return Ok(()) };
    out.line(STRONG, "\nConnections")?;
    match &service.url {
        Some(url) => out.line(PLAIN, format!("  Annals is running at {url}."))?,
        None => out.line(PLAIN, "  Annals is not running. `annals service start` starts it.")?,
    }
    for connection in &found.connections {
        let (style, state) = match connection {
            Connection { problem: Some(_), .. } => (WARN, "not working"),
            Connection { connected: true, .. } => (GOOD, "connected"),
            Connection { .. } => (FAINT, "not connected"),
        };
        out.put(PLAIN, format!("  {:28}", title(connection)))?.line(style, state)?;
    }
    if found.connections.is_empty() || found.connections.iter().any(|it| !it.connected) {
        out.line(
            PLAIN,
            "  `annals setup` shows what can be connected, and asks before each change.",
        )?;
    }
    Ok(())
}

fn title(Connection { part, agent, .. }: &Connection) -> String {
    agent.map_or(part.title().into(), |agent| format!("{} ({agent})", part.title()))
}

fn warnings(found: &Diagnosis) -> Vec<String> {
    let mut warnings = Vec::new();
    let surveyed = found.files.iter().flat_map(|survey| &survey.stores);
    let files = found.locations.iter().map(|location| location.files);
    if files.chain(surveyed.map(|store| store.files)).all(|files| files == 0) {
        warnings.push("no history was found. `annals import PATH` reads it from elsewhere; `annals demo` opens samples".into());
    }
    if let Some(Survey { pending_files, problems, unknown, rewritten, stores, .. }) = &found.files {
        if *pending_files > 0 {
            warnings.push(format!(
                "{} changed since the last import. Run `annals import`",
                counted(pending_files, "file")
            ));
        }
        let listed: HashSet<_> = stores::problems(stores).map(describe).collect();
        warnings.extend(problems.iter().map(describe).filter(|it| !listed.contains(it)));
        if !listed.is_empty() {
            warnings.push("some history could not be read; the reasons are above".into());
        }
        warnings.extend(
            rewritten
                .iter()
                .map(|path| format!("{path} was shortened or edited; what it held before is kept")),
        );
        if !unknown.is_empty() {
            warnings.push(format!(
                "records of unknown types are kept for a later version to read: {}",
                tally(unknown)
            ));
        }
    }
    let failure = found.service.as_ref().and_then(|service| service.problem.as_ref());
    warnings.extend(failure.map(|problem| format!("the service cannot start: {problem}")));
    for connection in &found.connections {
        warnings.extend(connection.problem.iter().map(|it| format!("{}: {it}", title(connection))));
    }
    warnings.extend(found.retention.iter().map(deletion));
    warnings.extend(found.unpriced_models.iter().map(|model| match model.as_str() {
        "unknown" => "some tokens have no price, because their agent did not name the model".into(),
        _ => format!("{model} has no price. You can add one in prices.jsonc"),
    }));
    warnings.extend(
        found
            .unknown_settings
            .iter()
            .map(|key| format!("settings.jsonc: `{key}` is not a setting, and has no effect")),
    );
    warnings
}

fn deletion(rule: &Retention) -> String {
    let Retention { title, max_days, max_sessions, is_default, settings_file, remedy, .. } = rule;
    let by_age = max_days.map(|days| match days {
        0.0 => "every session".into(),
        _ if days.fract() == 0.0 => format!("sessions older than {}", counted(days as u64, "day")),
        _ => format!("sessions older than {}", counted((days * 24.0).round() as u64, "hour")),
    });
    let by_count =
        max_sessions.map(|most| format!("all but its newest {}", counted(most, "session")));
    let what = Vec::from_iter(by_age.into_iter().chain(by_count)).join(", and ");
    let does = if *is_default { "deletes" } else { "is set to delete" };
    let mut warning = format!("{title} {does} {what}. Annals keeps what it has imported by then");
    if let (Some(file), Some(remedy)) = (settings_file, remedy) {
        warning.push_str(&format!(". To stop the deleting, put {remedy} in {file}"));
    }
    warning
}
