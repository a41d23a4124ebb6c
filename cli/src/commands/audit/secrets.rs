//! `annals audit secrets`.

use annals_app::{
    App,
    audit::{self, AuditQuery, Findings},
    format, json, sessions,
};
use serde_json::json;

use super::{ReportOptions, tables};
use crate::{
    context::Cli,
    error::{Error, Result},
    term::tell,
};

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// Take these off the list. They stay masked
    #[arg(long, value_name = "ID", num_args = 1.., conflicts_with_all = ["undismiss", "all", "csv"])]
    dismiss: Vec<String>,
    /// Put these back on the list
    #[arg(long, value_name = "ID", num_args = 1.., conflicts_with_all = ["all", "csv"])]
    undismiss: Vec<String>,
    /// Also list those that were dismissed
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    options: ReportOptions,
}

pub async fn run(cli: &Cli, app: &App, given: &Arguments) -> Result {
    match (&given.dismiss[..], &given.undismiss[..]) {
        ([], []) => list(cli, app, given).await,
        (ids, []) => dismiss(cli, app, ids, true).await,
        (_, ids) => dismiss(cli, app, ids, false).await,
    }
}

async fn list(cli: &Cli, app: &App, Arguments { all, options, .. }: &Arguments) -> Result {
    let query =
        AuditQuery { session: options.session.clone(), all: Some(*all), ..AuditQuery::default() };
    let (mut items, dismissed) = audit::secrets(app, &query, &options.filters).await?;
    let limit = options.page().limit.unwrap_or(usize::MAX);
    let next = items.get(limit).map(|secret| (secret.last_at, secret.session, Default::default()));
    items.truncate(limit);
    let example = items.first().map(|secret| secret.id.clone());
    let none = if dismissed == 0 { "No secrets found." } else { "No other secrets found." };
    let names = sessions::project_names(app).await?;
    let table = |cli: &Cli, secrets: &[_]| tables::secrets(cli, secrets, &names);
    options.report::<_, json::Secret>(cli, Findings { items, next }, table, none)?;
    if cli.options.json || options.csv {
        return Ok(());
    }
    if let Some(id) = example {
        tell(format_args!(
            "A model has seen these, so replace them. {} erases one from Annals, and {} takes it off this list.",
            cli.home.command(&format!("redact {id}")),
            cli.home.command(&format!("audit secrets --dismiss {id}")),
        ));
    }
    if dismissed > 0 {
        tell(format_args!("`--all` also lists the {dismissed} that you dismissed."));
    }
    Ok(())
}

async fn dismiss(cli: &Cli, app: &App, ids: &[String], dismissed: bool) -> Result {
    for (done, id) in ids.iter().enumerate() {
        audit::set_dismissed(app, id, dismissed).await.map_err(|error| match done {
            0 => Error::Failed(error.to_string()),
            _ => Error::Failed(format!("stopped after the first {done}: {error}")),
        })?;
    }
    let secrets = format::counted(ids.len(), "secret");
    let said = match dismissed {
        true => format!("Dismissed {secrets}. Masking goes on as before."),
        false => format!("Put {secrets} back on the list."),
    };
    cli.say(&json!({"ids": ids, "dismissed": dismissed}), said)
}
