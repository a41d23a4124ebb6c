use std::fs::File;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use tokio_postgres::Config;
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::layout::ServerLayout;
use super::{external_paths, files, pooler, wait};
use crate::endpoint::encode;
use crate::error::IoContext;
use crate::tls::CertificateCheck;
use crate::{Endpoint, Error};

/// The superuser, who owns the schema.
pub(super) const OWNER: &str = "annals";
/// The database that `initdb` creates anyway. Another would cost a copy of the template.
pub(super) const DATABASE: &str = "postgres";

/// A client's hold on the private server. The idle watcher does not stop the server while any lease
/// exists.
#[derive(Debug)]
pub struct Lease {
    _claim: ClientsLock,
    address: Address,
    was_running: bool,
}

impl Lease {
    pub(super) fn new(
        claim: ClientsLock,
        layout: &ServerLayout,
        was_running: bool,
    ) -> Result<Self, Error> {
        Ok(Self { _claim: claim, address: Address::of(layout)?, was_running })
    }

    /// How to connect as the owner.
    pub fn config(&self) -> Config {
        self.address.config()
    }

    /// [`config`](Self::config), with a TLS connector that is never used.
    pub fn endpoint(&self) -> Endpoint {
        self.address.endpoint()
    }

    /// Like [`endpoint`](Self::endpoint), but through the watcher if it has connections to lend. That
    /// saves a short command half its time, and costs a little for each message.
    pub fn endpoint_for_short_use(&self) -> Endpoint {
        let mut endpoint = self.endpoint();
        if self.was_running && pooler::answers(&self.address.socket_dir) {
            // Hosts are tried in turn.
            endpoint.config.port(5433).host_path(&self.address.socket_dir).port(5432);
        }
        endpoint
    }

    /// The connection URL for `psql` and other libpq programs. It works while the server runs.
    pub fn url(&self) -> String {
        self.address.url()
    }
}

/// Where a server listens.
#[derive(Debug)]
pub(super) struct Address {
    socket_dir: PathBuf,
    database: String,
}

impl Address {
    pub(super) fn of(layout: &ServerLayout) -> Result<Self, Error> {
        Ok(Self { socket_dir: external_paths::socket_dir(layout)?, database: DATABASE.to_owned() })
    }

    /// Another database of the same server.
    pub(super) fn of_database(&self, name: &str) -> Self {
        Self { socket_dir: self.socket_dir.clone(), database: name.to_owned() }
    }

    pub(super) fn endpoint(&self) -> Endpoint {
        let tls = MakeRustlsConnect::new(CertificateCheck::Nothing.client().with_no_client_auth());
        Endpoint { config: self.config(), tls }
    }

    pub(super) fn config(&self) -> Config {
        let mut config = Config::new();
        config
            .host_path(&self.socket_dir)
            .user(OWNER)
            .dbname(&self.database)
            .ssl_mode(SslMode::Disable);
        config
    }

    pub(super) fn url(&self) -> String {
        let host = encode(self.socket_dir.as_os_str().as_encoded_bytes());
        // The port is part of the socket's name, so PGPORT must not be left to supply it.
        format!("postgresql://{OWNER}@{host}:5432/{}", encode(self.database.as_bytes()))
    }
}

/// A shared or exclusive hold on the clients' lock.
#[derive(Debug)]
pub(super) struct ClientsLock(File);

impl ClientsLock {
    /// Waits only while the watcher is stopping the server or its data is being replaced.
    pub(super) fn shared(layout: &ServerLayout) -> Result<Self, Error> {
        let path = layout.clients_lock();
        let file = files::open_lock(&path)?;
        file.lock_shared().context("lock", path)?;
        Ok(Self(file))
    }

    /// Keeps all other clients out. Allows a moment for a short command to finish.
    pub(super) fn exclusive(layout: &ServerLayout) -> Result<Self, Error> {
        let path = layout.clients_lock();
        let file = files::open_lock(&path)?;
        let alone = wait::until(Duration::from_secs(2), || files::try_lock(&file, &path))?;
        if alone { Ok(Self(file)) } else { Err(Error::InUse) }
    }
}

impl Drop for ClientsLock {
    fn drop(&mut self) {
        // Tells the watcher about a use that began and ended between two of its checks. If this
        // fails, the server only stops sooner.
        let _ = self.0.set_modified(SystemTime::now());
    }
}
