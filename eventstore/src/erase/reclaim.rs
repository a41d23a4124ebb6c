//! Removes erased content from PostgreSQL's files, where dropped rows otherwise remain.

use std::time::Duration;

use tokio_postgres::{error::SqlState, types::Type};

use crate::{
    Result, Store, blockers, reader,
    sql::{self, Client},
};

const MAX_WAIT: Duration = Duration::from_secs(20);
const POLL: Duration = Duration::from_millis(50);

/// How far [`reclaim`] got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReclaimOutcome {
    /// The tables were rewritten and the write-ahead log was dropped.
    Wholly,
    /// The tables were rewritten, but this server's write-ahead log is not ours to drop.
    TablesOnly,
    /// Another connection's open transaction can still see the erased rows, or holds a table.
    HeldUp,
}

/// Rewrites every table. Call it once the read models have caught up with an erasure.
pub async fn reclaim(store: &Store) -> Result<ReclaimOutcome> {
    // Taken out of the pool, which must not inherit the timeout.
    let db = Client::take(store.client().await?);
    if !wait_for_old_snapshots(store, &db).await? {
        return Ok(ReclaimOutcome::HeldUp);
    }
    let rewrite = format!("vacuum (full) {}", sql::tenant_tables(&db).await?.join(", "));
    // Through a pooler, the setting would stay with a backend that others use next.
    if !store.may_be_pooled() {
        db.batch_execute(&format!("set lock_timeout = {}", MAX_WAIT.as_millis())).await?;
    }
    match blockers::while_watching(store, db.batch_execute(&rewrite)).await {
        Err(error) if error.code() == Some(&SqlState::LOCK_NOT_AVAILABLE) => {
            return Ok(ReclaimOutcome::HeldUp);
        }
        rewritten => rewritten?,
    }

    // A recycled segment keeps its old bytes, and archives and replicas are out of reach.
    let is_ours = "select current_setting('is_superuser')::boolean
        and not current_setting('wal_recycle')::boolean and current_setting('wal_level') = 'minimal'";
    if !sql::query_typed(&db, is_ours, &[]).await?.value::<bool>()? {
        return Ok(ReclaimOutcome::TablesOnly);
    }
    db.batch_execute("select pg_switch_wal()").await?;
    db.batch_execute("checkpoint").await?;
    Ok(ReclaimOutcome::Wholly)
}

/// Waits for the transactions that can still see erased rows or that hold a table, since a rewrite
/// would keep those rows. Returns false at once if one has been open for long, so that a retry is
/// quick.
async fn wait_for_old_snapshots(store: &Store, db: &tokio_postgres::Client) -> Result<bool> {
    let now: String =
        sql::query_typed(db, "select pg_current_xact_id()::xid::text", &[]).await?.value()?;
    // Autovacuum has no user, and only its analysis keeps rows visible.
    let holders = &format!(
        "select coalesce(application_name, ''),
            coalesce(xact_start < now() - make_interval(secs => $2) and usename <> {}, false)
        from pg_stat_activity a
        where datname = current_database() and pid <> pg_backend_pid()
            and (usesysid is not null or pid in (select pid from pg_stat_progress_analyze))
            and (greatest(age(backend_xmin), age(backend_xid)) >= age($1::text::xid)
                or xact_start < now() - make_interval(secs => $2) and exists (
                    select from pg_locks where pid = a.pid and relation = 'events'::regclass))",
        reader::NAME
    );
    let seconds = MAX_WAIT.as_secs_f64();
    for _ in 0..MAX_WAIT.as_millis() / POLL.as_millis() {
        reader::end_transactions(db).await?;
        let rows =
            sql::query_typed(db, holders, &[(&now, Type::TEXT), (&seconds, Type::FLOAT8)]).await?;
        if rows.is_empty() {
            return Ok(true);
        }
        for (name, is_old) in rows.all::<(&str, bool)>()? {
            if !blockers::disconnect_if_suspended(store, db, name).await? && is_old {
                return Ok(false);
            }
        }
        tokio::time::sleep(POLL).await;
    }
    Ok(false)
}
