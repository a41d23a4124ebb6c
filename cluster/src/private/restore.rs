//! Replacing the store with a backup.
//!
//! The backup is loaded into a second, new server, whose data then takes the store's place. So a
//! bad file cannot harm the store, and a store that no longer starts can still be replaced.

use std::{
    fs::File,
    path::{Path, PathBuf},
    time::SystemTime,
};

use chrono::{DateTime, Utc};
use postgres::{Client, NoTls};
use serde::Serialize;

use super::{
    Cluster,
    backup::{holds_a_store, run},
    binaries::{self, Binaries},
    blocking::off_runtime,
    files,
    layout::ServerLayout,
    lease::{Address, ClientsLock},
    server,
    spawn::Lifetime,
};
use crate::{
    Error,
    error::{IoContext, with_causes},
};

/// The prefix of a database that was moved aside.
const REPLACED: &str = "replaced-";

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
        if !replace && self.layout.data_version()?.is_some() {
            self.start_server()?;
            if count_events(&Address::of(&self.layout)?)? > 0 {
                return Err(Error::NotEmpty);
            }
        }

        let _control = self.layout.lock_control()?;
        let binaries = self.finder.provide_any(&*self.notice)?;
        let staging = StagingServer::new(self.layout.restoring())?;
        let events = self.load(&staging.0, &binaries, file)?;
        server::stop(&staging.0)?;
        server::stop(&self.layout)?;
        let moved_aside = self.move_data_aside()?;
        files::rename_durably(&staging.0.data(), &self.layout.data())?;
        Ok(RestoreSummary { events, moved_aside })
    }

    /// The databases that restores have moved aside in this home, the oldest first.
    pub fn replaced(&self) -> Vec<Self> {
        let entries = self.home.read_dir().into_iter().flatten().flatten();
        let entries = entries.filter(|it| it.file_name().to_string_lossy().starts_with(REPLACED));
        let mut homes = Vec::from_iter(entries.map(|entry| entry.path()));
        homes.sort();
        let aside =
            |home: PathBuf| Self { layout: ServerLayout::in_home(&home), home, ..self.clone() };
        homes.into_iter().map(aside).collect()
    }

    /// Removes the data of an interrupted restore, unless a restore is running.
    pub fn clear_interrupted_restore(&self) -> Result<(), Error> {
        let staging = self.layout.restoring();
        if staging.exists()? {
            let _no_restore = ClientsLock::shared(&self.layout)?;
            StagingServer(staging).clear()?;
        }
        Ok(())
    }

    fn load(&self, staging: &ServerLayout, binaries: &Binaries, file: &Path) -> Result<u64, Error> {
        let open = || File::open(file).context("read", file);
        let bad = |reason| Error::BadBackup { file: file.to_owned(), reason };
        if !holds_a_store(binaries, open()?)?.map_err(bad)? {
            return Err(bad("it is a dump of a database other than Annals'".to_owned()));
        }
        server::launch(staging, binaries, Lifetime::Attached)?;
        server::await_launched(staging, &*self.notice)?;

        let address = Address::of(staging)?;
        let mut pg_restore = binaries::command(&binaries.dir.join("pg_restore"));
        // The roles and tablespaces of an outside server do not exist here.
        pg_restore.args(["--no-owner", "--no-privileges", "--no-tablespaces"]);
        pg_restore.args(["--format=custom", "--single-transaction", "--dbname", &address.url()]);
        run(pg_restore.stdin(open()?))?.map_err(bad)?;
        // A dump has no statistics for the planner.
        query(&address, |client| client.batch_execute("ANALYZE"))?;
        count_events(&address)
    }

    fn move_data_aside(&self) -> Result<Option<PathBuf>, Error> {
        let data = self.layout.data();
        if !data.try_exists().context("open", &data)? {
            return Ok(None);
        }
        let now = DateTime::<Utc>::from(SystemTime::now());
        let home = self.home.join(format!("{REPLACED}{}", now.format("%Y%m%dT%H%M%S%.3fZ")));
        let aside = ServerLayout::in_home(&home);
        aside.create()?;
        files::sync_parent(&home)?;
        files::sync_parent(aside.root())?;
        files::rename_durably(&data, &aside.data())?;
        Ok(Some(home))
    }
}

/// The second server, which is stopped and removed however the restore ends.
struct StagingServer(ServerLayout);

impl StagingServer {
    fn new(layout: ServerLayout) -> Result<Self, Error> {
        let staging = Self(layout);
        // An earlier restore may have been killed.
        staging.clear()?;
        staging.0.create()?;
        Ok(staging)
    }

    fn clear(&self) -> Result<(), Error> {
        if self.0.exists()? {
            server::stop(&self.0)?;
        }
        files::remove(self.0.root())
    }
}

impl Drop for StagingServer {
    fn drop(&mut self) {
        let _ = self.clear();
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
