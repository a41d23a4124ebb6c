//! Advisory locks on the sessions that this process runs. They end when the process does.

use std::collections::HashSet;

use annals_domain::{DeviceId, SessionId};
use deadpool_postgres::ClientWrapper;
use tokio::sync::Mutex;

use crate::{
    Result, Store,
    import::{BEGIN_HOLDING_LOCKS, is_true},
    sql,
};

/// Differs from this process's usual name, so that a suspended run is not disconnected.
const SET_APPLICATION_NAME: &str = "set local application_name = 'annals runs'";

/// The locks of the sessions that this process runs.
pub struct SessionLocks {
    store: Store,
    device: DeviceId,
    held: Mutex<HeldLocks>,
}

/// One connection holds every lock, and would grant any of them a second time.
#[derive(Default)]
struct HeldLocks {
    connection: Option<ClientWrapper>,
    sessions: HashSet<SessionId>,
}

impl SessionLocks {
    /// Starts with no lock held.
    pub fn new(store: Store, device: DeviceId) -> Self {
        Self { store, device, held: Mutex::default() }
    }

    /// Takes the lock of `session`, and says whether it was free.
    pub async fn take(&self, session: SessionId) -> Result<bool> {
        let mut held = self.held.lock().await;
        if held.sessions.contains(&session) {
            return Ok(false);
        }
        let granted =
            self.call(self.connect(&mut held).await?, "pg_try_advisory_lock", session).await?;
        held.sessions.extend(granted.then_some(session));
        Ok(granted)
    }

    /// Whether this process holds the lock of `session`.
    pub async fn holds(&self, session: SessionId) -> bool {
        self.held.lock().await.sessions.contains(&session)
    }

    /// Releases the lock of `session`, if this process holds it.
    pub async fn release(&self, session: SessionId) {
        let mut held = self.held.lock().await;
        if held.sessions.remove(&session)
            && let Some(connection) = &held.connection
        {
            // If this fails the connection is gone, and the lock with it.
            let _ = self.call(connection, "pg_advisory_unlock", session).await;
        }
    }

    /// Takes the locks again if the database was restarted.
    pub async fn renew(&self) -> Result<()> {
        self.connect(&mut *self.held.lock().await).await.map(drop)
    }

    async fn call(&self, db: &ClientWrapper, function: &str, session: SessionId) -> Result<bool> {
        let key = (session.0.as_u64_pair().1 ^ self.device.0.as_u64_pair().1).cast_signed();
        Ok(is_true(&db.simple_query(&format!("select {function}({key})")).await?))
    }

    async fn connect<'a>(&self, held: &'a mut HeldLocks) -> Result<&'a ClientWrapper> {
        let connection = match held.connection.take().filter(|it| !it.is_closed()) {
            Some(connection) => connection,
            None => {
                let connection = sql::Client::take(self.store.client().await?);
                connection
                    .batch_execute(&format!("{BEGIN_HOLDING_LOCKS}; {SET_APPLICATION_NAME}"))
                    .await?;
                for session in &held.sessions {
                    self.call(&connection, "pg_try_advisory_lock", *session).await?;
                }
                connection
            }
        };
        Ok(held.connection.insert(connection))
    }
}
