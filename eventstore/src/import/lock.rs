//! The lock under which the processes of one device take turns to import and to erase.

use std::sync::Arc;

use annals_domain::DeviceId;
use deadpool_postgres::ClientWrapper;
use tokio_postgres::{SimpleQueryMessage, error::SqlState, types::Type};

use crate::{
    Error, Result, Store, blockers,
    sql::{self, Client},
};

/// Opens the transaction in which a lock is held, since only a transaction stays on one backend
/// behind a pooler. It holds no snapshot between simple queries, so it does not delay an erasure.
pub const BEGIN_HOLDING_LOCKS: &str =
    "begin isolation level read committed; set local idle_in_transaction_session_timeout = 0";

/// A waiting statement holds a snapshot, so a long wait is made of short ones.
const LONGEST_WAIT: &str = "250ms";

/// The right to import on one device. It ends when its last clone is dropped, when the process
/// dies, or when the process is suspended and another needs it.
#[derive(Clone)]
pub struct ImportLock {
    device: DeviceId,
    connection: Option<Arc<LockConnection>>,
}

/// The connection whose open transaction holds the lock.
enum LockConnection {
    /// The usual case, which spares every small import from starting a backend.
    Pooled(Client),
    /// Those who wait leave the pool, or they could use up the connections that the holder needs.
    Own(ClientWrapper),
}

impl ImportLock {
    /// The device that it is for.
    pub fn device(&self) -> DeviceId {
        self.device
    }

    /// Fails if the lock was lost. A suspended process loses its lock and its open transactions
    /// together, so a transaction that calls this after it has begun can only commit under the
    /// lock.
    pub async fn confirm(&self) -> Result<()> {
        let answer = match self.connection.as_deref() {
            None => Ok(()),
            Some(LockConnection::Pooled(db)) => db.batch_execute("select").await,
            Some(LockConnection::Own(db)) => db.batch_execute("select").await,
        };
        answer.map_err(|_| Error::Unavailable("the import lock was lost".into()))
    }
}

/// Takes the device's import lock, waiting for as long as another process holds it.
pub async fn lock(store: &Store, device: DeviceId) -> Result<ImportLock> {
    let lock = lock_or_give_up(store, device, || true).await?;
    lock.ok_or_else(|| Error::Unavailable("the import lock was not granted".into()))
}

/// Takes the device's import lock. If another process holds it, `on_busy` says whether to wait.
pub async fn lock_or_give_up(
    store: &Store,
    device: DeviceId,
    on_busy: impl FnOnce() -> bool,
) -> Result<Option<ImportLock>> {
    if store.is_on_server() {
        return Ok(Some(ImportLock { device, connection: None }));
    }
    let held = |connection| Some(ImportLock { device, connection: Some(Arc::new(connection)) });
    let key = (store.tenant.0.as_u64_pair().1 ^ device.0.as_u64_pair().1).cast_signed();
    let attempt = format!("{BEGIN_HOLDING_LOCKS}; select pg_try_advisory_xact_lock({key})");
    let mut db = store.client().await?;
    db.roll_back_on_drop();
    if is_true(&db.simple_query(&attempt).await?) {
        return Ok(held(LockConnection::Pooled(db)));
    }
    let db = Client::take(db);
    let holder = holder(&db, key).await?;
    if !blockers::disconnect_if_suspended(store, &db, &holder).await? && !on_busy() {
        return Ok(None);
    }
    blockers::while_watching(store, wait_for(&db, key)).await?;
    Ok(held(LockConnection::Own(db)))
}

/// Whether a simple query selected `true`.
pub fn is_true(answer: &[SimpleQueryMessage]) -> bool {
    answer.iter().any(|it| matches!(it, SimpleQueryMessage::Row(row) if row.get(0) == Some("t")))
}

/// The application name of the lock's holder; empty if it has just let go.
async fn holder(db: &ClientWrapper, key: i64) -> Result<String> {
    let query = "select application_name from pg_locks join pg_stat_activity using (pid)
        where locktype = 'advisory' and granted and datname = current_database()
            and (classid::bigint << 32 | objid::bigint) = $1";
    let rows = sql::query_typed(db, query, &[(&key, Type::INT8)]).await?;
    Ok(rows.first_value::<Option<String>>()?.flatten().unwrap_or_default())
}

async fn wait_for(db: &ClientWrapper, key: i64) -> Result<()> {
    let wait = format!(
        "{BEGIN_HOLDING_LOCKS}; set local lock_timeout = '{LONGEST_WAIT}'; select pg_advisory_xact_lock({key})"
    );
    loop {
        match db.batch_execute(&wait).await {
            Err(error) if error.code() == Some(&SqlState::LOCK_NOT_AVAILABLE) => {
                db.batch_execute("rollback").await?;
            }
            granted => return Ok(granted?),
        }
    }
}
