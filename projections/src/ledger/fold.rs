//! Enters events in the ledger.

use annals_domain::{
    Fact, Position, RecordKey, SessionId, StreamId, TenantId, secrets::KnownSecrets,
};
use annals_eventstore::{
    RecordedEvent, Result, Store,
    sql::{self, CopyIn, Transaction},
};

use super::{SUPERSEDED, SeenKeys, Standing, UNKNOWN, mark_stale, note};
use crate::{audit::CallAuditor, diagnostics::edit_digest};

/// Folds `events`, after which the ledger holds the log through position `through`.
pub(crate) async fn fold(
    store: &Store,
    db: &Transaction<'_>,
    events: &[RecordedEvent],
    through: Position,
    seen: &mut SeenKeys,
) -> Result<()> {
    if events.is_empty() {
        return Ok(());
    }
    write_notes(store, db, events).await?;
    let (tenant, mut unsettled) = (store.tenant(), Vec::new());
    for RecordedEvent { event, .. } in events {
        if let Fact::StreamSuperseded { stream } = event.fact {
            unsettled.extend(withdraw(db, tenant, stream, through).await?);
        }
    }
    contest(db, tenant, seen.possible_repeats(events), 2, through).await?;
    let (mut sessions, keys): (Vec<_>, Vec<_>) = unsettled.into_iter().unzip();
    // Even a single claim needs a new verdict once the others are gone.
    contest(db, tenant, keys, 1, through).await?;
    sessions.extend(events.iter().map(|recorded| recorded.event.session));
    mark_stale(db, tenant, sessions).await
}

/// Drops what was noted of `session`, and returns the positions to fold again, through `through`.
pub(crate) async fn clear(
    db: &Transaction<'_>,
    tenant: TenantId,
    session: SessionId,
    through: Position,
) -> Result<Vec<Position>> {
    let notes = "delete from ledger_notes where tenant = $1 and session = $2 and standing <> $3";
    sql::execute(db, notes, &[&tenant, &session, &SUPERSEDED]).await?;
    let contested = "delete from contested_keys where tenant = $1 and session = $2";
    sql::execute(db, contested, &[&tenant, &session]).await?;
    let held =
        "select position from ledger where tenant = $1 and session = $2 and position + 0 <= $3
        order by position + 0";
    sql::query(db, held, &[&tenant, &session, &through]).await?.column()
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

async fn write_notes(store: &Store, db: &Transaction<'_>, events: &[RecordedEvent]) -> Result<()> {
    let (tenant, mut auditor, mut audited) = (store.tenant(), CallAuditor::default(), Vec::new());
    for recorded in events {
        audited.push(auditor.note(store, db, recorded).await?);
    }
    let columns =
        "tenant, session, position, standing, fingerprint, edit, landmark, label, audited";
    let mut copy = CopyIn::start(db, "ledger_notes", columns).await?;
    for (RecordedEvent { position, event, .. }, audited) in events.iter().zip(audited) {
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

/// Marks as contested the `keys` that have at least `claims` claims, and marks their sessions as
/// stale.
async fn contest(
    db: &Transaction<'_>,
    tenant: TenantId,
    mut keys: Vec<RecordKey>,
    claims: i64,
    through: Position,
) -> Result<()> {
    if keys.is_empty() {
        return Ok(());
    }
    keys.sort_unstable();
    keys.dedup();
    let insert = "with contested as (
            insert into contested_keys
            select $1, unnest(held.sessions), wanted.key from unnest($2::uuid[]) wanted (key),
            lateral (
                select array_agg(session) sessions from ledger
                where tenant = $1 and key = wanted.key and position + 0 <= $4 having count(*) >= $3) held
            on conflict do nothing returning session)
        insert into stale_sessions select distinct $1, session from contested on conflict do nothing";
    sql::execute(db, insert, &[&tenant, &keys, &claims, &through]).await.map(drop)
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
