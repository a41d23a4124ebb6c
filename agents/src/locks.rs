//! The advisory locks of the sessions that this process runs. They end with it, however it ends.

use std::collections::HashSet;

use annals_domain::{DeviceId, SessionId};
use annals_eventstore::{Result, Store, sql};
use tokio::sync::Mutex;

pub(crate) struct Locks {
    store: Store,
    device: DeviceId,
    held: Mutex<Held>,
}

/// One connection holds them all, and would grant any of them a second time.
#[derive(Default)]
struct Held {
    connection: Option<deadpool_postgres::ClientWrapper>,
    sessions: HashSet<SessionId>,
}

impl Locks {
    pub fn new(store: Store, device: DeviceId) -> Self {
        Self { store, device, held: Mutex::default() }
    }

    /// Says whether the lock of `session` was free, and is now ours.
    pub async fn take(&self, session: SessionId) -> Result<bool> {
        let mut held = self.held.lock().await;
        if held.sessions.contains(&session) {
            return Ok(false);
        }
        let granted = self.call(&mut held, "select pg_try_advisory_lock($1)", session).await?;
        held.sessions.extend(granted.then_some(session));
        Ok(granted)
    }

    pub async fn holds(&self, session: SessionId) -> bool {
        self.held.lock().await.sessions.contains(&session)
    }

    pub async fn release(&self, session: SessionId) {
        let mut held = self.held.lock().await;
        if held.sessions.remove(&session) {
            // If this fails the connection is gone, and the lock with it.
            let _ = self.call(&mut held, "select pg_advisory_unlock($1)", session).await;
        }
    }

    /// Takes the locks again if the database was restarted.
    pub async fn renew(&self) -> Result<()> {
        self.connect(&mut *self.held.lock().await).await.map(drop)
    }

    async fn call(&self, held: &mut Held, statement: &str, session: SessionId) -> Result<bool> {
        Ok(self.connect(held).await?.query_one(statement, &[&self.key(session)]).await?.get(0))
    }

    async fn connect<'a>(
        &self,
        held: &'a mut Held,
    ) -> Result<&'a deadpool_postgres::ClientWrapper> {
        let connection = match held.connection.take().filter(|it| !it.is_closed()) {
            Some(connection) => connection,
            None => {
                let connection = sql::Client::take(self.store.client().await?);
                for session in &held.sessions {
                    connection
                        .execute("select pg_try_advisory_lock($1)", &[&self.key(*session)])
                        .await?;
                }
                connection
            }
        };
        Ok(held.connection.insert(connection))
    }

    fn key(&self, session: SessionId) -> i64 {
        (session.0.as_u64_pair().1 ^ self.device.0.as_u64_pair().1).cast_signed()
    }
}
