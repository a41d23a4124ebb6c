//! This machine's dealings with a team server. `annals_sync` has the rules.

use annals_domain::SessionId;
use annals_sync::client::{self, Client};

use crate::{App, Home, Result, context::Freshness, erasure, sessions};

/// What syncs and shares this machine's record, with any new history in it.
pub async fn client(app: &App) -> Result<Client> {
    app.store(Freshness::Current).await?;
    client_of(app)
}

pub(crate) fn client_of(app: &App) -> Result<Client> {
    let (paths, prices) = (app.home.paths.clone(), app.home.prices()?.clone());
    Ok(Client { paths, store: app.log.clone(), prices })
}

/// Finishes the erasures that a sync has brought from other machines.
pub async fn finish_received_erasures(app: &App) {
    erasure::finish_interrupted(app).await;
}

/// Turns the sync of the whole history on or off. `with_secrets` is left as it is if `None`.
pub fn set_history_sync(home: &Home, is_on: bool, with_secrets: Option<bool>) -> Result {
    client::change_account(&home.paths, |account| {
        account.syncs_history = is_on;
        account.syncs_secrets = is_on && with_secrets.unwrap_or(account.syncs_secrets);
    })?;
    Ok(())
}

/// The session that is shared for the one that `name` means: itself, or a sub-agent's root.
pub async fn shared_session(app: &App, name: &str) -> Result<SessionId> {
    let session = sessions::find_in(app, Freshness::Current, name).await?;
    Ok(client_of(app)?.shared_as(session).await?)
}
