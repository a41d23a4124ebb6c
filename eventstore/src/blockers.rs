//! Keeps a process from waiting for ever, or silently, on another process's locks.
//!
//! Every connection is named after its process. A suspended process (Ctrl-Z) would keep its locks
//! until it was resumed, so any process that it blocks ends its transactions.

use std::{convert::Infallible, sync::LazyLock, time::Duration};

use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};
use tokio_postgres::{Client, types::Type};

use crate::{Result, Store, reader, sql};

const CHECK_EVERY: Duration = Duration::from_millis(400);
/// While no statement is under way, since every wake-up costs an idle process.
const IDLE_CHECK_EVERY: Duration = Duration::from_millis(1500);
const CHECKS_BEFORE_NOTICE: u32 = 8;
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

/// Reports or disconnects whatever blocks the statements of `store`, for as long as it is polled.
pub async fn watch_blockers(store: Store) -> Infallible {
    let is_in_use = || {
        let pool = store.pool.status();
        pool.available < pool.size
    };
    watch_while(&store, is_in_use).await
}

/// Does what [`watch_blockers`] does during `work`, which uses a connection outside the pool.
pub(crate) async fn while_watching<T>(store: &Store, work: impl Future<Output = T>) -> T {
    tokio::select! {
        done = work => done,
        never = watch_while(store, || true) => match never {},
    }
}

/// Ends the transactions of the process called `name` if it is suspended, and says whether it is.
pub(crate) async fn disconnect_if_suspended(
    store: &Store,
    db: &Client,
    name: &str,
) -> Result<bool> {
    if !is_suspended(name) {
        return Ok(false);
    }
    let end = "select pg_terminate_backend(pid) from pg_stat_activity
        where application_name = $1 and usename = current_user and state <> 'idle'";
    if !db.query_typed(end, &[(&name, Type::TEXT)]).await?.is_empty() {
        (store.notice)(&format!(
            "note: {name} is suspended and was blocking this command, so it was disconnected. Nothing that it recorded is lost."
        ));
    }
    Ok(true)
}

async fn watch_while(store: &Store, may_be_blocked: impl Fn() -> bool) -> Infallible {
    let (mut connection, mut checks, mut is_busy) = (None, 0, true);
    loop {
        tokio::time::sleep(if is_busy { CHECK_EVERY } else { IDLE_CHECK_EVERY }).await;
        is_busy = may_be_blocked();
        let blocker = match is_busy {
            // If the database is down, the blocked statement will report it.
            true => disconnect_suspended(store, &mut connection).await.unwrap_or_default(),
            false => None,
        };
        checks = if blocker.is_some() { checks + 1 } else { 0 };
        if let Some(name) = blocker.filter(|_| checks == CHECKS_BEFORE_NOTICE) {
            (store.notice)(&format!("Waiting for {name}, which is using the database…"));
        }
    }
}

/// Disconnects the suspended processes and the read-only clients that block this one, and names any
/// other.
async fn disconnect_suspended(
    store: &Store,
    connection: &mut Option<Client>,
) -> Result<Option<String>> {
    // A connection of its own, because every connection of the pool may be blocked.
    let db = match connection.take() {
        Some(db) => db,
        None => {
            let (db, driver) = store.endpoint.config.connect(store.endpoint.tls.clone()).await?;
            tokio::spawn(driver);
            db
        }
    };
    let blockers =
        "select distinct coalesce(nullif(blocker.application_name, ''), 'backend ' || blocker.pid)
        from pg_stat_activity waiter, pg_stat_activity blocker
        where waiter.application_name = $1 and waiter.wait_event_type = 'Lock'
            and blocker.pid = any(pg_blocking_pids(waiter.pid)) and blocker.application_name <> $1";
    let (own, mut running) = (connection_name(std::process::id()), None);
    let end_readers = format!(
        "select pg_terminate_backend(blocker.pid) from pg_stat_activity waiter, pg_stat_activity blocker
        where waiter.application_name = $1 and waiter.wait_event_type = 'Lock'
            and blocker.pid = any(pg_blocking_pids(waiter.pid)) and blocker.usename = {}",
        reader::NAME
    );
    sql::query_typed(&db, &end_readers, &[(&own, Type::TEXT)]).await?;
    for name in sql::query_typed(&db, blockers, &[(&own, Type::TEXT)]).await?.column::<String>()? {
        if !disconnect_if_suspended(store, &db, &name).await? {
            running = Some(name);
        }
    }
    *connection = Some(db);
    Ok(running)
}
