//! Erasure: content goes, while facts and the chain stay as they were, and an event says so.

mod forget;
mod reclaim;
mod redact;
mod tombstones;
mod unfinished;

use annals_domain::{DeviceId, Event, StreamId, TenantId};
pub use forget::{Forgetting, Forgotten};
pub(crate) use forget::{drop_sources, notice};
pub use reclaim::Reclaimed;
pub use redact::Redacted;
pub(crate) use redact::stand_in;
pub(crate) use tombstones::Buried;
pub use unfinished::{Erasure, ErasureStage, UnfinishedErasure};

use crate::{
    Result, Stream,
    commit::{self, Outcome, Write},
    seal,
    sql::{self, Transaction},
};

/// Appends to the device's own stream, and returns the position of the last event. While that is
/// the newest of the log, the database lets this transaction drop content.
pub(crate) async fn announce(
    db: &Transaction<'_>,
    tenant: TenantId,
    device: DeviceId,
    events: &[Event],
) -> Result<i64> {
    let stream = Stream::of_device(device);
    let version = "select coalesce(max(version), 0) from streams where tenant = $1 and stream = $2";
    let expected_version = db.query_one(version, &[&tenant, &stream.id()]).await?.get(0);
    if !events.is_empty() {
        let write = Write::new(stream, expected_version, seal(events)?);
        commit::write(db, tenant, &[write]).await?.into_iter().try_for_each(Outcome::accepted)?;
    }
    let note = "update tenants set last_erasure = head where tenant = $1 returning head";
    Ok(db.query_one(note, &[&tenant]).await?.get(0))
}

pub(crate) async fn drop_content(
    db: &Transaction<'_>,
    tenant: TenantId,
    positions: &[i64],
) -> Result<()> {
    for statement in [
        "update events set salt = null, content = null, replaced_by = null
            where tenant = $1 and position = any($2)",
        "delete from blobs where tenant = $1 and position = any($2)",
    ] {
        db.execute(statement, &[&tenant, &positions]).await?;
    }
    Ok(())
}

/// Where `device` last saw the vendors' files from which any of `streams` was read.
async fn vendors_files(
    db: &Transaction<'_>,
    tenant: TenantId,
    device: DeviceId,
    streams: &[StreamId],
) -> Result<Vec<String>> {
    let query = "select distinct f.path from files f join cursors c using (tenant, origin)
        where tenant = $1 and f.device = $2 and f.path <> '' and (c.stream = any($3) or c.origin = any($3))
        order by 1";
    let rows = sql::query(db, query, &[&tenant, &device, &streams]).await?;
    Ok(rows.iter().map(|row| row.get(0)).collect())
}
