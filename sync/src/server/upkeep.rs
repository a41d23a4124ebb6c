//! What the server does by itself: end what has expired, remove what was withdrawn, and finish
//! what a crash interrupted. Any number of processes may do it at once.

use annals_domain::TenantId;
use annals_eventstore::tenants;

use super::TeamServer;
use crate::Result;

impl TeamServer {
    /// One round. Returns the number of logs that could not be projected. With `is_thorough` it
    /// tries every log, which rebuilds the read models that a new release has changed.
    pub async fn upkeep(&self, is_thorough: bool) -> Result<usize> {
        for statement in [
            "select end_grant(id, 'expired', null) from (select id from grants
                where state in ('approved', 'granted') and expires_at <= now() order by organisation) due",
            "delete from sign_ins where expires_at < now()",
            "delete from fleet_snapshots where received_on < current_date - 90",
            // A projection that was under way may have written rows since they were removed.
            "update dropped_copies set removals = 2 where removals = 1 and dropped_at < now() - interval '1 minute'",
        ] {
            self.owner.write(statement, &[]).await?;
        }
        self.remove_dropped_copies().await?;

        let behind = "select tenant from log_heads t where head > 0 and ($1
            or head > coalesce((select min(position) from checkpoints c where c.tenant = t.tenant), 0)
            or has_pending_erasures)";
        let behind = self.owner.query(behind, &[&is_thorough]).await?;
        let mut failures = 0;
        for tenant in behind.column::<TenantId>()? {
            match self.project(&self.owner.of(tenant)).await {
                Err(error) if error.is_transient() => return Err(error),
                Err(error) => {
                    tracing::error!(%error, %tenant, "a log cannot be projected");
                    failures += 1;
                }
                Ok(()) => {}
            }
        }
        Ok(failures)
    }

    pub(super) async fn remove_dropped_copies(&self) -> Result<()> {
        let due = "select copy, removals from dropped_copies where removals <> 1";
        let due = self.owner.query(due, &[]).await?;
        for (copy, removals) in due.all::<(TenantId, i16)>()? {
            tenants::remove(&self.owner.of(copy)).await?;
            let done = match removals {
                0 => "update dropped_copies set removals = 1 where copy = $1",
                _ => "delete from dropped_copies where copy = $1",
            };
            self.owner.write(done, &[&copy]).await?;
        }
        Ok(())
    }

    /// Leaves `person` an empty log.
    pub(super) async fn erase_history(&self, person: TenantId) -> Result<()> {
        self.owner.write("delete from seals where person = $1", &[&person]).await?;
        Ok(tenants::clear(&self.owner.of(person)).await?)
    }
}
