//! Gets erased content out of PostgreSQL's files, where dropped rows otherwise linger.

use std::time::Duration;

use tokio_postgres::{error::SqlState, types::Type};

use crate::{
    Result, Store,
    sql::{self, Client},
};

const PATIENCE: Duration = Duration::from_secs(20);
const POLL: Duration = Duration::from_millis(50);

/// How far [`Store::reclaim`] got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reclaimed {
    /// The tables were rewritten and the write-ahead log was dropped.
    Wholly,
    /// The tables were rewritten, but this server keeps its write-ahead log its own way.
    TablesOnly,
    /// Another connection's open transaction can still see the erased rows, or holds a table.
    HeldUp,
}

impl Store {
    /// Rewrites every table. Call it once the read models have caught up with an erasure.
    pub async fn reclaim(&self) -> Result<Reclaimed> {
        // Out of the pool, which must not inherit the timeout.
        let db = Client::take(self.client().await?);
        if !self.old_snapshots_end(&db).await? {
            return Ok(Reclaimed::HeldUp);
        }
        let rewrite = format!("vacuum (full) {}", sql::tenants_tables(&db).await?.join(", "));
        // Through a pooler, the setting would stay with a backend that others use next.
        if !self.may_be_pooled() {
            db.batch_execute(&format!("set lock_timeout = {}", PATIENCE.as_millis())).await?;
        }
        match self.with_blockers_watched(db.batch_execute(&rewrite)).await {
            Err(error) if error.code() == Some(&SqlState::LOCK_NOT_AVAILABLE) => {
                return Ok(Reclaimed::HeldUp);
            }
            rewritten => rewritten?,
        }

        // A recycled segment keeps its old bytes, and archives and replicas are out of reach.
        let is_ours = "select current_setting('is_superuser')::boolean
            and not current_setting('wal_recycle')::boolean and current_setting('wal_level') = 'minimal'";
        if !db.query_typed_one(is_ours, &[]).await?.get::<_, bool>(0) {
            return Ok(Reclaimed::TablesOnly);
        }
        db.batch_execute("select pg_switch_wal()").await?;
        db.batch_execute("checkpoint").await?;
        Ok(Reclaimed::Wholly)
    }

    /// A rewrite carries over any row that some transaction can still see, or keeps from being
    /// removed by holding a table. One that has been open for long is not waited for, so that
    /// trying again is quick.
    async fn old_snapshots_end(&self, db: &tokio_postgres::Client) -> Result<bool> {
        let now: String =
            db.query_typed_one("select pg_current_xact_id()::xid::text", &[]).await?.get(0);
        // Of autovacuum's work, which has no user, only analysis keeps rows.
        let holders = "select coalesce(application_name, ''), coalesce(xact_start < now() - make_interval(secs => $2), false)
            from pg_stat_activity a
            where datname = current_database() and pid <> pg_backend_pid()
                and (usesysid is not null or pid in (select pid from pg_stat_progress_analyze))
                and (greatest(age(backend_xmin), age(backend_xid)) >= age($1::text::xid)
                    or xact_start < now() - make_interval(secs => $2) and exists (
                        select from pg_locks where pid = a.pid and relation = 'events'::regclass))";
        let seconds = PATIENCE.as_secs_f64();
        for _ in 0..PATIENCE.as_millis() / POLL.as_millis() {
            let rows =
                db.query_typed(holders, &[(&now, Type::TEXT), (&seconds, Type::FLOAT8)]).await?;
            if rows.is_empty() {
                return Ok(true);
            }
            for row in rows {
                if !self.disconnect_if_suspended(db, row.get(0)).await? && row.get::<_, bool>(1) {
                    return Ok(false);
                }
            }
            tokio::time::sleep(POLL).await;
        }
        Ok(false)
    }
}
