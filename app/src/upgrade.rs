//! Moving the private database to a newer major version of PostgreSQL.

use std::path::Path;

use annals_cluster::{Endpoint, Error as ClusterError, Upgrade};
use annals_eventstore::{Route, Store, verify};
use annals_projections::agents::unfinished_runs;
use annals_sync::server::{Database, TeamServer};
use serde::Serialize;

use crate::{
    App, Error, Home, HomeKind, Result, context::Freshness, format::counted, proof::Seal, runs,
    service,
};

/// What an upgrade did.
#[derive(Serialize)]
pub struct Upgraded {
    /// Whether the data moved. It does not if there is no newer version.
    pub upgraded: bool,
    /// The major version of PostgreSQL before.
    pub from: u32,
    /// The major version now.
    pub to: u32,
}

/// Moves the data to the major version `to`, or else to the newest on this machine, once a copy of
/// it verifies, also against `seals`. `old_programs` is the `bin` folder of the present version.
pub async fn upgrade(
    home: &Home,
    to: Option<u32>,
    old_programs: Option<&Path>,
    seals: &[Seal],
) -> Result<Upgraded> {
    if home.database_url.is_some() {
        return Err(Error::conflict(
            "Annals does not upgrade the outside database in ANNALS_DATABASE_URL. Unset it to upgrade the private database",
        ));
    }
    if home.kind == HomeKind::Server && !seals.is_empty() {
        return Err(Error::invalid("a server checks the seals that it holds, so leave out --seal"));
    }
    let cluster = home.cluster();
    let plan = cluster.plan_upgrade(to, old_programs).map_err(|error| home.explain(error))?;
    let Some(upgrade) = plan else {
        let version = cluster.status()?.version.unwrap_or_default();
        return Ok(Upgraded { upgraded: false, from: version, to: version });
    };

    let service = service::status(&home.paths);
    let has_service = service.supervisor_pid.is_some() && !service.in_foreground;
    if has_service {
        refuse_during_runs(home).await?;
        home.notice("The service pauses until the upgrade has ended.");
        run_past_service(home, &upgrade, seals).await?;
        // Its environment may name the old programs. A second start gives it this one's.
        if service::start(&home.paths).await.is_err()
            && let Err(error) = service::start(&home.paths).await
        {
            home.warn(error);
        }
    } else {
        run(home, &upgrade, seals)?;
    }
    let (from, to) = upgrade.versions();
    Ok(Upgraded { upgraded: true, from, to })
}

/// Pausing the service would end the agents that it runs.
async fn refuse_during_runs(home: &Home) -> Result {
    let Some(app) = App::connect_if_running(home).await? else { return Ok(()) };
    for session in unfinished_runs(app.store(Freshness::Recorded).await?).await? {
        if runs::state(&app, session).await?.is_some_and(|run| run.outcome.is_none()) {
            return Err(Error::conflict(format!(
                "an agent is running, in session {session}. Let it finish, or end it with `annals agents cancel`, then try again"
            )));
        }
    }
    Ok(())
}

/// Ends only the service's server. The one that the supervisor starts next waits for the store, so
/// the service comes back by itself even if this process is killed.
async fn run_past_service(home: &Home, upgrade: &Upgrade, seals: &[Seal]) -> Result {
    service::stop_server(&home.paths).await?;
    match run(home, upgrade, seals) {
        // That next server may have been quicker than we were.
        Err(ClusterError::InUse) => service::stop_server(&home.paths).await?,
        ended => return Ok(ended?),
    };
    Ok(run(home, upgrade, seals)?)
}

fn run(home: &Home, upgrade: &Upgrade, seals: &[Seal]) -> Result<(), ClusterError> {
    upgrade.run(|copy| {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| error.to_string())?;
        let faults = runtime.block_on(faults_in(copy, home.kind, seals));
        let faults = faults.map_err(|error| error.message)?;
        faults.first().map_or(Ok(()), |first| {
            Err(format!(
                "the copy has {}, and so has the original: {first}. {} lists them. To move the data as it is, use {} and {}",
                counted(faults.len(), "fault"),
                home.command("verify"),
                home.command("db backup"),
                home.command("db restore --replace"),
            ))
        })
    })
}

async fn faults_in(copy: Endpoint, kind: HomeKind, seals: &[Seal]) -> Result<Vec<String>> {
    if kind == HomeKind::Server {
        let database = Database { owner: copy, serving: None, route: Route::Direct };
        let (_, faults) = TeamServer::open(database, String::new(), None).await?.verify().await?;
        return Ok(faults.into_iter().map(|fault| fault.reason).collect());
    }
    let found = verify::log_against(&Store::open(copy).await?, seals).await?;
    Ok(found.faults.into_iter().map(|fault| fault.reason).collect())
}
