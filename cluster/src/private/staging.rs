//! The second server that a restore or an upgrade fills, and how its data becomes the store's.
//!
//! The data changes places in three renames. The new goes to `data.next`, the old leaves `data`,
//! and the new takes that name. The second decides it: after a kill, whoever next holds the control
//! lock finishes the switch if `data` has gone, and otherwise removes the copy.

use std::{path::PathBuf, time::SystemTime};

use chrono::{DateTime, Utc};

use super::{
    Cluster, binaries::Binaries, files, layout::ServerLayout, lease::Address, server,
    spawn::Lifetime,
};
use crate::{Error, error::IoContext};

/// The prefix of a database that was moved aside.
const REPLACED: &str = "replaced-";

/// The second server, which is stopped and removed when this is dropped. Its user holds the control
/// lock of the first.
pub(super) struct StagingServer(ServerLayout);

impl StagingServer {
    pub(super) fn start(cluster: &Cluster, binaries: &Binaries) -> Result<Self, Error> {
        let staging = Self(cluster.layout.staging());
        staging.0.create()?;
        server::launch(&staging.0, binaries, Lifetime::Attached)?;
        server::await_launched(&staging.0, &*cluster.notice)?;
        Ok(staging)
    }

    pub(super) fn address(&self) -> Result<Address, Error> {
        Address::of(&self.0)
    }

    /// Stops both servers and gives this one's data to `cluster`. Returns the home to which its
    /// previous data has gone, if it had any.
    pub(super) fn replace_and_keep(self, cluster: &Cluster) -> Result<Option<PathBuf>, Error> {
        self.switch(cluster, || cluster.move_data_aside())
    }

    /// The same, but the previous data is removed along with this server's folder.
    pub(super) fn replace_and_remove(self, cluster: &Cluster) -> Result<(), Error> {
        let previous = self.0.root().join("previous");
        self.switch(cluster, || files::rename_durably(&cluster.layout.data(), &previous))?;
        clear(&self.0)
    }

    fn switch<T>(
        &self,
        cluster: &Cluster,
        move_previous: impl FnOnce() -> Result<T, Error>,
    ) -> Result<T, Error> {
        let layout = &cluster.layout;
        server::stop(&self.0)?;
        server::stop(layout)?;
        files::rename_durably(&self.0.data(), &layout.next_data())?;
        let moved = move_previous()?;
        files::rename_durably(&layout.next_data(), &layout.data())?;
        Ok(moved)
    }
}

impl Drop for StagingServer {
    fn drop(&mut self) {
        let _ = clear(&self.0);
    }
}

fn clear(staging: &ServerLayout) -> Result<(), Error> {
    if staging.exists()? {
        server::stop(staging)?;
    }
    files::remove(staging.root())
}

impl Cluster {
    /// The databases that restores have moved aside in this home, the oldest first.
    pub fn replaced(&self) -> Vec<Self> {
        let entries = self.home.read_dir().into_iter().flatten().flatten();
        let entries = entries.filter(|it| it.file_name().to_string_lossy().starts_with(REPLACED));
        let mut homes = Vec::from_iter(entries.map(|entry| entry.path()));
        homes.sort();
        let aside = |home: PathBuf| {
            let (layout, finder) = (ServerLayout::in_home(&home), self.finder.for_older_data());
            Self { layout, finder, home, ..self.clone() }
        };
        homes.into_iter().map(aside).filter(Self::has_data).collect()
    }

    /// Finishes a restore or an upgrade that was killed, or else removes its copy of the data. Waits
    /// for one that is running.
    pub fn recover(&self) -> Result<(), Error> {
        if self.layout.staging().exists()? || self.layout.next_data().exists() {
            let _control = self.layout.lock_control()?;
            self.recover_locked()?;
        }
        Ok(())
    }

    pub(super) fn recover_locked(&self) -> Result<(), Error> {
        let (data, next) = (self.layout.data(), self.layout.next_data());
        if next.exists() && !data.try_exists().context("open", &data)? {
            files::rename_durably(&next, &data)?;
            (self.notice)("Finished an interrupted restore or upgrade of the database.");
        }
        files::remove(&next)?;
        clear(&self.layout.staging())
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
