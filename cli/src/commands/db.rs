//! `annals db …`.

use std::time::Duration;

use annals_app::{
    Home, database, format, sql_views,
    upgrade::{Upgraded, upgrade},
    variable,
};
use annals_cluster::{Cluster, Status, outside};
use annals_config::Paths;
use serde_json::{Value, json};

use super::verify::read_seal;
use crate::{
    args::DbCommand,
    context::Cli,
    error::{Error, Result},
};

pub async fn run(cli: &Cli, command: DbCommand) -> Result {
    let (text, json) = match (command, cli.home.database_url.clone()) {
        (DbCommand::Url { read_only }, _) => {
            let url = sql_views::url(&cli.open().await?, read_only).await?;
            (url.clone(), json!({ "url": url }))
        }
        (DbCommand::Status, Some(url)) => {
            let (endpoint, size) =
                (outside::parse(&url)?.to_string(), database::size(&cli.open().await?).await?);
            let text =
                format!("Using {endpoint}, which is running and holds {}.", format::bytes(size));
            (text, json!({ "running": true, "url": endpoint, "size_bytes": size }))
        }
        (DbCommand::Status, None) => {
            let status = cli.home.cluster().status()?;
            (describe(&cli.home, &status), serde_json::to_value(&status).unwrap_or(Value::Null))
        }
        (DbCommand::Reclaim, _) => {
            let warning = database::reclaim(&cli.home).await?;
            let text = format!(
                "Rewrote the database's tables. {}",
                warning.as_deref().unwrap_or_default()
            );
            (text.trim_end().into(), json!({ "reclaimed": true, "warning": warning }))
        }
        (DbCommand::Stop, _) => {
            let stopped = cli.home.cluster().stop()? | cli.home.demo().cluster().stop()?;
            let text = if stopped {
                "Stopped the private database."
            } else {
                "The private database was not running."
            };
            (text.into(), json!({ "stopped": stopped }))
        }
        (DbCommand::Backup { file }, url) => {
            let _database = cli.open().await?;
            let bytes = url.map_or_else(
                || cli.home.cluster().backup(&file),
                |url| cli.home.cluster().backup_outside(&url, &file),
            )?;
            let file = file.display().to_string();
            (
                format!("Wrote {} to {file}.", format::bytes(bytes)),
                json!({ "file": file, "bytes": bytes }),
            )
        }
        (DbCommand::Restore { file, replace }, _) => {
            let restored = database::restore(&cli.home, &file, replace).await?;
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
        (DbCommand::Upgrade { to, old_bin, seal }, _) => {
            let seals = seal.iter().map(|file| read_seal(file)).collect::<Result<Vec<_>>>()?;
            let upgraded = upgrade(&cli.home, to, old_bin.as_deref(), &seals).await?;
            (describe_upgrade(&upgraded), json!(upgraded))
        }
        (DbCommand::Watch, _) => return watch(),
    };
    cli.say(&json, text)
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

fn describe_upgrade(&Upgraded { upgraded, from, to }: &Upgraded) -> String {
    if upgraded {
        return format!("Moved the data from PostgreSQL {from} to {to}, and verified it.");
    }
    let among = match variable("ANNALS_PG_BIN") {
        Some(_) => "which is what ANNALS_PG_BIN names",
        None => "the newest on this machine. With --to, Annals downloads a newer one",
    };
    format!("The data is already in PostgreSQL {to}, {among}.")
}

fn describe(home: &Home, status: &Status) -> String {
    let state = match (status.running, status.pid, status.version) {
        (true, Some(pid), _) => format!("running (pid {pid})"),
        (true, None, _) => "running".into(),
        (false, _, Some(_)) => "stopped; the next command starts it".into(),
        (false, _, None) => "not created yet; the first import does that".into(),
    };
    let programs = status.binaries.as_ref().zip(status.binaries_version.as_ref());
    let programs = programs.map_or_else(
        || {
            status.version.map_or("none found".into(), |it| {
                format!("the data needs {it}, which was not found")
            })
        },
        |(folder, version)| format!("{version} in {}", folder.display()),
    );
    let newer = status.newer_version.map(|newer| {
        format!("\nUpgrade     {} moves the data to PostgreSQL {newer}", home.command("db upgrade"))
    });
    let replaced = status.replaced.iter().map(|old| format!("\nOld copy    {}", old.display()));
    format!(
        "State       {state}\nData        {} ({})\nPostgreSQL  {programs}\nLog         {}{}{}",
        status.data_dir.display(),
        format::bytes(status.size_bytes),
        status.log.display(),
        newer.unwrap_or_default(),
        String::from_iter(replaced),
    )
}
