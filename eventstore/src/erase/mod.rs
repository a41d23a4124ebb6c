//! Erasure: content is dropped and an event records that. Facts and the hash chain do not change.

mod forget;
mod reclaim;
mod redact;
mod tombstones;
mod unfinished;

use annals_domain::{DeviceId, Event, Fact, Position, StreamId, TenantId};
pub use forget::{ForgetOutcome, ForgetScope, forget, forget_session};
pub(crate) use forget::{drop_sources, notice};
pub use reclaim::{ReclaimOutcome, reclaim};
pub(crate) use redact::stand_in;
pub use redact::{SecretOccurrences, find_secret, redact, redact_from_notice};
pub(crate) use tombstones::{TombstoneKind, tombstones_in};
pub use tombstones::{last_position, tombstones};
pub use unfinished::{
    Erasure, ErasureStage, UnfinishedErasure, advance, begin, begin_cleanup, finish, for_secret,
    history, unfinished,
};

use crate::{
    Result, Stream,
    commit::{self, StreamWrite, WriteOutcome},
    encode,
    import::originals,
    sql::{self, Transaction},
};

/// Whether `fact` accounts for content that is gone, in this or any later version of its kind.
pub(crate) fn is_erasure_kind(fact: &Fact) -> bool {
    matches!(
        fact.stored_kind(),
        "content_erased"
            | "copies_erased"
            | "secret_erased"
            | "content_redacted"
            | "secrets_removed"
    )
}

/// Appends `events` to the device's own stream, and returns the position of the last. While that is
/// the newest event of the log, the database lets this transaction drop content.
pub(crate) async fn append_notices(
    db: &Transaction<'_>,
    tenant: TenantId,
    device: DeviceId,
    events: &[Event],
) -> Result<Position> {
    let stream = Stream::of_device(device);
    let version = "select coalesce(max(version), 0) from streams where tenant = $1 and stream = $2";
    let expected_version = sql::query(db, version, &[&tenant, &stream.id()]).await?.value()?;
    if !events.is_empty() {
        let write = StreamWrite::new(stream, expected_version, encode(events)?);
        commit::write(db, tenant, &[write])
            .await?
            .into_iter()
            .try_for_each(WriteOutcome::accepted)?;
    }
    let note = "update tenants set last_erasure = head where tenant = $1 returning head";
    sql::query(db, note, &[&tenant]).await?.value()
}

pub(crate) async fn drop_content(
    db: &Transaction<'_>,
    tenant: TenantId,
    positions: &[Position],
) -> Result<()> {
    originals::detach(db, tenant, positions).await?;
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
async fn vendor_files(
    db: &Transaction<'_>,
    tenant: TenantId,
    device: DeviceId,
    streams: &[StreamId],
) -> Result<Vec<String>> {
    let query = "select distinct f.path from files f join cursors c using (tenant, origin)
        where tenant = $1 and f.device = $2 and f.path <> '' and (c.stream = any($3) or c.origin = any($3))
        order by 1";
    sql::query(db, query, &[&tenant, &device, &streams]).await?.column()
}
