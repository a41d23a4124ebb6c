//! Replacing the store with a backup.
//!
//! The backup is loaded into a second, new server, whose data then takes the store's place. So a
//! bad file cannot harm the store, and a store that no longer starts can still be replaced.

use std::{
    fs::File,
    path::{Path, PathBuf},
};

use postgres::{Client, NoTls};
use serde::Serialize;

use super::{
    Cluster,
    backup::{holds_a_store, run},
    binaries::{self, Binaries},
    blocking::off_runtime,
    lease::{Address, ClientsLock},
    staging::StagingServer,
};
use crate::{
    Error,
    error::{IoContext, with_causes},
};

/// What a restore did.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct RestoreSummary {
    /// How many events the store now holds.
    pub events: u64,
    /// Where the previous database now is, if there was one. This is a home of its own.
    pub moved_aside: Option<PathBuf>,
}

impl Cluster {
    /// Makes the backup in `file` the private store, and leaves the server stopped.
    ///
    /// A store with events in it is refused unless `replace` is set. Nothing is ever deleted: the
    /// previous database is moved aside. No lease may be alive, in this process or another.
    pub fn restore(&self, file: &Path, replace: bool) -> Result<RestoreSummary, Error> {
        File::open(file).context("read", file)?;
        self.layout.create()?;
        let _alone = ClientsLock::exclusive(&self.layout)?;
        let _control = self.layout.lock_control()?;
        self.recover_locked()?;
        if !replace && self.layout.data_version()?.is_some() {
            self.start_server_locked()?;
            if count_events(&Address::of(&self.layout)?)? > 0 {
                return Err(Error::NotEmpty);
            }
        }

        let binaries = self.finder.provide_any(&*self.notice)?;
        let staging = self.load(&binaries, file)?;
        let events = count_events(&staging.address()?)?;
        Ok(RestoreSummary { events, moved_aside: staging.replace_and_keep(self)? })
    }

    fn load(&self, binaries: &Binaries, file: &Path) -> Result<StagingServer, Error> {
        let open = || File::open(file).context("read", file);
        let bad = |reason| Error::BadBackup { file: file.to_owned(), reason };
        if !holds_a_store(binaries, open()?)?.map_err(bad)? {
            return Err(bad("it is a dump of a database other than Annals'".to_owned()));
        }
        let staging = StagingServer::start(self, binaries)?;
        let address = staging.address()?;
        let mut pg_restore = binaries::command(&binaries.dir.join("pg_restore"));
        // The roles and tablespaces of an outside server do not exist here.
        pg_restore.args(["--no-owner", "--no-privileges", "--no-tablespaces"]);
        pg_restore.args(["--format=custom", "--single-transaction", "--dbname", &address.url()]);
        run(pg_restore.stdin(open()?))?.map_err(bad)?;
        // A dump has no statistics for the planner.
        query(&address, |client| client.batch_execute("ANALYZE"))?;
        Ok(staging)
    }
}

fn count_events(address: &Address) -> Result<u64, Error> {
    query(address, |client| {
        let has_table = "SELECT to_regclass('public.events') IS NOT NULL";
        if !client.query_one(has_table, &[])?.try_get(0)? {
            return Ok(0);
        }
        let count: i64 = client.query_one("SELECT count(*) FROM public.events", &[])?.try_get(0)?;
        Ok(count.unsigned_abs())
    })
}

fn query<T: Send>(
    address: &Address,
    work: impl FnOnce(&mut Client) -> Result<T, postgres::Error> + Send,
) -> Result<T, Error> {
    off_runtime(|| work(&mut postgres::Config::from(address.config()).connect(NoTls)?))
        .map_err(|error| Error::Query { reason: with_causes(&error) })
}
