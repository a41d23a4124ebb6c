//! Reads a vendor's SQLite database while the vendor may be writing to it, and leaves no trace.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use annals_sources::{Database, DatabaseError, Queries, QueryResult, Table};
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::{
    Connection, ErrorCode, OpenFlags,
    config::DbConfig,
    hooks::{AuthAction, AuthContext, Authorization},
    limits::Limit,
    types::ValueRef,
};

use crate::{
    MAX_LINE_BYTES,
    stamp::{self, companion_path, head},
    windows_drive,
};

pub(crate) const MAGIC: &[u8] = b"SQLite format 3\0";
/// Far longer than a vendor's transaction.
pub(crate) const BUSY_TIMEOUT: Duration = Duration::from_secs(2);
const ATTEMPTS: usize = 5;

pub(crate) struct Sqlite {
    connection: Connection,
    path: PathBuf,
    queries: &'static Queries,
    busy_timeout: Duration,
    tables: Vec<String>,
    /// The files' stamp, if they are read without locks. If it changes, the read must be repeated.
    unlocked_at: Option<String>,
}

impl Sqlite {
    pub fn open(
        path: &Path,
        queries: &'static Queries,
        busy_timeout: Duration,
    ) -> QueryResult<Self> {
        let before = stamp::of_database(path);
        let header = head(path, 20).map_err(|error| DatabaseError::Refused(error.to_string()))?;
        if header.is_empty() {
            return Err(DatabaseError::Empty);
        }
        // Even read-only, SQLite would create a missing write-ahead log and its index.
        let [has_log, has_index] =
            ["-wal", "-shm"].map(|ending| companion_path(path, ending).exists());
        // A Windows program shares neither its locks nor its index with WSL.
        let can_lock = !windows_drive::holds(path);
        let (options, takes_locks) = match (header.get(19) == Some(&2), has_log, has_index) {
            (false, false, _) | (_, true, true) if can_lock => ("readonly_shm=1", true),
            (true, false, _) => ("immutable=1", false),
            _ => ("vfs=unix-none", false),
        };
        let name = percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY
            | OpenFlags::SQLITE_OPEN_URI
            | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(format!("file:{name}?{options}"), flags)
            .map_err(classify_error)?;
        let mut database = Self {
            connection,
            path: path.into(),
            queries,
            busy_timeout,
            tables: Vec::new(),
            unlocked_at: (!takes_locks).then_some(before),
        };
        database.restrict().map_err(classify_error)?;
        Ok(database)
    }

    /// Restricts the connection to reading the vendor's conversations.
    fn restrict(&mut self) -> rusqlite::Result<()> {
        let db = &mut self.connection;
        db.busy_timeout(self.busy_timeout)?;
        db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        db.set_db_config(DbConfig::SQLITE_DBCONFIG_TRUSTED_SCHEMA, false)?;
        db.set_limit(Limit::SQLITE_LIMIT_LENGTH, MAX_LINE_BYTES as i32)?;
        if self.unlocked_at.is_some() {
            // This makes SQLite build the log's index in memory.
            db.execute_batch("pragma locking_mode = exclusive")?;
        }
        db.execute_batch("pragma temp_store = memory")?;
        let mut names = db.prepare("select name from sqlite_master where type = 'table'")?;
        self.tables = names.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?;
        drop(names);

        let tables = self.queries.tables;
        for Table { name, keys } in tables.iter().filter(|table| !table.keys.is_empty()) {
            if self.tables.iter().any(|table| table.eq_ignore_ascii_case(name)) {
                // The view shadows the table of the same name. `+` keeps the filter from choosing
                // the index.
                let filter = Vec::from_iter(keys.iter().map(|key| format!("+key glob '{key}'")));
                db.execute_batch(&format!(
                    "create temp view {name} as select rowid as rowid, key, value from main.{name} where {}",
                    filter.join(" or ")
                ))?;
            }
        }
        db.execute_batch("pragma query_only = true")?;
        db.authorizer(Some(move |asked: AuthContext| match is_allowed(tables, asked) {
            true => Authorization::Allow,
            false => Authorization::Deny,
        }))
    }

    /// Runs `read` on a consistent snapshot of the database.
    pub fn snapshot<T>(
        &mut self,
        read: impl Fn(&dyn Database) -> QueryResult<T>,
    ) -> QueryResult<T> {
        for _ in 0..ATTEMPTS {
            let transaction = self.connection.unchecked_transaction().map_err(classify_error)?;
            let result =
                if self.tables.is_empty() { Err(DatabaseError::Empty) } else { read(self) };
            drop(transaction);
            if self.unlocked_at.as_ref().is_none_or(|at| *at == stamp::of_database(&self.path)) {
                return result;
            }
            *self = Self::open(&self.path, self.queries, self.busy_timeout)?;
        }
        Err(DatabaseError::Locked)
    }
}

fn is_allowed(tables: &[Table], asked: AuthContext) -> bool {
    match asked.action {
        AuthAction::Read { table_name, column_name } => {
            let is_in_view = |Table { name, keys }: &Table| {
                name.eq_ignore_ascii_case(table_name)
                    && (keys.is_empty()
                        || column_name.is_empty()
                        || asked.database_name == Some("temp")
                        || asked.accessor.is_some_and(|view| view.eq_ignore_ascii_case(name)))
            };
            tables.iter().any(is_in_view) || table_name == "json_each"
        }
        AuthAction::Select | AuthAction::Function { .. } | AuthAction::Transaction { .. } => true,
        _ => false,
    }
}

impl Database for Sqlite {
    fn has(&self, table: &str) -> bool {
        self.tables.iter().any(|name| name.eq_ignore_ascii_case(table))
    }

    fn each(
        &self,
        sql: &str,
        parameters: &[&str],
        each: &mut dyn FnMut(Vec<String>),
    ) -> QueryResult {
        let mut statement = self.connection.prepare_cached(sql).map_err(classify_error)?;
        let columns = statement.column_count();
        let mut rows =
            statement.query(rusqlite::params_from_iter(parameters)).map_err(classify_error)?;
        while let Some(row) = rows.next().map_err(classify_error)? {
            let cells = (0..columns).map(|column| row.get_ref(column).map(text));
            each(cells.collect::<Result<_, _>>().map_err(classify_error)?);
        }
        Ok(())
    }
}

fn text(cell: ValueRef) -> String {
    match cell {
        ValueRef::Null => String::new(),
        ValueRef::Integer(number) => number.to_string(),
        ValueRef::Real(number) => number.to_string(),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => String::from_utf8_lossy(bytes).into(),
    }
}

fn classify_error(error: rusqlite::Error) -> DatabaseError {
    use ErrorCode::*;
    let (code, message) = match error {
        rusqlite::Error::SqlInputError { error, msg, .. } => (Some(error.code), msg),
        other => (other.sqlite_error_code(), other.to_string()),
    };
    match code {
        // A read-only connection cannot finish the writer's recovery, so it has to wait.
        Some(DatabaseBusy | DatabaseLocked | FileLockingProtocolFailed | ReadOnly) => {
            DatabaseError::Locked
        }
        Some(CannotOpen | PermissionDenied | SystemIoFailure) => DatabaseError::Refused(message),
        Some(Unknown | AuthorizationForStatementDenied) if !message.contains("malformed") => {
            DatabaseError::Schema(message)
        }
        _ => DatabaseError::Damaged(message),
    }
}

#[cfg(test)]
mod tests;
