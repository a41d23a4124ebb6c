//! Keeps a process from waiting for ever, or in silence, on another's locks.
//!
//! Every connection is named after its process. One that is suspended (Ctrl-Z) would keep its
//! locks until it was resumed, so whoever it blocks ends its transactions.

use std::{
    convert::Infallible,
    sync::{Arc, LazyLock},
    time::Duration,
};

use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};
use tokio_postgres::{Client, types::Type};

use crate::{Result, Store};

const LOOK_EVERY: Duration = Duration::from_millis(400);
const LOOKS_BEFORE_TELLING: u32 = 8;
/// PostgreSQL keeps 63 bytes of a name, and only ASCII.
const MAX_HOST_CHARS: usize = 32;

static HOST: LazyLock<String> = LazyLock::new(|| {
    let host = System::host_name().unwrap_or_default();
    host.chars().filter(char::is_ascii_graphic).take(MAX_HOST_CHARS).collect()
});

/// The application name of the connections of process `pid` on this machine.
pub(crate) fn connection_name(pid: u32) -> String {
    format!("annals process {pid} on {}", *HOST)
}

/// Whether `name` is that of a process on this machine that is suspended.
fn is_suspended(name: &str) -> bool {
    let pid = name.split(' ').nth(2).and_then(|pid| pid.parse().ok());
    let Some(pid) = pid.filter(|pid| connection_name(*pid) == name).map(Pid::from_u32) else {
        return false;
    };
    let (mut system, wanted) = (System::new(), ProcessesToUpdate::Some(&[pid]));
    system.refresh_processes_specifics(wanted, true, ProcessRefreshKind::nothing());
    system.process(pid).is_some_and(|process| process.status() == ProcessStatus::Stop)
}

impl Store {
    /// Calls `notice` with a line for the user when this process waits long for another, or
    /// disconnects one.
    #[must_use]
    pub fn on_notice(self, notice: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self { notice: Arc::new(notice), ..self }
    }

    /// Deals with whatever blocks this store's statements, for as long as it is polled.
    pub async fn watch_blockers(self) -> Infallible {
        let is_in_use = || {
            let pool = self.pool.status();
            pool.available < pool.size
        };
        self.watch_while(is_in_use).await
    }

    /// The same during `work`, which uses a connection that is not the pool's.
    pub(crate) async fn with_blockers_watched<T>(&self, work: impl Future<Output = T>) -> T {
        tokio::select! {
            done = work => done,
            never = self.watch_while(|| true) => match never {},
        }
    }

    /// Ends the transactions of the process called `name` if it is suspended, and says whether it is.
    pub(crate) async fn disconnect_if_suspended(&self, db: &Client, name: &str) -> Result<bool> {
        if !is_suspended(name) {
            return Ok(false);
        }
        let end = "select pg_terminate_backend(pid) from pg_stat_activity
            where application_name = $1 and usename = current_user and state <> 'idle'";
        if !db.query_typed(end, &[(&name, Type::TEXT)]).await?.is_empty() {
            (self.notice)(&format!(
                "note: {name} is suspended and was in the way, so it was disconnected. Nothing that it recorded is lost."
            ));
        }
        Ok(true)
    }

    async fn watch_while(&self, may_be_blocked: impl Fn() -> bool) -> Infallible {
        let (mut connection, mut looks) = (None, 0);
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            let blocker = match may_be_blocked() {
                // A database that is away is for the blocked statement to report.
                true => self.clear_the_way(&mut connection).await.unwrap_or_default(),
                false => None,
            };
            looks = if blocker.is_some() { looks + 1 } else { 0 };
            if let Some(name) = blocker.filter(|_| looks == LOOKS_BEFORE_TELLING) {
                (self.notice)(&format!("Waiting for {name}, which is using the database…"));
            }
        }
    }

    /// Disconnects the suspended processes that block this one, and names any other.
    async fn clear_the_way(&self, connection: &mut Option<Client>) -> Result<Option<String>> {
        // Of its own, since every connection of the pool may be blocked.
        let db = match connection.take() {
            Some(db) => db,
            None => {
                let (db, driver) = self.endpoint.config.connect(self.endpoint.tls.clone()).await?;
                tokio::spawn(driver);
                db
            }
        };
        let blockers = "select distinct coalesce(nullif(blocker.application_name, ''), 'backend ' || blocker.pid)
            from pg_stat_activity waiter, pg_stat_activity blocker
            where waiter.application_name = $1 and waiter.wait_event_type = 'Lock'
                and blocker.pid = any(pg_blocking_pids(waiter.pid)) and blocker.application_name <> $1";
        let (own, mut running) = (connection_name(std::process::id()), None);
        for row in db.query_typed(blockers, &[(&own, Type::TEXT)]).await? {
            let name: String = row.get(0);
            if !self.disconnect_if_suspended(&db, &name).await? {
                running = Some(name);
            }
        }
        *connection = Some(db);
        Ok(running)
    }
}
