use std::io;
use std::path::PathBuf;

/// Why the database could not be reached, started, stopped, backed up, restored or upgraded.
///
/// Each message is complete: it names the cause and the next step, and holds no password.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the messages document the variants and their fields")]
pub enum Error {
    #[error("cannot {action} {path}: {cause}. Check the path, its permissions and the free space")]
    Io { action: &'static str, path: PathBuf, cause: io::Error },

    #[error(
        "{path} belongs to another user (uid {owner}). Run Annals as that user, or set \
         ANNALS_HOME to a folder of your own"
    )]
    NotOwned { path: PathBuf, owner: u32 },

    #[error(
        "PostgreSQL does not run as root, and Annals cannot hand it to another user: {reason}. \
         Run Annals as an ordinary user, or set ANNALS_DATABASE_URL"
    )]
    NoAccount { reason: String },

    #[error(
        "PostgreSQL {wanted} is not installed, and {reason}.\nInstall it with `{install}`, or set \
         ANNALS_PG_BIN to a copy's `bin` folder, ANNALS_PG_MIRROR to a mirror of the download, or \
         ANNALS_DATABASE_URL to a server"
    )]
    NotInstalled { wanted: String, reason: String, install: String },

    #[error(
        "the PostgreSQL programs in {dir} cannot be used: {reason}. Set ANNALS_PG_BIN to the \
         `bin` folder of PostgreSQL 15 or later, or unset it"
    )]
    UnusableBinaries { dir: PathBuf, reason: String },

    #[error(
        "the data in {data} needs PostgreSQL {needed}, but Annals found {found}, and {reason}. \
         Nothing was changed.\nInstall {needed} with `{install}`, or set ANNALS_PG_BIN to its `bin` \
         folder. With it, `annals db upgrade` can then move the data to a later version"
    )]
    VersionMismatch { data: PathBuf, needed: u32, found: String, reason: String, install: String },

    #[error(
        "the upgrade needs PostgreSQL {needed} to read the data, but that is not installed, and \
         {reason}. Nothing was changed. Install it with `{install}`, or give its `bin` folder with \
         --old-bin"
    )]
    OldVersionMissing { needed: u32, reason: String, install: String },

    #[error(
        "the programs in {dir} cannot read the data: {reason}. Give --old-bin the `bin` folder of \
         PostgreSQL {needed}, or leave it out"
    )]
    UnusableOldBinaries { dir: PathBuf, needed: u32, reason: String },

    #[error("there is no private database to upgrade yet")]
    NothingToUpgrade,

    #[error(
        "{data} is a link, which an upgrade cannot replace. Run `annals db stop` and put the folder \
         itself there, or use `annals db backup` and `annals db restore --replace`"
    )]
    LinkedData { data: PathBuf },

    #[error("the data is in PostgreSQL {from}, and cannot move back to {to}")]
    Downgrade { from: u32, to: u32 },

    #[error(
        "a copy of the data needs at least {needed} MB, and the disk has {free} MB free. Nothing \
         was changed. Make room and try again"
    )]
    NoRoom { needed: u64, free: u64 },

    #[error(
        "the upgrade failed, and the data is as it was. Fix the cause, which may be a full disk, \
         and try again:\n{reason}"
    )]
    UpgradeFailed { reason: String },

    #[error(
        "{data} has no readable PG_VERSION, so it is damaged or is not a database. Nothing was \
         changed. Move it away, or run `annals db restore FILE --replace`"
    )]
    DamagedData { data: PathBuf },

    #[error("PostgreSQL {failure}. Fix the cause and try again; {log} ends with:\n{tail}")]
    Server { failure: &'static str, log: PathBuf, tail: String },

    #[error(
        "{data} is held by a PostgreSQL process that Annals cannot stop, such as one started by \
         hand or in another container. Stop it there and try again"
    )]
    ForeignServer { data: PathBuf },

    #[error("cannot query the private database: {reason}. Run `annals db stop` and try again")]
    Query { reason: String },

    #[error("{file} already exists. Choose another name, or remove it first")]
    BackupExists { file: PathBuf },

    #[error("there is no Annals store to back up yet. Run `annals import` first")]
    NothingToBackUp,

    #[error("the backup failed and no file was written. Fix the cause and try again:\n{reason}")]
    BackupFailed { reason: String },

    #[error(
        "{file} cannot be restored: {reason}. The present store is untouched. Use a complete \
         file written by `annals db backup`"
    )]
    BadBackup { file: PathBuf, reason: String },

    #[error(
        "the present store holds events. Pass --replace to move it aside and restore the backup \
         in its place"
    )]
    NotEmpty,

    #[error(
        "another Annals process is using the store. Stop `annals serve` if it is running, or let the command finish, then try again"
    )]
    InUse,

    #[error(
        "the database URL is not valid: {reason}. Set ANNALS_DATABASE_URL to \
         postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with special characters percent-encoded"
    )]
    InvalidUrl { reason: String },

    #[error("cannot set up TLS: {reason}. Check the ssl parameters of ANNALS_DATABASE_URL")]
    Tls { reason: String },
}

/// Adds the action and the path to an I/O error.
pub(crate) trait IoContext<T> {
    fn context(self, action: &'static str, path: impl Into<PathBuf>) -> Result<T, Error>;
}

impl<T, E: Into<io::Error>> IoContext<T> for Result<T, E> {
    fn context(self, action: &'static str, path: impl Into<PathBuf>) -> Result<T, Error> {
        self.map_err(|cause| Error::Io { action, path: path.into(), cause: cause.into() })
    }
}

/// An error and its causes on one line, for libraries whose own message is only a category.
pub(crate) fn with_causes(error: &dyn std::error::Error) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
