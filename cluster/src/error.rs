use std::io;
use std::path::PathBuf;

/// Why the database could not be reached, started, stopped, backed up or restored.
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

    #[error("PostgreSQL 15 or later is not installed, and {reason}. Install it with `{install}`")]
    NotInstalled { reason: String, install: String },

    #[error(
        "the PostgreSQL programs in {dir} cannot be used: {reason}. Set ANNALS_PG_BIN to the \
         `bin` folder of PostgreSQL 15 or later, or unset it"
    )]
    UnusableBinaries { dir: PathBuf, reason: String },

    #[error(
        "the data in {data} needs PostgreSQL {needed}, but Annals found {found}. Nothing was \
         changed. Install that version (`{install}`) or set ANNALS_PG_BIN to its `bin` folder; \
         `annals db backup` and `annals db restore --replace` then move the data to a newer one"
    )]
    VersionMismatch { data: PathBuf, needed: u32, found: String, install: String },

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
