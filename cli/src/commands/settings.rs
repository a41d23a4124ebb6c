//! `annals settings`. It needs no database, and works on a file that other commands refuse.

use annals_config::{ChangeError, Paths, Setting, no_such_setting};
use annals_diagnostics::settings::{self, SettingValue};
use clap::Subcommand;
use serde_json::Value;

use crate::{
    args::OutputOptions,
    context::Cli,
    error::{Error, Result},
    term::{
        Column, Output, Table,
        style::{BAD, FAINT, PLAIN, STRONG},
        warn,
    },
};

#[derive(Debug, Subcommand)]
pub enum Command {
    /// List every setting with its value
    List,
    /// Print a setting's value
    Get {
        /// Such as privacy.offlineMode
        key: String,
    },
    /// Change a setting. Comments in the file stay
    Set {
        /// Such as privacy.offlineMode
        key: String,
        /// The value; several for a list of folders
        #[arg(required = true, allow_negative_numbers = true)]
        value: Vec<String>,
    },
    /// Give a setting its default again
    Unset {
        /// Such as privacy.offlineMode
        key: String,
    },
}

pub fn run(
    options: OutputOptions,
    cli: impl FnOnce() -> Result<Cli>,
    command: Option<Command>,
) -> Result {
    let paths = Paths::from_env()?;
    let (key, value) = match command.unwrap_or(Command::List) {
        Command::List => return list(options, &settings::list(&paths)?),
        Command::Get { key } => (key, None),
        Command::Unset { key } => (key, Some(Value::Null)),
        Command::Set { key, value } => {
            let value = Setting::value_of(Setting::find(&key).map(|setting| setting.kind), &value);
            (key, Some(value))
        }
    };
    // A key that is in the file in the wrong case can be taken out as it stands.
    let is_written = settings::list(&paths)?.iter().any(|listed| listed.key == key);
    let is_exact = is_written && value == Some(Value::Null);
    let key = Setting::find(&key).filter(|_| !is_exact).map_or(key.as_str(), |setting| setting.key);
    if let Some(value) = &value {
        // Settings that do not load can still be corrected.
        if let Ok(cli) = cli() {
            annals_app::library::check_setting(&cli.home, key, value)?;
        }
        settings::change(&paths, &[(key, value.clone())]).map_err(|error| match error {
            ChangeError::Refused(problem) => Error::Usage(problem),
            ChangeError::File(error) => error.into(),
        })?;
    }

    let now = settings::list(&paths)?.into_iter().find(|listed| listed.key == key);
    let mut out = Output::new(options);
    match (&now, &value) {
        (None, None) => return Err(Error::Usage(no_such_setting(key))),
        _ if options.json => out.put_json(&now)?.end_line()?,
        (None | Some(SettingValue { value: Value::Null, .. }), Some(_)) => {
            out.line(PLAIN, format!("{key} is no longer set."))?
        }
        (Some(now), Some(_)) => out.line(PLAIN, format!("{key} is now {}.", now.value))?,
        (Some(SettingValue { value: Value::String(text), .. }), None) => out.line(PLAIN, text)?,
        (Some(now), None) => out.line(PLAIN, now.value.to_string())?,
    }
    now.into_iter().filter_map(|now| now.problem).for_each(warn);
    Ok(out.finish()?)
}

fn list(options: OutputOptions, all: &[SettingValue]) -> Result {
    let mut out = Output::new(options);
    if options.json {
        return Ok(out.json(&all)?);
    }
    let columns = [
        Column::text("key"),
        Column::text("value").shrinks_to(24),
        Column::text("meaning").shrinks_to(20).expendable(0),
    ];
    let mut table = Table::new(columns);
    for SettingValue { key, value, is_set, about, problem } in all {
        let style = if problem.is_some() {
            BAD
        } else if *is_set {
            STRONG
        } else {
            PLAIN
        };
        let about = about.unwrap_or_default().into();
        table.row([(PLAIN, key.clone()), (style, value.to_string()), (FAINT, about)]);
    }
    table.write(&mut out)?;
    out.finish()?;
    all.iter().filter_map(|listed| listed.problem.as_deref()).for_each(warn);
    Ok(())
}
