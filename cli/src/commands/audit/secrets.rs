//! `annals audit secrets`.

use annals_api::audit as wire;
use annals_eventstore::Store;
use annals_projections::audit::{self, Page};
use serde_json::json;

use super::{Scope, tables};
use crate::{
    app::App,
    error::{Error, Result},
    term::{format, tell},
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
    scope: Scope,
}

pub async fn run(app: &App, store: &Store, given: &Arguments) -> Result {
    match (&given.dismiss[..], &given.undismiss[..]) {
        ([], []) => list(app, store, given).await,
        (ids, []) => dismiss(app, store, ids, true).await,
        (_, ids) => dismiss(app, store, ids, false).await,
    }
}

async fn list(app: &App, store: &Store, Arguments { all, scope, .. }: &Arguments) -> Result {
    let seen = audit::secrets(store, &scope.filter(app, store).await?).await?;
    let (mut items, hidden): (Vec<_>, Vec<_>) =
        seen.into_iter().partition(|secret| *all || !secret.dismissed);
    let left_out = scope.limit().and_then(|limit| items.get(limit));
    let next = left_out.map(|secret| (secret.last_at, secret.session, 0));
    items.truncate(scope.limit().unwrap_or(usize::MAX));
    let example = items.first().map(|secret| secret.id.clone());
    let none = if hidden.is_empty() { "No secrets found." } else { "No other secrets found." };
    scope.report::<_, wire::Secret>(app, Page { items, next }, tables::secrets, none)?;
    if app.options.json || scope.csv {
        return Ok(());
    }
    if let Some(id) = example {
        tell(format_args!(
            "A model has seen these, so replace them. {} erases one from Annals, and {} takes it off this list.",
            app.command(&format!("redact {id}")),
            app.command(&format!("audit secrets --dismiss {id}")),
        ));
    }
    if !hidden.is_empty() {
        tell(format_args!("`--all` also lists the {} that you dismissed.", hidden.len()));
    }
    Ok(())
}

async fn dismiss(app: &App, store: &Store, ids: &[String], dismissed: bool) -> Result {
    for (done, id) in ids.iter().enumerate() {
        audit::dismiss_secret(store, id, dismissed).await.map_err(|error| match done {
            0 => Error::Failed(error.to_string()),
            _ => Error::Failed(format!("stopped after the first {done}: {error}")),
        })?;
    }
    let secrets = format::counted(ids.len(), "secret");
    let said = match dismissed {
        true => format!("Dismissed {secrets}. Masking goes on as before."),
        false => format!("Put {secrets} back on the list."),
    };
    app.say(&json!({"ids": ids, "dismissed": dismissed}), said)
}
