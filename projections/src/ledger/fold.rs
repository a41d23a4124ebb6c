//! Enters events in the ledger.

use std::collections::BTreeSet;

use annals_domain::{
    Fact, Position, RecordKey, SessionId, StreamId, TenantId, secrets::KnownSecrets,
};
use annals_eventstore::{
    RecordedEvent, Result, Store,
    sql::{self, CopyIn, Transaction},
};

use super::{
    SUPERSEDED, SeenKeys, Standing, UNKNOWN,
    contest::{contest, reopen, reopen_for},
    mark_stale, note,
};
use crate::{audit::CallAuditor, batch::Batch, diagnostics::edit_digest};

/// Folds `events`, after which the ledger holds the log through position `through`.
pub(crate) async fn fold(
    store: &Store,
    db: &Transaction<'_>,
    events: &Batch,
    through: Position,
    seen: &mut SeenKeys,
) -> Result<()> {
    if events.is_empty() {
        return Ok(());
    }
    let (tenant, mut withdrawn) = (store.tenant(), Vec::new());
    reopen_for(db, tenant, events).await?;
    write_notes(db, tenant, events).await?;
    for RecordedEvent { event, .. } in events.iter() {
        if let Fact::StreamSuperseded { stream } = event.fact {
            withdrawn.extend(withdraw(db, tenant, stream, through).await?);
        }
    }
    contest(db, tenant, seen.possible_repeats(events), 2, through).await?;
    let shortened = Vec::from_iter(BTreeSet::from_iter(withdrawn.iter().map(|(it, _)| *it)));
    // Even a single claim needs a new verdict once the others are gone.
    contest(db, tenant, withdrawn, 1, through).await?;
    let wholly = Vec::from_iter(shortened.iter().map(|session| (*session, Position::ZERO)));
    reopen(db, tenant, shortened).await?;
    let new = Vec::from_iter(events.iter().map(|it| (it.event.session, it.position)));
    mark_stale(db, tenant, [wholly, new].concat()).await
}

/// Drops what was noted of `sessions`, and returns the positions to fold again, through `through`.
pub(crate) async fn clear(
    db: &Transaction<'_>,
    tenant: TenantId,
    sessions: &[SessionId],
    through: Position,
) -> Result<Vec<Position>> {
    let notes =
        "delete from ledger_notes where tenant = $1 and session = any($2) and standing <> $3";
    sql::execute(db, notes, &[&tenant, &sessions, &SUPERSEDED]).await?;
    let held = "select position from unnest($2::uuid[]) wanted, lateral (
            select position from ledger where tenant = $1 and session = wanted and position + 0 <= $3 offset 0) l
        order by position";
    sql::query(db, held, &[&tenant, &sessions, &through]).await?.column()
}

/// Rewrites the label of an event that holds a secret, with all `known` secrets masked.
pub(crate) async fn mask_label(
    db: &Transaction<'_>,
    tenant: TenantId,
    RecordedEvent { position, event, .. }: &RecordedEvent,
    known: &KnownSecrets,
) -> Result<()> {
    let Some(label) = note::label(event, known) else { return Ok(()) };
    let update = "update ledger_notes set label = $4
        where tenant = $1 and session = $2 and position = $3 and label <> $4";
    sql::execute(db, update, &[&tenant, &event.session, position, &label]).await.map(drop)
}

async fn write_notes(db: &Transaction<'_>, tenant: TenantId, batch: &Batch) -> Result<()> {
    let mut auditor = CallAuditor::default();
    let columns =
        "tenant, session, position, standing, fingerprint, edit, landmark, label, audited";
    let mut copy = CopyIn::start(db, "ledger_notes", columns).await?;
    for recorded @ RecordedEvent { position, event, .. } in batch.iter() {
        let audited = auditor.note(recorded, batch.content(recorded));
        // Erasure looks for titles that repeat a prompt or another title.
        let may_echo = matches!(event.fact, Fact::PromptSubmitted | Fact::SessionTitled { .. });
        let fingerprint = may_echo.then(|| note::fingerprint(&event.content));
        let (edit, landmark) = (edit_digest(event), note::landmark(&event.fact));
        let label = note::label(event, &KnownSecrets::default());
        let texts = [landmark, label.as_deref(), audited.as_deref()];
        let is_unknown = matches!(event.fact, Fact::Unknown(_));
        if is_unknown || fingerprint.or(edit).is_some() || texts.iter().any(Option::is_some) {
            let standing = if is_unknown { UNKNOWN } else { Standing::Own as i16 };
            copy.row(&[
                &tenant,
                &event.session,
                position,
                &standing,
                &fingerprint,
                &edit,
                &landmark,
                &label,
                &audited,
            ])
            .await?;
        }
    }
    copy.finish().await
}

/// Hides the entries of a superseded stream, except `repository_found`, which was seen on disk and
/// may not be seen again.
async fn withdraw(
    db: &Transaction<'_>,
    tenant: TenantId,
    stream: StreamId,
    through: Position,
) -> Result<Vec<(SessionId, RecordKey)>> {
    let withdraw = "with entries as (
            select session, position, key from ledger
            where tenant = $1 and stream = $2 and position + 0 <= $3 and kind <> 'repository_found'),
        marked as (
            insert into ledger_notes (tenant, session, position, standing)
            select $1, session, position, $4 from entries
            on conflict (tenant, session, position) do update set standing = $4,
                (fingerprint, stand_in, edit, owner, landmark, label, audited)
                    = (null, null, null, null, null, null, null))
        select session, key from entries";
    sql::query(db, withdraw, &[&tenant, &stream, &through, &SUPERSEDED]).await?.all()
}
