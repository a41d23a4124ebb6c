//! Looking after the database: its size, its read models, restoring it and reclaiming its files.

use std::path::Path;

use annals_cluster::{Lease, RestoreSummary, outside};
use annals_diagnostics::measured;
use annals_eventstore::Route;
use annals_sync::server::{Database, Mailer, TeamServer};

use crate::{App, Error, Home, HomeKind, Result, diagnostics, erasure};

pub use annals_projections::Projection;

/// The bytes that the store takes.
pub async fn size(app: &App) -> Result<u64> {
    Ok(app.log.size().await?.unsigned_abs())
}

/// Computes `projections` again from the log, and says how many events that has.
pub async fn rebuild(app: &App, projections: &[Projection]) -> Result<i64> {
    let rebuilt = measured("rebuild", annals_projections::rebuild(&app.log, projections)).await;
    diagnostics::save_counts(&app.home);
    rebuilt?;
    Ok(app.log.head().await?.0)
}

/// Loads a backup into the private database. With `replace`, a store that has events is moved aside.
pub async fn restore(home: &Home, file: &Path, replace: bool) -> Result<RestoreSummary> {
    if home.database_url.is_some() {
        return Err(Error::conflict(
            "Annals does not replace the outside database in ANNALS_DATABASE_URL. Unset it to restore into the private database, or load the file with pg_restore",
        ));
    }
    let restored = home.cluster().restore(file, replace)?;
    if home.kind != HomeKind::Server {
        annals_eventstore::adopt_restored_streams(&App::open(home).await?.log).await?;
    }
    Ok(restored)
}

/// Rewrites the database's files without what was erased. Says where that may still be, if anywhere.
pub async fn reclaim(home: &Home) -> Result<Option<String>> {
    let (is_done, warning) = erasure::reclaim(&App::connect(home).await?).await?;
    if is_done {
        return Ok(warning);
    }
    let again = home.command("db reclaim");
    Err(Error::conflict(warning.unwrap_or_default().replace("`annals db reclaim`", &again)))
}

/// Opens a team server's database, which stays up while the lease lives. `url` is the server's
/// address, and `serving_url` the PostgreSQL role through which it serves.
pub async fn open_team_server(
    home: &Home,
    url: String,
    serving_url: Option<&str>,
    mailer: Option<Mailer>,
) -> Result<(TeamServer, Option<Lease>)> {
    let serving = serving_url.map(outside::parse).transpose()?;
    home.paths.create()?;
    let (owner, route, lease) = match &home.database_url {
        Some(url) => (outside::parse(url)?, Route::MaybePooled, None),
        None => {
            // Opening the store waits for a server that is still recovering.
            let _opened = home.open_store().await?;
            let lease = home.cluster().start()?;
            (lease.endpoint(), Route::Direct, Some(lease))
        }
    };
    Ok((TeamServer::open(Database { owner, serving, route }, url, mailer).await?, lease))
}
