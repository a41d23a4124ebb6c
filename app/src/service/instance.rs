//! Being the one server of a home.

use std::{fs, ops::ControlFlow, time::Duration};

use annals_config::{Paths, jsonc};
use serde::{Deserialize, Serialize};

use super::{
    cannot,
    claim::{self, Claim, Record},
    program,
    supervisor::{self, SupervisorRecord},
};
use crate::{App, Result};

const PORT_FILE: &str = "port";
const CHECK_EVERY: Duration = Duration::from_secs(3);

/// Who started a server.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// `annals serve`.
    Foreground,
    /// The supervisor.
    Service,
}

/// Where a server listens.
#[derive(Clone, Serialize, Deserialize)]
pub struct Endpoint {
    /// The port on 127.0.0.1.
    pub port: u16,
    /// New at each start. The server's token derives from this and the [`Secret`](super::Secret).
    pub launch: String,
}

impl Endpoint {
    /// The base address.
    pub fn address(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct ServerRecord {
    pub pid: u32,
    pub role: Role,
    /// `None` while it starts.
    pub endpoint: Option<Endpoint>,
}

impl Record for ServerRecord {
    const FILE: &str = "server.json";
}

/// The right to serve a home, until this is dropped.
pub struct Instance {
    claim: Claim<ServerRecord>,
    record: ServerRecord,
}

impl Instance {
    /// Makes this process the home's server, or else breaks with the one that runs. It waits for one
    /// that is still starting.
    pub async fn claim(paths: &Paths, role: Role) -> Result<ControlFlow<Endpoint, Self>> {
        let record = ServerRecord { pid: std::process::id(), role, endpoint: None };
        loop {
            if let Some(claim) = Claim::take(paths, &record)? {
                return Ok(ControlFlow::Continue(Self { claim, record }));
            }
            if let Some(endpoint) = super::endpoint(paths) {
                return Ok(ControlFlow::Break(endpoint));
            }
            tokio::time::sleep(super::LOOK_EVERY).await;
        }
    }

    /// Tells other processes where this one listens.
    pub fn announce(&mut self, endpoint: Endpoint) -> Result {
        self.record.endpoint = Some(endpoint);
        self.claim.publish(&self.record)
    }

    /// Returns when the service's server should end: its home is gone, or its program was replaced
    /// and it supervises no run. Meanwhile it replaces a supervisor that was killed.
    pub async fn until_outdated(&self, app: &App) -> Result {
        let (paths, runs) = (&app.home.paths, app.runs()?);
        let (mut upgrade, mut was_alone, mut has_told) =
            (program::Upgrade::default(), false, false);
        loop {
            tokio::time::sleep(CHECK_EVERY).await;
            if self.claim.is_deleted() {
                return Ok(());
            }
            // Only the second time, so that a service manager gets there first.
            let is_alone = claim::read::<SupervisorRecord>(paths).is_none();
            if std::mem::replace(&mut was_alone, is_alone) && is_alone {
                app.home.notice("The supervisor has ended, so another is started.");
                supervisor::spawn(paths).unwrap_or_else(|error| app.home.warn(error));
            }
            if upgrade.is_ready().await {
                if runs.is_idle() {
                    app.home.notice("Annals was upgraded, and restarts.");
                    return Ok(());
                }
                if !std::mem::replace(&mut has_told, true) {
                    app.home.notice("Annals was upgraded, and restarts once its runs have ended.");
                }
            }
        }
    }
}

/// The port at which this home is usually served, once it has been.
pub fn preferred_port(paths: &Paths) -> Option<u16> {
    fs::read_to_string(super::file(paths, PORT_FILE)).ok()?.trim().parse().ok()
}

/// Has later servers use `port`. With 0, the next one picks a free port, and remembers that.
pub fn remember_port(paths: &Paths, port: u16) -> Result {
    let file = super::file_to_write(paths, PORT_FILE)?;
    jsonc::publish(&file, &format!("{port}\n"), 0o600).map_err(cannot("write", &file))
}
