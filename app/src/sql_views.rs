//! Lets other programs read the SQL views, and keeps the prices that those apply current.

use std::path::PathBuf;

use annals_cluster::outside;
use annals_projections::usage;

use crate::{App, Error, Home, HomeKind, Result};

/// Exists once the private database's URL has been given out. Until then nobody reads the views, and
/// commands are spared storing prices for them.
fn marker(home: &Home) -> PathBuf {
    home.paths.home().join("sql-views-in-use")
}

/// The database's URL: its owner's, or that of a role which can only read the views.
pub async fn url(app: &App, read_only: bool) -> Result<String> {
    let (home, marker) = (&app.home, marker(&app.home));
    std::fs::write(&marker, "")
        .map_err(|cause| Error::failed(format!("cannot write {}: {cause}", marker.display())))?;
    store_prices(app).await;
    let owners =
        home.database_url.clone().map_or_else(|| home.cluster().start().map(|it| it.url()), Ok)?;
    if !read_only {
        return Ok(owners);
    }
    // The same each time, so that asking again does not lock a dashboard out.
    let secret =
        blake3::derive_key("annals read-only role", &annals_config::device_key(&home.paths)?);
    let password = home.database_url.as_ref().map(|_| blake3::Hash::from(secret).to_string());
    let role = annals_eventstore::provide_reader(&app.log, password.as_deref()).await.map_err(|cause| {
        Error::failed(format!(
            "cannot set up the read-only role: {cause}. It needs a database of your own, and a user who may create roles"
        ))
    })?;
    Ok(outside::url_for_role(&owners, &role, password.as_deref())?)
}

/// Gives the views the prices that a report would use now, if anyone can be reading them.
pub async fn store_prices(app: &App) {
    let home = &app.home;
    if home.kind == HomeKind::Server || home.database_url.is_none() && !marker(home).exists() {
        return;
    }
    // Read afresh, or a server would bring back the prices that it started with. While the files
    // have a fault, no cost is known.
    let prices = annals_config::load_prices(&home.paths).unwrap_or_default();
    if let Err(error) = usage::store_prices(&app.log, &prices).await {
        tracing::info!(%error, "cannot store prices for the SQL views");
    }
}
