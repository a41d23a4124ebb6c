use std::path::PathBuf;

use serde::Serialize;

use super::postmaster::Postmaster;
use super::{Cluster, files};
use crate::Error;

/// The state of the private database.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Status {
    /// Whether the server is alive. It may still be starting or stopping.
    pub running: bool,
    /// The server's main process, if it runs where we can see it.
    pub pid: Option<i32>,
    /// Where the data is, or will be.
    pub data_dir: PathBuf,
    /// The major version of PostgreSQL that wrote the data; `None` before the first start.
    pub version: Option<u32>,
    /// The programs that a start would use; `None` if there are none that suit.
    pub binaries: Option<PathBuf>,
    /// Their full version, such as `15.8`.
    pub binaries_version: Option<String>,
    /// The size of the data, write-ahead log included.
    pub size_bytes: u64,
    /// The server's log.
    pub log: PathBuf,
    /// The major version on this machine to which an upgrade would move the data, if there is one.
    pub newer_version: Option<u32>,
    /// The folders with the databases that restores have moved aside.
    pub replaced: Vec<PathBuf>,
}

impl Cluster {
    /// Looks at the database without creating, starting or downloading anything.
    pub fn status(&self) -> Result<Status, Error> {
        let layout = &self.layout;
        let postmaster = if layout.exists()? { Postmaster::find(layout)? } else { None };
        let pid = postmaster.as_ref().map(Postmaster::pid).transpose()?.flatten();
        let version = layout.data_version()?;
        let binaries = self.finder.find(version).ok().flatten();
        let newest = self.finder.newest().ok().flatten().map(|newest| newest.major);
        Ok(Status {
            running: postmaster.is_some(),
            pid: pid.map(|pid| pid.as_raw_nonzero().get()),
            data_dir: layout.data(),
            version,
            binaries_version: binaries.as_ref().map(|found| found.version.clone()),
            binaries: binaries.map(|found| found.dir),
            size_bytes: files::size_of_tree(&layout.data()),
            log: layout.log(),
            newer_version: newest.filter(|newest| version.is_some_and(|it| it < *newest)),
            replaced: self.replaced().into_iter().map(|replaced| replaced.home).collect(),
        })
    }
}
