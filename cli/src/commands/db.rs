//! `annals db …`.

use std::time::Duration;

use annals_cluster::{Cluster, Status, outside};
use annals_config::Paths;
use annals_eventstore::Reclaimed;
use serde_json::{Value, json};

use crate::{
    app::{App, variable},
    args::DbCommand,
    error::{Error, Result},
    term::format,
};

pub async fn run(app: App, command: DbCommand) -> Result {
    let (text, json) = match (command, app.database_url.clone()) {
        (DbCommand::Url, url) => {
            // Opening it creates the tables that the person is about to look at.
            let _database = app.open().await?;
            let url = url.map_or_else(|| app.cluster().start().map(|lease| lease.url()), Ok)?;
            (url.clone(), json!({ "url": url }))
        }
        (DbCommand::Status, Some(url)) => {
            let (endpoint, size) =
                (outside::parse(&url)?.to_string(), app.open().await?.store.size().await?);
            let text = format!(
                "Using {endpoint}, which is running and holds {}.",
                format::bytes(size.cast_unsigned())
            );
            (text, json!({ "running": true, "url": endpoint, "size_bytes": size }))
        }
        (DbCommand::Status, None) => {
            let status = app.cluster().status()?;
            (describe(&status), serde_json::to_value(&status).unwrap_or(Value::Null))
        }
        (DbCommand::Reclaim, _) => match reclaim(&app).await? {
            (false, warning) => {
                let (warning, again) = (warning.unwrap_or_default(), app.command("db reclaim"));
                return Err(Error::Failed(warning.replace("`annals db reclaim`", &again)));
            }
            (true, warning) => {
                let text = format!(
                    "Rewrote the database's tables. {}",
                    warning.as_deref().unwrap_or_default()
                );
                (text.trim_end().into(), json!({ "reclaimed": true, "warning": warning }))
            }
        },
        (DbCommand::Stop, _) => {
            let stopped = app.cluster().stop()? | app.clone().into_demo().cluster().stop()?;
            let text = if stopped {
                "Stopped the private database."
            } else {
                "The private database was not running."
            };
            (text.into(), json!({ "stopped": stopped }))
        }
        (DbCommand::Backup { file }, url) => {
            let _database = app.open().await?;
            let bytes = url.map_or_else(
                || app.cluster().backup(&file),
                |url| app.cluster().backup_outside(&url, &file),
            )?;
            let file = file.display().to_string();
            (
                format!("Wrote {} to {file}.", format::bytes(bytes)),
                json!({ "file": file, "bytes": bytes }),
            )
        }
        (DbCommand::Restore { .. }, Some(_)) => {
            let advice =
                "Unset it to restore into the private database, or load the file with pg_restore";
            return Err(Error::Failed(format!(
                "Annals does not replace the outside database in ANNALS_DATABASE_URL. {advice}"
            )));
        }
        (DbCommand::Restore { file, replace }, None) => {
            let restored = app.cluster().restore(&file, replace)?;
            if !app.is_server {
                annals_eventstore::adopt_restored_streams(&app.open().await?.store).await?;
            }
            let aside = restored
                .moved_aside
                .as_ref()
                .map(|old| format!(" The previous store is now in {}.", old.display()));
            let text = format!(
                "Restored {}.{}",
                format::counted(restored.events, "event"),
                aside.unwrap_or_default()
            );
            (text, serde_json::to_value(&restored).unwrap_or(Value::Null))
        }
        (DbCommand::Watch, _) => return watch(),
    };
    app.say(&json, text)
}

/// Says whether erased text has left the files, and where it may still be.
async fn reclaim(app: &App) -> Result<(bool, Option<String>)> {
    let store = &app.connect().await?.store;
    if !app.is_server() {
        let erased = app.eraser(store)?.reclaim().await?;
        return Ok((erased.reclaimed, erased.warning));
    }
    annals_projections::catch_up(store).await?;
    let reclaimed = store.reclaim().await?;
    Ok((reclaimed != Reclaimed::HeldUp, annals_api::custody::warning(reclaimed).map(Into::into)))
}

/// The detached process that stops an idle server. The server's starter sets its environment.
pub fn watch() -> Result {
    let seconds = variable("ANNALS_IDLE_SECONDS").and_then(|seconds| seconds.parse().ok());
    let seconds = seconds.ok_or_else(|| {
        Error::Usage(
            "Annals runs this command itself. `annals db stop` stops the database now".into(),
        )
    })?;
    Ok(Cluster::new(Paths::from_env()?.home()).stop_when_idle(Duration::from_secs(seconds))?)
}

fn describe(status: &Status) -> String {
    let state = match (status.running, status.pid, status.version) {
        (true, Some(pid), _) => format!("running (pid {pid})"),
        (true, None, _) => "running".into(),
        (false, _, Some(_)) => "stopped; the next command starts it".into(),
        (false, _, None) => "not created yet; the first import does that".into(),
    };
    let programs = status.binaries.as_ref().zip(status.binaries_version.as_ref());
    let programs = programs.map_or_else(
        || "none found".into(),
        |(folder, version)| format!("{version} in {}", folder.display()),
    );
    format!(
        "State       {state}\nData        {} ({})\nPostgreSQL  {programs}\nLog         {}",
        status.data_dir.display(),
        format::bytes(status.size_bytes),
        status.log.display()
    )
}
